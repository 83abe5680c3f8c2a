description: A question with no answer in the documents is the second unsatisfying answer.
inputs: {message: How much does a sailing boat cost?}
run: {session: s, user: u}
replies:
  stored: {misses: 1, last_missed: true, taken_over: false, chinese: false}
  found: []
expect:
  calls: []
  outputs: {reply: I found nothing on that in our product documents.}
  that: remember.misses == 2 and not remember.taken_over
