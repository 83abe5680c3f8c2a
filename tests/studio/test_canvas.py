"""The canvas, in a real browser."""

import pytest
from playwright.async_api import expect

from perdure.flows.document import read_document

SHOP = '''\
    from perdure import tool

    @tool(idempotent=True, approval=True)
    def pay(order: str, amount: float) -> str:
        """Pay money back on an order."""
        return f"Paid {amount:g} on {order}"
'''
KEPT = """\
# Sums up each line.
name: main
inputs: {lines: [string]}   # one for each article
nodes:
    each:
        type: map
        over: '{{ inputs.lines }}'
        nodes:
            loud: {type: value, value: '{{ item | upper }}'}  # shouted
outputs: {all: '{{ each }}'}
"""


class Canvas:
    def __init__(self, page):
        self.page = page
        self.panel = page.get_by_role("complementary", name="Settings")
        self.library = page.get_by_role("region", name="Node library")

    def node(self, path):
        return self.page.locator(f'[data-node="{path}"]')

    def field(self, label):
        return self.panel.get_by_label(label, exact=True)

    async def press(self, name):
        await self.page.get_by_role("button", name=name, exact=True).click()

    async def says(self, text):
        await expect(self.page.locator('.editor[aria-busy="false"] .checks')).to_contain_text(text)

    async def drop(self, kind, onto, **options):
        await self.library.get_by_role("button", name=kind, exact=True).drag_to(onto, **options)
        await expect(self.field("Node name")).to_have_value(kind.lower())

    async def rename(self, label, name, then):
        await self.field(label).fill(name)
        await self.field(label).press("Enter")
        await expect(then).to_be_visible()

    async def pick(self, label, expression):
        await self.field(f"Pick a value for {label}").click()
        await self.page.get_by_role("option").filter(has=self.page.get_by_text(expression, exact=True)).click()

    async def save(self):
        await self.press("Save")
        await expect(self.page.get_by_text("Saved", exact=True)).to_be_visible()


@pytest.fixture
def canvas(studio):
    return Canvas(studio.page)


async def test_a_flow_is_built_corrected_run_approved_with_an_edit_and_forked(canvas, project, model):
    project.write("activities/shop.py", SHOP)
    page, board = canvas.page, canvas.page.locator(".board")
    await page.goto("/canvas")
    await canvas.press("New flow")
    await page.get_by_label("Name").fill("refund")
    await canvas.press("Open the canvas")
    await expect(board).to_contain_text("Start with a node")
    await canvas.press("Add input")
    await canvas.rename("Name of Input input", "message", canvas.field("Type of Input message"))

    await canvas.drop("LLM", board, target_position={"x": 60, "y": 60})
    await expect(canvas.node("llm")).to_contain_text("'prompt' is missing")
    await canvas.rename("Node name", "claim", canvas.node("claim"))
    await canvas.field("Prompt").press_sequentially("How much? {{ mess")
    await expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(["inputs.messagestring"])
    await page.keyboard.press("Enter")
    await canvas.field("Output").select_option("Fields")
    await canvas.rename("Name of Output field", "amount", canvas.field("Type of Output amount"))

    await (
        canvas.node("claim").locator('[data-handleid="."]').drag_to(board, target_position={"x": 60, "y": 60}, steps=4)
    )
    await page.get_by_role("region", name="After claim").get_by_role("button", name="Approval").click()
    await canvas.field("Title").fill("Pay it?")
    await canvas.press("Add field")
    await canvas.rename("Name of Data field", "amount", canvas.field("Data amount"))
    await canvas.pick("Data amount", "claim.amount")

    await canvas.drop("Tool", board, target_position={"x": 60, "y": 60})
    await canvas.field("Tool").fill("activities.shop.pay")
    await canvas.field("Args order").fill("A7")
    await canvas.field("Args amount").fill("1")
    await canvas.says("needs an approval")
    await canvas.node("approval").locator('[data-handleid="approved"]').drag_to(canvas.node("tool"), steps=4)
    await canvas.says("No problems")

    await canvas.field("Args amount").fill("")
    await canvas.pick("Args amount", "approval.data.amount")
    await expect(canvas.node("tool")).to_contain_text("'args.amount' must be number, but it is string")
    await expect(page.get_by_role("button", name="Run", exact=True)).to_be_disabled()
    await canvas.node("claim").click()
    await canvas.field("Type of Output amount").select_option("Number")
    await canvas.says("No problems")

    await canvas.press("Back to the flow")
    await canvas.press("Add output")
    await canvas.pick("Output output", "tool")
    await canvas.save()
    assert read_document((project.root / "workflows/refund.yaml").read_text(), "").data == {
        "name": "refund",
        "inputs": {"message": "string"},
        "nodes": {
            "claim": {"type": "llm", "prompt": "How much? {{ inputs.message }}", "output": {"amount": "number"}},
            "approval": {
                "type": "approval",
                "after": "claim",
                "title": "Pay it?",
                "data": {"amount": "{{ claim.amount }}"},
            },
            "tool": {
                "type": "tool",
                "after": "approval.approved",
                "tool": "activities.shop.pay",
                "args": {"order": "A7", "amount": "{{ approval.data.amount }}"},
            },
        },
        "outputs": {"output": "{{ tool }}"},
    }

    model.script('{"amount": 50}')
    await canvas.press("Run")
    await page.get_by_label("Message", exact=True).fill("Fifty, please")
    await canvas.press("Start the run")
    await expect(canvas.node("approval")).to_have_attribute("data-status", "waiting")
    run = page.url

    await page.get_by_role("link", name="Inbox").first.click()
    await page.get_by_role("link", name="Pay it?").click()
    await page.get_by_label("Amount").fill("40")
    await canvas.press("Approve with edits")
    await expect(page.get_by_text("This request is closed")).to_be_visible()
    await page.goto(run)
    await expect(page.get_by_role("region", name="Output: output")).to_contain_text("Paid 40 on A7")

    await canvas.node("claim").click()
    await canvas.press("Edit and fork")
    await page.get_by_role("dialog").get_by_label("Amount").fill("7")
    await canvas.press("Start the fork")
    await expect(canvas.node("approval")).to_have_attribute("data-status", "waiting")
    await page.get_by_role("link", name="Inbox").first.click()
    await page.get_by_role("link", name="Pay it?").click()
    await expect(page.get_by_label("Amount")).to_have_value("7")
    assert len(model.requests) == 1


async def test_a_written_flow_is_edited_inside_a_body_and_keeps_its_text(canvas, project, model):
    path, page = project.write("workflows/main.yaml", KEPT), canvas.page
    await page.goto("/canvas/workflows/main.yaml")
    await canvas.node("each.loud").click()
    await canvas.rename("Node name", "upper", canvas.node("each.upper"))
    await canvas.drop("Code", canvas.node("each"), target_position={"x": 8, "y": 80})
    await canvas.node("each.upper").locator('[data-handleid="."]').drag_to(canvas.node("each.code"), steps=4)
    await expect(canvas.field("Remove upper from After")).to_be_visible()
    await page.locator(".react-flow__edge").dispatch_event("click")
    await canvas.press("Disconnect")
    await expect(page.locator(".react-flow__edge")).to_have_count(0)
    await canvas.node("each.code").click()
    await canvas.field("Inside").select_option("The flow itself")
    await expect(canvas.node("code")).to_be_visible()
    await canvas.press("Undo")
    await canvas.node("each.code").click()
    await page.keyboard.press("Delete")
    await expect(canvas.node("each.code")).to_have_count(0)
    await page.keyboard.press("Control+z")
    await expect(canvas.node("each.code")).to_be_visible()
    await canvas.press("Redo")
    await canvas.save()
    renamed = KEPT.replace("loud:", "upper:")
    assert path.read_text() == renamed

    await canvas.node("each.upper").click()
    await canvas.press("Run this node")
    await page.get_by_label("Item").fill("<b>tea</b>")
    await canvas.press("Run the node")
    await expect(page.get_by_role("region", name="Result")).to_contain_text("<B>TEA</B>")
    await canvas.press("Close")

    await canvas.press("YAML")
    source = page.get_by_role("textbox", name="YAML")
    await source.fill(mine := renamed.replace("{{ each }}", "{{ eahc }}"))
    await canvas.says("Did you mean 'each'?")
    path.write_text(theirs := f"{renamed}# Theirs.\n")
    await canvas.press("Save")
    await expect(page.locator(".clash")).to_contain_text("changed elsewhere")
    await expect(source).to_have_value(mine)
    await canvas.press("Load theirs")
    await expect(source).to_have_value(theirs)
    assert path.read_text() == theirs

    model.script("name: main\nnodes:\n  hello: {type: value, value: <i>Hello</i>}\n")
    await canvas.press("Canvas")
    await canvas.press("Describe")
    await page.get_by_label("What should it do?").fill("Say hello")
    await canvas.press("Write the draft")
    await expect(canvas.node("hello")).to_contain_text("<i>Hello</i>")
    await canvas.press("Undo")
    await expect(canvas.node("each.upper")).to_be_visible()

    # With nothing unsaved, the canvas follows the file.
    path.write_text(KEPT)
    await expect(canvas.node("each.loud")).to_be_visible()
