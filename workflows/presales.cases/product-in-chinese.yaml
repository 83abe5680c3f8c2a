description: A follow-up in Chinese is sorted with the history in view, and answered in Chinese.
inputs: {message: 那 M 型呢？}
run:
  session: s
  user: u
  history: {turns: [{user: Tidebox S 多少钱？, assistant: 2400 美元。}]}
replies:
  stored: {misses: 0, last_missed: false, taken_over: false, chinese: true}
  mood: {label: ordinary, confidence: 1}
  intent: {label: product, confidence: 0.9}
  found: [{text: Tidebox M 售价 7900 美元。, source: tidebox.zh.md, score: 0.8}]
  answer: {answer: 7900 美元。, citations: [1]}
expect:
  outputs: {reply: "7900 美元。 (来源: tidebox.zh.md)"}
