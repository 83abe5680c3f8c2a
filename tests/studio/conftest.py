"""A real browser, signed in to a real server, with a worker and a scripted model behind it."""

import os
import shutil
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import pytest
from playwright.async_api import Browser, Page, async_playwright, expect

from perdure.server.serving import listen, serving
from perdure.starter.tokens import Tokens, sign_in_url

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
PATIENCE_MS = 30_000


@dataclass
class Studio:
    browser: Browser
    client: Any
    url: str
    faults: list[str]
    page: Page | None = None

    async def visitor(self, **options):
        """A page in a browser profile of its own. `options` are those of Playwright's `new_context`."""
        context = await self.browser.new_context(
            **{"base_url": self.url, "viewport": {"width": 1440, "height": 900}, "reduced_motion": "reduce"} | options
        )
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda thrown: self.faults.append(str(thrown.error)))
        context.on("console", lambda line: "Content Security Policy" in line.text and self.faults.append(line.text))
        context.on("request", self._check_host)
        context.on("response", lambda answer: answer.status == 500 and self.faults.append(f"500 from {answer.url}"))
        return await context.new_page()

    async def sign_in(self, name, roles, path="/flows", **options):
        """A page that has followed a sign-in link of a new token."""
        tokens = Tokens(self.client.connection)
        await tokens.create(name, roles)
        page = await self.visitor(**options)
        await page.goto(sign_in_url(self.url, await tokens.link(name)).replace("/#", f"{path}#"))
        await expect(page.get_by_role("navigation", name="Pages")).to_be_visible()
        return page

    def _check_host(self, request):
        if not request.url.removeprefix("blob:").startswith(f"{self.url}/"):
            self.faults.append(f"a request left for {request.url}")


@pytest.fixture(scope="session")
def chromium():
    if found := next(filter(None, map(shutil.which, BROWSERS)), None):
        return found
    reason = f"there is no browser: none of {', '.join(BROWSERS)} is on PATH"
    if os.environ.get("PERDURE_REQUIRE_BROWSER"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.fixture
def open_studio(chromium, project, model):
    """For a test that must write the project's settings first: `async with open_studio() as studio`."""

    @asynccontextmanager
    async def opened():
        expect.set_options(timeout=PATIENCE_MS)
        async with (
            project.working() as client,
            serving(client, listen("127.0.0.1", 0)) as url,
            async_playwright() as playwright,
            await playwright.chromium.launch(executable_path=chromium) as browser,
        ):
            studio = Studio(browser, client, url, [])
            studio.page = await studio.sign_in("operations", ["admin"])
            yield studio
        assert not studio.faults

    return opened


@pytest.fixture
async def studio(open_studio):
    """`studio.page` is signed in as an admin. An uncaught error, a 500 or a request to another host fails the test."""
    async with open_studio() as studio:
        yield studio
