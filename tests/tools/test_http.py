import gzip
import socket
import time
from email.utils import formatdate

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from perdure.tools.hosts import host_matches
from perdure.tools.retry_after import retry_after


class Site:
    """A loopback server that keeps what it was sent. The query says how to answer."""

    def __init__(self):
        self.seen = []
        self.server = RawTestServer(self.answer)

    @property
    def host(self):
        return f"127.0.0.1:{self.server.port}"

    def at(self, path="/", **request):
        return {"url": f"http://{self.host}{path}", "origin": f"http://{self.host}", **request}

    async def answer(self, request):
        self.seen.append(request)
        body, query = await request.text(), request.query
        match request.path:
            case "/drop":
                request.transport.abort()
            case "/bomb":
                return web.Response(body=gzip.compress(bytes(10**7)), headers={"Content-Encoding": "gzip"})
            case "/latin":
                return web.Response(text="café", charset="latin-1")
            case "/plain":
                return web.Response(text="[1]")
            case "/loop":
                return web.Response(status=302, headers={"Location": "/loop"})
        headers = {"Set-Cookie": "a=b", "Retry-After": "7", "Location": query.get("to", "/")}
        return web.json_response({"got": body}, status=int(query.get("status", 200)), headers=headers)


@pytest.fixture
async def site():
    async with (made := Site()).server:
        yield made


@pytest.fixture
async def other():
    async with (made := Site()).server:
        yield made


async def test_values_are_encoded_wherever_they_go(toolbox, site):
    query = {"q": "a&b=c #é+", "tag": [1, True], "gone": None}
    request = site.at("/a%2Fb%3F?x=%26", method="post", query=query, headers={"X-N": 3}, json={"é": None})
    assert await toolbox().call("http", **request) == {"status": 200, "body": {"got": '{"é":null}'}}
    [sent] = site.seen
    assert sent.raw_path.startswith("/a%2Fb%3F?")
    assert list(sent.query.items()) == [("x", "&"), ("q", "a&b=c #é+"), ("tag", "1"), ("tag", "true")]
    assert (sent.headers["X-N"], sent.headers["Idempotency-Key"], sent.content_type) == (
        "3",
        "key-1",
        "application/json",
    )


async def test_the_method_decides_the_effect_and_calls_share_no_cookies(toolbox, site):
    box = toolbox()
    for settings, repeatable in [({}, True), ({"method": "PUT"}, False), ({"method": "PUT", "idempotent": True}, True)]:
        assert (await box.prepare("http", site.at(**settings))).signature.repeatable is repeatable
    origin = f"http://localhost:{site.server.port}"
    for _ in range(2):
        await box.call("http", url=origin, origin=origin)
    assert not {"Cookie", "Idempotency-Key"} & set(site.seen[1].headers)


async def test_the_body_is_json_or_text_and_fits_the_output(toolbox, site):
    box = toolbox()
    assert (await box.call("http", **site.at("/latin")))["body"] == "café"
    assert (await box.call("http", **site.at("/plain")))["body"] == "[1]"
    assert (await box.call("http", **site.at("/plain", output={"type": "array"})))["body"] == [1]
    assert (await box.call("http", **site.at("/?status=404", accept=[404], output={"type": "array"})))["status"] == 404
    error = await box.failure("http", **site.at(method="POST", output={"type": "array"}))
    assert (error.code, error.unknown, error.raw) == ("bad_result", True, '{"got": ""}')


@pytest.mark.parametrize(
    "wrong",
    [
        *({"path": path} for path in ("/a/../b", "/a/%2e%2E/b", "/a/.", "/a/..%2Fb", "/a/..%5Cb", "/a/.\n./b")),
        {"headers": {"X": "a\r\nY: b"}},
        {"headers": {"X\n": "a"}},
        {"headers": {"hOst": "elsewhere"}},
        {"method": "FETCH"},
        {"query": "a=b"},
        {"url": "ftp://127.0.0.1/"},
        {"url": "http://127.0.0.1:port/"},
        {"url": "http://me:word@127.0.0.1/"},
        {"url": 3},
    ],
    ids=str,
)
async def test_a_malformed_request_is_refused(toolbox, site, wrong):
    assert (await toolbox().refusal("http", **site.at(**wrong))).code == "bad_request"


async def test_data_chooses_only_an_allowed_host(toolbox, site, other):
    box, elsewhere = toolbox(http={"allow_hosts": [site.host]}), f"http://{other.host}/"
    assert (await box.call("http", **site.at(origin=None)))["status"] == 200
    assert (await box.refusal("http", **other.at(origin=None))).code == "forbidden_host"
    assert (await box.refusal("http", **site.at(url=elsewhere))).code == "forbidden_host"
    assert (await box.failure("http", **site.at(query={"status": 302, "to": elsewhere}))).code == "forbidden_host"
    assert other.seen == []


@pytest.mark.parametrize(
    ("pattern", "url", "matches"),
    [
        ("*.example.com", "https://api.example.com:8443", True),
        ("*.example.com", "https://api.example.com.example.org", False),
        ("*.example.com", "https://example.org/.example.com", False),
        ("Example.com:443", "https://EXAMPLE.com", True),
        ("example.com:443", "http://example.com", False),
        ("[::1]:80", "http://[::1]", True),
        ("[::1]", "http://[::1]:81", True),
    ],
)
def test_host_patterns(pattern, url, matches):
    assert host_matches(URL(url), [pattern]) is matches


async def test_a_secret_goes_only_to_its_hosts_on_every_hop(toolbox, site, other, monkeypatch):
    monkeypatch.setenv("SHOP", "s3cret-value\n")
    declared = {"env": "SHOP", "hosts": [site.host]}
    box = toolbox(secrets={"a": declared, "b": {**declared, "header": "X-Key"}}, http={"allow_hosts": [other.host]})
    assert (await box.refusal("http", **other.at(secret="a"))).code == "forbidden_host"
    query = {"status": 302, "to": f"http://{other.host}/"}
    for secret in "ab":
        await box.call("http", **site.at(secret=secret, query=query, headers={"X-Own": "1"}))
    assert (site.seen[0].headers["Authorization"], site.seen[1].headers["X-Key"]) == (
        "Bearer s3cret-value",
        "s3cret-value",
    )
    assert [{"Authorization", "X-Key", "X-Own"} & set(map(str.title, sent.headers)) for sent in other.seen] == [
        set()
    ] * 2
    assert (await box.refusal("http", **site.at(secret="c"))).code == "unknown_secret"
    monkeypatch.delenv("SHOP")
    assert "SHOP" in (await box.refusal("http", **site.at(secret="a"))).message


async def test_a_redirect_never_resends_a_write_blindly(toolbox, site):
    box = toolbox()
    for status, unknown in {301: True, 302: True, 307: False, 308: False}.items():
        error = await box.failure("http", **site.at(method="POST", query={"status": status}))
        assert (error.code, error.retry, error.unknown) == ("bad_redirect", False, unknown)
    assert len(site.seen) == 4
    assert (await box.call("http", **site.at("/?status=303", method="POST", json=1)))["body"] == {"got": ""}
    assert [sent.method for sent in site.seen[4:]] == ["POST", "GET"]
    repeated = await box.call("http", **site.at("/?status=307", method="POST", json=1, idempotent=True))
    assert repeated["body"] == {"got": "1"}
    assert (await box.failure("http", **site.at(method="POST", query={"status": 303, "to": "/?status=429"}))).unknown
    assert "more than 10" in (await box.failure("http", **site.at("/loop"))).message


@pytest.mark.parametrize(
    ("method", "status", "retry", "unknown"),
    [
        ("GET", 404, False, False),
        ("GET", 500, True, False),
        ("GET", 504, True, True),
        ("POST", 408, True, False),
        ("POST", 429, True, False),
        ("POST", 503, True, True),
    ],
)
async def test_a_status_says_whether_to_retry(toolbox, site, method, status, retry, unknown):
    error = await toolbox().failure("http", **site.at(method=method, query={"status": status, "key": "private"}))
    assert (error.retry, error.unknown, error.retry_after, error.raw) == (retry, unknown, 7, '{"got": ""}')
    assert "private" not in error.message


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
async def test_a_write_whose_connection_drops_is_sent_once_and_unknown(toolbox, site, method):
    box = toolbox()
    await box.call("http", **site.at(method=method))
    assert (await box.failure("http", **site.at("/drop", method=method))).unknown
    assert len(site.seen) == 2


async def test_a_refused_connection_is_safe_to_retry(toolbox):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        origin = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        error = await toolbox().failure("http", url=origin, origin=origin, method="POST")
    assert (error.retry, error.unknown) == (True, False)


async def test_the_size_limit_holds_after_decompression(toolbox, site):
    assert (await toolbox(http={"max_response_bytes": 10**5}).failure("http", **site.at("/bomb"))).code == "too_large"


def test_retry_after_is_seconds_or_a_date():
    assert 500 < retry_after({"retry-after": formatdate(time.time() + 1000, usegmt=True)}) <= 1000
    assert [retry_after({"retry-after": written}) for written in ("1.5", "-1", "nan", "soon")] == [1.5, 0, None, None]
