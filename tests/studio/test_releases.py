from playwright.async_api import expect

FIRST = """
nodes:
  greet: {type: value, value: hello}
  old: {type: value, value: "{{ greet }}"}
  post: {type: tool, tool: kit.put, args: {value: 1}}
outputs: {said: "{{ greet }}"}
"""
SECOND = FIRST.replace("hello", "welcome").replace("old:", "new:")


async def test_a_flow_is_deployed_refused_tried_promoted_and_rolled_back(studio, project):
    page, client = studio.page, studio.client

    async def press(*names):
        for name in names:
            await page.get_by_role("button", name=name, exact=True).click()

    async def said():
        await expect(page.get_by_role("dialog")).to_have_count(0)
        return (await client.run("main")).outputs["said"]

    project.flow(FIRST)
    await page.goto("/releases")
    await press("Deploy", "Check and deploy")
    assert await said() == "hello"

    project.flow(FIRST.replace("value: 1", "value: 2"))
    await page.reload()
    await press("Deploy the file", "Check and deploy")
    await expect(page.get_by_role("dialog")).to_contain_text("Gate refused")
    await expect(page.get_by_role("dialog")).to_contain_text("A write differs")

    project.flow(SECOND)
    await page.reload()
    await press("Deploy the file", "As a canary", "Check and deploy")
    await expect(page.get_by_role("region", name="Canary beside current")).to_contain_text("Canary10%")
    for name, mark in {"greet": "Changed", "new": "Added", "old": "Removed"}.items():
        await expect(page.locator(f'[data-node="{name}"] .node-badge')).to_have_text(mark)
    await expect(page.locator('[data-node="post"] .node-badge')).to_have_count(0)
    await page.locator('[data-node="greet"]').click()
    await expect(page.get_by_role("list", name="Differences").get_by_role("group")).to_have_text(["hello", "welcome"])

    await press("Promote", "Promote it")
    assert await said() == "welcome"
    await press("Roll back")
    await page.get_by_label("Reason").fill("Too formal")
    await press("Roll it back")
    assert await said() == "hello"
    await expect(page.get_by_role("region", name="History").get_by_role("listitem").first).to_contain_text("Too formal")
