"""A run as the studio shows it, and what can be done to it there."""

import json
import re

from playwright.async_api import expect

from perdure.testing.model_replies import Fail, Say

MARKUP = "<img src=x onerror=\"document.title='run'\"> <b>bold</b> <script>alert(1)</script> [a](javascript:1) 😀"
DRAFTING = """
inputs: {topic: string}
nodes:
  facts: {type: tool, tool: kit.look, args: {value: "{{ inputs.topic }}"}}
  draft: {type: llm, system: Be brief., prompt: "Write about {{ facts }}"}
  shout: {type: value, value: "{{ draft | upper }}"}
outputs: {text: "{{ shout }}"}
"""


def node(page, name, status):
    return page.locator(f'[data-node="{name}"][data-status="{status}"]')


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def shows_status(page, word):
    await expect(page.locator(".page-header .badge")).to_have_text(word)


async def test_a_run_is_started_read_scrubbed_forked_and_kept(studio, project, model):
    project.flow(DRAFTING)
    model.script(Fail(503, "Overloaded"), Say(MARKUP, usage=(120, 30)), "Afresh")
    page, step = studio.page, studio.page.get_by_role("region", name="Step", exact=True)
    await page.reload()
    await button(page, "Run").click()
    await page.get_by_label("Topic").fill("kettles")
    await button(page, "Start the run").click()
    await shows_status(page, "Completed")
    original = page.url

    await node(page, "draft", "completed").click()
    await expect(step.get_by_role("tabpanel")).to_have_text(MARKUP)
    await expect(page.locator("main img, main b, main script, main a[href^=javascript]")).to_have_count(0)
    await expect(step.locator(".facts")).to_contain_text(re.compile("Attempts2Tokens120 in, 30 outCostunknown"))
    await step.get_by_role("tab", name="Messages").click()
    for message in model.requests[-1]["messages"]:
        await expect(step.get_by_role("region", name=message["role"]).locator("p")).to_have_text(message["content"])
    await step.get_by_role("tab", name="Input").click()
    await expect(step.get_by_role("region", name="facts")).to_contain_text("kettles")
    await step.get_by_role("tab", name="History").click()
    await expect(step).to_contain_text(re.compile("Attempt 1 failed.*Overloaded"))

    await page.get_by_role("slider", name="History").fill("1")
    await expect(node(page, "facts", "running")).to_be_visible()
    await expect(page.get_by_role("treeitem")).to_have_count(1)
    await button(page, "Latest").click()
    await expect(page.get_by_role("treeitem")).to_have_count(3)

    await button(page, "Edit and fork").click()
    await page.get_by_label("Result", exact=True).fill("by hand")
    await button(page, "Start the fork").click()
    await expect(page.get_by_role("region", name="Output: text")).to_contain_text("BY HAND")
    await expect(node(page, "facts", "completed")).to_contain_text("reused")
    assert (len(project.ledger("look")), len(model.requests)) == (1, 2)

    await page.locator(".page-header .facts a").click()
    await expect(page).to_have_url(original)
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Export").click()
    assert "kettles" in json.dumps(json.loads((await (await download.value).path()).read_text()))
    await button(page, "Save as case").click()
    await page.get_by_label("Name").fill("kettles")
    await button(page, "Save the case").click()
    await expect(page.get_by_text("Saved as workflows/main.cases/kettles.yaml")).to_be_visible()

    await node(page, "draft", "completed").click()
    await button(page, "Rerun").click()
    await button(page, "Rerun in a fork").click()
    await expect(page.get_by_role("region", name="Output: text")).to_contain_text("AFRESH")
    assert len(project.ledger("look")) == 1


async def test_a_live_run_streams_and_is_paused_cancelled_and_retried(studio, project, model):
    project.flow("""
        nodes:
          check: {type: tool, tool: kit.broken, args: {value: disk, until: mended}}
          story: {type: llm, after: check, prompt: Go on.}
        outputs: {story: "{{ story }}"}
    """)
    # Its end is over a minute away, so what the page shows can only have been streamed.
    model.script(Say(MARKUP + " on" * 600, chunk_delay=0.15), "The end.")
    page, run = studio.page, await studio.client.start("main", id="order/7 50%25 ?#é")
    await page.get_by_role("link", name="Runs").click()
    await page.get_by_role("row", name="Failed").get_by_role("link").click()
    await expect(page.get_by_role("alert")).to_contain_text("broken on disk")
    await expect(page.locator(".page-header")).to_contain_text(run.id)

    project.open_gate("mended")
    await button(page, "Retry").click()
    await expect(node(page, "story", "running")).to_be_visible()
    await expect(page.get_by_role("region", name="story is writing")).to_contain_text(MARKUP)
    await expect(page.locator("main img, main b")).to_have_count(0)

    await button(page, "Pause").click()
    await shows_status(page, "Paused")
    await button(page, "Resume").click()
    await shows_status(page, "Running")
    await button(page, "Cancel").click()
    await button(page, "Cancel the run").click()
    await shows_status(page, "Cancelled")
    await button(page, "Retry").click()
    await expect(page.get_by_role("region", name="Output: story")).to_contain_text("The end.")


async def test_a_long_run_draws_only_the_rows_in_view(studio, project):
    project.flow("""
        inputs: {numbers: [integer]}
        nodes:
          each: {type: map, over: "{{ inputs.numbers }}", nodes: {double: {type: value, value: "{{ item * 2 }}"}}}
    """)
    page = studio.page
    # Its log is longer than one page of events.
    run = await studio.client.run("main", {"numbers": list(range(1100))})
    await page.goto(f"/runs/{run.id}")
    await expect(node(page, "each.double", "completed")).to_contain_text("× 1,100")
    assert await page.get_by_role("treeitem").count() < 40
    await page.get_by_role("tree").press("End")
    await expect(page.locator('[data-step="each.1099.double"]')).to_be_in_viewport()
    await expect(page.get_by_role("tabpanel")).to_have_text("2198")
    await page.get_by_label("Find steps").fill("each.234.")
    await expect(page.get_by_role("treeitem")).to_have_count(1)
