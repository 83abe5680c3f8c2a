from playwright.async_api import expect

PHONE = {"viewport": {"width": 375, "height": 740}, "is_mobile": True, "has_touch": True}
ACCOUNT = 2**53 + 1
PAYING = """
inputs: {account: integer}
nodes:
  claim: {type: value, value: {amount: 50, note: <i>cracked lid</i>}}
  review:
    type: approval
    title: "Pay for a {{ claim.note }}?"
    data: {amount: "{{ claim.amount }}", account: "{{ inputs.account }}"}
    quorum: 2
    timeout: 3d
  pay: {type: tool, after: review.approved, tool: kit.send, args: {value: "{{ review.data }}"}}
  thanks: {type: ask, after: pay, title: How should we thank them?, output: {gift: string, urgent: boolean}}
outputs: {thanks: "{{ thanks }}"}
"""


async def test_two_people_approve_an_edit_and_one_of_them_is_on_a_phone(studio, project):
    project.flow(PAYING)
    run = await studio.client.run("main", {"account": ACCOUNT})
    phone, desk = await studio.sign_in("finance", ["approve"], "/inbox", **PHONE), studio.page
    await desk.goto("/inbox")
    for page in (phone, desk):
        await page.get_by_role("link", name="Pay for a <i>cracked lid</i>?").click()
        await expect(page.get_by_label("Account")).to_have_value(str(ACCOUNT))
    await expect(phone.get_by_role("article")).to_contain_text("Expires in 3 days")
    await expect(phone.get_by_role("region", name="How the run got here")).to_contain_text("<i>cracked lid</i>")
    assert await phone.locator(".inbox > div").evaluate("pane => pane.scrollWidth <= innerWidth && innerWidth") == 375

    await phone.get_by_label("Amount").fill("40")
    await phone.get_by_label("Amount").press("Enter")
    await expect(phone.get_by_role("region", name="What will happen")).to_contain_text('"amount":40')
    assert not (await studio.client.get(run)).waiting[0].votes
    await phone.get_by_label("Comment").fill("Less postage")
    await phone.get_by_role("button", name="Approve with edits").tap()
    await expect(phone.get_by_role("region", name="Votes")).to_contain_text("finance Less postage")
    await expect(phone.get_by_text("has been edited")).to_have_count(0)

    # The other reader saw 50, and must not approve 40 unawares.
    await expect(desk.get_by_role("button", name="Approve")).to_be_disabled()
    await desk.get_by_role("button", name="Show it").click()
    await expect(desk.get_by_label("Amount")).to_have_value("40")
    assert not project.ledger()
    await desk.get_by_role("button", name="Approve").click()
    await expect(desk.get_by_text("This request is closed")).to_be_visible()

    await studio.client.wait(run)
    await desk.goto("/inbox")
    await desk.get_by_role("link", name="How should we thank them?").click()
    await desk.get_by_label("Gift").fill("tea")
    await desk.get_by_label("Urgent").select_option("Yes")
    await desk.get_by_role("button", name="Send answer").click()
    await expect(desk.get_by_text("This request is closed")).to_be_visible()
    assert (await studio.client.wait(run)).outputs == {"thanks": {"gift": "tea", "urgent": True}}
    assert [entry["value"] for entry in project.ledger()] == [{"amount": 40, "account": ACCOUNT}]
