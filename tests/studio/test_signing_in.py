from playwright.async_api import expect

from perdure.starter.tokens import Tokens


async def test_only_a_good_key_signs_in_and_a_revoked_one_signs_out(studio):
    assert "key=" not in studio.page.url
    page, tokens = await studio.visitor(), Tokens(studio.client.connection)
    await page.goto("/inbox#key=wrong")
    await expect(page.get_by_role("alert")).to_contain_text("wrong, expired or revoked")

    await page.get_by_label("Token").fill((await tokens.create("audit", ["view"])).secret)
    await page.get_by_role("button", name="Sign in").click()
    await expect(page.get_by_role("link", name="Inbox")).to_have_attribute("aria-current", "page")
    await expect(page.get_by_role("link", name="Canvas")).to_have_count(0)

    await tokens.revoke("audit")
    # Any request finds out, so the page may have done so already.
    await page.evaluate("document.querySelector('a[href=\"/runs\"]')?.click()")
    await expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
