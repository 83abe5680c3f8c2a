description: A complaint about an answer that has already been counted does not count again.
inputs: {message: That's not helpful.}
run: {session: s, user: u}
replies:
  stored: {misses: 2, last_missed: true, taken_over: false, chinese: false}
  intent: {label: otherwise, confidence: 0.9}
expect:
  skipped: [takeover]
  that: remember.misses == 2
