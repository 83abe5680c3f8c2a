"""A project served over real HTTP: in this process, or by `perdure up`."""

import json
import re
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count

import httpx2

from perdure.server.serving import listen, serving
from perdure.starter.tokens import Tokens, sign_in_url
from tests.kit.project import REPO


class Api(httpx2.AsyncClient):
    """Paths are relative to /api."""

    async def ask(self, method, path, body=None, *, status=None, **options):
        """The answer's JSON. It must be a success, or else have the given status."""
        response = await self.request(method, path, json=body, **options)
        assert response.status_code == status if status else response.is_success, (response.status_code, response.text)
        return response.json() if response.content else None

    async def read(self, path, **query):
        return await self.ask("GET", path, params=query)

    async def refusal(self, status, method, path, body=None, **options):
        return (await self.ask(method, path, body, status=status, **options))["error"]


class Server:
    def __init__(self, client, url, stack):
        self.client, self.url, self.tokens = client, url, Tokens(client.connection)
        self._stack, self._numbers = stack, count(1)

    def connect(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        api = Api(base_url=f"{self.url}/api", headers=headers, timeout=60, trust_env=False, verify=False)
        self._stack.push_async_callback(api.aclose)
        api.token = token
        return api

    async def caller(self, *roles, name=None):
        """A caller with a new token."""
        issued = await self.tokens.create(name or f"{'-'.join(roles)}-{next(self._numbers)}", roles)
        return self.connect(issued.secret)

    async def link(self, *roles, name):
        """A sign-in link for a browser."""
        return sign_in_url(self.url, await self.tokens.create(name, roles, kind="link"))


@asynccontextmanager
async def served(client):
    """Serves an open client's project on a free port, on the running event loop."""
    with listen("127.0.0.1", 0) as listener:
        async with serving(client, listener) as url, AsyncExitStack() as stack:
            yield Server(client, url, stack)


def up(project, **env):
    """Starts `perdure up`, which stops with the project, and gives its sign-in link."""
    log = (project.root / "processes.log").open("a")
    process = project.spawn("-m", "perdure", "up", "--port=0", "--json", env=env, stdout=subprocess.PIPE, stderr=log)
    said = b""
    for line in process.stdout:
        said += line
        if line == b"}\n":
            break
    assert b"studio" in said, said.decode() + (project.root / "processes.log").read_text()
    return json.loads(said)["studio"]


async def events_of(response):
    """The server-sent events of a streamed response, with their data parsed."""
    event = {}
    async for line in response.aiter_lines():
        name, _, value = line.partition(": ")
        if name:
            event[name] = json.loads(value) if name == "data" else value
        elif event:
            yield event
            event = {}


def example(page, language, at=0):
    """A block of the manual."""
    return re.findall(rf"```{language}\n(.*?)```", (REPO / "docs" / page).read_text(), re.DOTALL)[at]
