import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer


class Site:
    """A loopback server that keeps what it was sent. It serves `pages`, and describes any other request."""

    def __init__(self):
        self.seen = []
        self.pages = {}
        self.server = RawTestServer(self.answer)

    @property
    def host(self):
        return f"127.0.0.1:{self.server.port}"

    async def answer(self, request):
        self.seen.append(request)
        page = self.pages.get(request.path)
        if page is None:
            return web.json_response({"path": request.raw_path, "sent": await request.text()})
        return web.Response(status=page) if isinstance(page, int) else web.Response(text=page)


@pytest.fixture
async def site():
    async with (made := Site()).server:
        yield made
