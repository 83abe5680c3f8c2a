description: A product question gets an answer with its source.
inputs: {message: How long is the warranty?}
run: {session: s, user: u}
replies:
  found: [{text: The warranty on every Tidebox lasts 3 years., source: terms.md, score: 0.9}]
  answer: {answer: It lasts 3 years., citations: [1]}
expect:
  path: [intent.product]
  calls: []
  outputs: {reply: "It lasts 3 years. (Source: terms.md)"}
  that: remember.misses == 0
