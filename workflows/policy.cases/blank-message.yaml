description: Broken input. A message of only spaces finds nothing, and fails nothing.
inputs: {message: " \t\n "}
replies:
  found: []
expect:
  path: [found.empty, unknown]
  that: question == ''
