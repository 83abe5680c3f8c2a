description: The model makes up the size of the data, so the customer is asked for it.
inputs: {message: 我们有200人，需要哪个型号？}
run: {session: s, user: u}
replies:
  needs: {users: 200, terabytes: 200}
  size: {model: Tidebox M, units: 1, price: 7900}
decisions:
  ask_data: {decision: said, data: "12"}
expect:
  skipped: [ask_users]
  calls: [{tool: size, args: {users: 200, terabytes: 12}}]
  outputs: {reply: 建议选用 1 台 Tidebox M，总价 7900 美元。}
