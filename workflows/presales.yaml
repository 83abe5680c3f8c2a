# First fill its knowledge base: perdure kb add products workflows/presales.docs
# Then talk to it: perdure chat presales
name: presales
description: Answer product questions, size a purchase and hand trouble to a person, in English or Chinese.
inputs:
  message: string
defaults:
  temperature: 0
nodes:
  text: {type: value, value: "{{ inputs.message | trim | truncate(2000) }}"}
  stored: {type: memory, if: run.session, scope: session, get: [misses, last_missed, taken_over, chinese]}
  state:
    type: value
    value: "{{ stored | default({'misses': null, 'last_missed': null, 'taken_over': null, 'chinese': null}) }}"
  chinese:
    type: code
    args: {text: "{{ text }}", before: "{{ state.chinese }}"}
    code: |
      # A message with no letters keeps the language of the one before.
      any("\u4e00" <= c <= "\u9fff" for c in text) if any(c.isalpha() for c in text) else bool(before)
    output: boolean
  words:
    type: value
    value:
      en:
        menu: I can answer questions on Tidebox, size a system for you, or help with one that you own.
        rephrase: Sorry that this did not help. Could you put the question another way?
        unknown: I found nothing on that in our product documents.
        source: Source
        users: How many people will use it?
        data: How many terabytes of data do you have?
        offer: "I suggest {units} × {model}, at US${price} in all."
        apology: Sorry, I can't work out a size right now. A colleague will contact you.
        opened: "I have opened ticket {id} and told a colleague."
        takeover: I am sorry that I could not help. A colleague is taking over this conversation.
        passed: I have passed your message to my colleague.
      zh:
        menu: 我可以解答 Tidebox 的产品问题、帮您选型，或处理售后问题。
        rephrase: 抱歉没能帮到您。可以换个说法再问一次吗？
        unknown: 产品资料里没有找到相关内容。
        source: 来源
        users: 请问有多少人使用？
        data: 请问数据量有多少 TB？
        offer: "建议选用 {units} 台 {model}，总价 {price} 美元。"
        apology: 抱歉，现在无法为您选型。稍后会有同事与您联系。
        opened: "已为您创建工单 {id}，并通知了同事。"
        takeover: 很抱歉没能帮到您，现在转由人工客服为您服务。
        passed: 您的消息已转给人工客服。
  w: {type: value, value: "{{ words.zh if chinese else words.en }}"}

  # An answer is unsatisfying if the customer says so, or if there was none to give. Each counts once.
  mood:
    type: classify
    if: text and state.misses is not none and not state.last_missed and not state.taken_over
    text: "{{ text }}"
    labels:
      ordinary: A question, a request, a greeting or thanks
      unhappy: It complains that the assistant's last answer was wrong or no help
    rules:
      unhappy:
        - '/(?i)not (helpful|what I (asked|meant))|(does|did)(n.t| not) (help|answer)|useless|that.s wrong|wrong answer/'
        - /答非所问|不满意|没有?帮助|没用的回答|回答.{0,3}(不对|错)|你说的不对/
    examples:
      - {input: "How much does it cost?", output: ordinary}
      - {input: You keep missing the point., output: unhappy}
      - {input: My unit is broken., output: ordinary}
      - {input: 我需要多大的容量？, output: ordinary}
      - {input: Hello there, output: ordinary}
    min_confidence: 0.8
    fallback: ordinary
    ends: [ordinary, unhappy, otherwise]
  unhappy: {type: value, value: "{{ mood.label | default('') == 'unhappy' }}"}
  misses: {type: value, value: "{{ (state.misses or 0) + (1 if unhappy else 0) }}"}
  route:
    type: branch
    cases: {with_person: state.taken_over, give_up: misses >= 3, blank: not text}
  intent:
    type: classify
    after: route.otherwise
    text: "{{ text }}"
    history: true
    labels:
      product: A question on a product, its features, price, delivery or warranty terms
      sizing: The customer wants to know which model, or how many, they need
      after_sales: Trouble with a unit or an order that the customer already has
      small_talk: A greeting, thanks, or chat that is not about our products
    rules:
      sizing:
        - '/(?i)\bsizing\b|\b(what|which) (size|model)\b.*\b(need|buy|suit|fit|get)/'
        - /选型|配置推荐|(需要|该买).{0,4}(哪个|哪款|几台|多大)/
      after_sales:
        - '/(?i)\b(my|our)\b.*\b(broken|broke|died|faulty|stopped working|never arrived)\b/'
        - /坏了|报修|售后|开不了机/
      product:
        - '/(?i)how (much|long) (does|is)|\bdoes (it|the|tidebox).* support\b/'
        - /多少钱|保修期|支持.*吗/
      small_talk: '/(?i)^(hi|hello|hey|thanks|thank you|bye|你好|您好|谢谢|再见)\W*$/'
    fallback: otherwise

  # Product questions.
  found: {type: retrieve, after: intent.product, knowledge: products, query: "{{ text }}", top_k: 3}
  answer:
    type: llm
    system: "You answer questions on Tidebox in one or two sentences, in {{ 'Chinese' if chinese else 'English' }}."
    prompt: "Question: {{ text }}"
    history: true
    cite: "{{ found }}"
    output: {type: string, minLength: 1, maxLength: 600}
  cited:
    type: value
    value: "{{ answer.answer }} ({{ w.source }}: {{ answer.sources | map(attribute='source') | unique | join(', ') }})"
  missed: {type: join, of: [found.empty, answer.error]}
  patience: {type: branch, after: missed, cases: {spent: misses + 1 >= 3}}
  unknown: {type: value, after: patience.otherwise, value: "{{ w.unknown }}"}

  # Sizing. A figure that the customer did not write is asked for, since a model may make one up.
  needs:
    type: llm
    after: intent.sizing
    system: Copy the figures from the customer's message. Give null for one that it does not state.
    prompt: "{{ text }}"
    output: {users: "integer?", terabytes: "number?"}
    fallback: {users: null, terabytes: null}
  stated:
    type: code
    args: {text: "{{ text }}", users: "{{ needs.users }}", terabytes: "{{ needs.terabytes }}"}
    code: |
      import re

      figures = re.findall(r"(?i)(\d+(?:\.\d+)?)\s*([tgp]b|t(?![a-z])|tera|giga)?", re.sub(r"(?<=\d),(?=\d{3})", "", text))
      counts = [float(figure) for figure, unit in figures if not unit]
      sizes = [float(figure) for figure, unit in figures if unit.lower().startswith("t")]
      {"users": users if users and users in counts else 0, "terabytes": terabytes if terabytes in sizes else 0}
    output: {users: integer, terabytes: number}
  given_users: {type: value, if: stated.users > 0, value: "{{ stated.users }}"}
  ask_users: {type: ask, if: stated.users == 0, title: "{{ w.users }}", output: {type: integer, minimum: 1}, timeout: 7d, ends: expired}
  users: {type: join, of: [given_users, ask_users]}
  given_data: {type: value, if: stated.terabytes > 0, value: "{{ stated.terabytes }}"}
  ask_data:
    type: ask
    after: users
    if: stated.terabytes == 0
    title: "{{ w.data }}"
    output: {type: number, minimum: 0}
    timeout: 7d
    ends: expired
  terabytes: {type: join, of: [given_data, ask_data]}
  size:
    type: tool
    tool: activities.presales.size
    args: {users: "{{ users }}", terabytes: "{{ terabytes }}"}
    timeout: 8s
    retry: {attempts: 3}
  offer: {type: value, value: "{{ w.offer.format(units=size.units, model=size.model, price=size.price) }}"}
  apology: {type: say, after: size.error, text: "{{ w.apology }}"}

  # Small talk.
  chat:
    type: llm
    after: intent.small_talk
    if: not unhappy
    system: >-
      You are the sales assistant for Tidebox storage servers. Reply in one short, friendly sentence, in
      {{ 'Chinese' if chinese else 'English' }}. State no facts about products.
    prompt: "{{ text }}"
    history: true
    max_tokens: 200
    fallback: "{{ w.menu }}"
  unsorted: {type: join, of: [route.blank, intent.otherwise, intent.small_talk]}
  menu: {type: value, after: unsorted, value: "{{ w.rephrase if unhappy else w.menu }}"}

  # People.
  giving_up: {type: join, of: [route.give_up, patience.spent]}
  takeover: {type: say, after: giving_up, text: "{{ w.takeover }}"}
  trouble: {type: join, of: [intent.after_sales, apology, takeover]}
  ticket:
    type: tool
    after: trouble
    tool: activities.presales.open_ticket
    args:
      reason: "{{ 'takeover' if takeover is defined else 'sizing_failed' if apology is defined else 'after_sales' }}"
      message: "{{ text }}"
      user: "{{ run.user }}"
      session: "{{ run.session }}"
  told: {type: tool, tool: activities.presales.tell_person, args: {ticket: "{{ ticket.id }}", reason: "{{ ticket.reason }}"}}
  opened: {type: value, after: told, if: takeover is not defined, value: "{{ w.opened.format(id=ticket.id) }}"}
  passed: {type: say, after: route.with_person, text: "{{ w.passed }}"}
  handing: {type: join, of: [takeover, passed]}
  person:
    type: ask
    after: handing
    title: "Reply to {{ run.user or 'a customer' }} in session {{ run.session }}: {{ text }}"
    approvers: support
    timeout: 7d
    ends: expired

  remember:
    type: memory
    if: run.session
    scope: session
    set:
      misses: "{{ misses + (1 if missed is defined else 0) }}"
      last_missed: "{{ missed is defined }}"
      taken_over: "{{ handing is defined }}"
      chinese: "{{ chinese }}"
  reply: {type: join, of: [chat, cited, unknown, offer, opened, person, menu]}
outputs:
  reply: "{{ reply }}"
