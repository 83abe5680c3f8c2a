from playwright.async_api import expect

MARKUP = "<a href='/x'>**It holds** 1.7 l</a>"
HELPER = """
inputs: {message: string}
nodes:
  intent: {type: classify, text: "{{ inputs.message }}", labels: {question: A question}, min_confidence: 0.5}
  answer: {type: llm, after: intent.question, prompt: "{{ inputs.message }}"}
  handoff: {type: value, after: intent.otherwise, value: A colleague will write.}
  reply: {type: join, of: [answer, handoff]}
outputs: {reply: "{{ reply }}"}
"""


async def test_a_conversation_is_held_and_then_counted(studio, project, model):
    project.flow(HELPER)
    model.script({"label": "question", "confidence": 0.8}, MARKUP, {"label": "question", "confidence": 0.3})
    page = studio.page
    await page.goto("/chat")
    bubbles, transcript = page.locator(".bubble"), []
    for turn in (["How big is it?", MARKUP], ["Hm", "A colleague will write."]):
        await page.get_by_role("textbox", name="Message").fill(turn[0])
        await page.keyboard.press("Enter")
        transcript += turn
        await expect(bubbles).to_have_text(transcript)
    await page.reload()
    await expect(bubbles).to_have_text(transcript)

    run = (await page.get_by_role("link", name="See the run").last.get_attribute("href")).removeprefix("/runs/")
    await page.request.post(f"/api/runs/{run}/feedback", data={"rating": "down", "comment": MARKUP})
    await page.get_by_role("link", name="Dashboard").click()
    await expect(page.get_by_role("region", name="Runs ended").locator("strong")).to_have_text("2")
    await expect(page.get_by_role("region", name="Latest feedback")).to_contain_text(MARKUP)
    await page.get_by_role("link", name="main", exact=True).click()
    confidence = page.get_by_role("region", name="Confidence of intent")
    for notch, told in {"4": "0.20 would hand off 0%", "10": "0.50 would hand off 50%", "17": "off 100%"}.items():
        await confidence.get_by_role("slider").fill(notch)
        await expect(confidence).to_contain_text(told)
    await expect(page.get_by_role("region", name="By node").get_by_role("row")).to_have_count(5)
