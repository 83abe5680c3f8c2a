import asyncio
from contextlib import asynccontextmanager, closing, suppress

import pytest

from perdure.providers import attempt, clients
from perdure.testing import Raw, Say


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


async def test_calls_stream_and_share_a_connection(server, ask):
    assert [(await ask(word)).value for word in ("one ", "two")] == ["one ", "two"]
    assert ask.shown == "one two"
    assert all(request["stream"] for request in server.requests)
    assert len({request.port for request in server.requests}) == 1


async def test_a_call_goes_through_the_proxy_that_the_environment_names(server, other, ask, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    assert (await ask()).value == "hello"
    assert not server.requests and other.requests[0].headers["Host"] in server.url


async def test_hundreds_of_calls_are_open_at_once(server, ask):
    everyone = asyncio.Barrier(300)

    async def respond(body):
        await everyone.wait()
        return body["messages"][0]["content"]

    server.respond = respond
    replies = await asyncio.gather(*(ask(str(n), timeout=30) for n in range(300)))
    assert [reply.value for reply in replies] == [str(n) for n in range(300)]


@pytest.mark.parametrize("reply", [Say("late", delay=600), Say("slow " * 300, chunk_delay=0.1)])
async def test_cancelling_closes_the_connection_and_counts_the_call(server, ask, reply):
    server.script(reply)
    call = asyncio.create_task(ask())
    await until(lambda: server.requests and (ask.shown or reply.delay))
    call.cancel()
    await until(lambda: server.disconnects)
    assert call.cancelled() and (ask.usage.calls, ask.usage.cost) == (1, None)


async def test_silence_times_out_unless_a_timeout_allows_it(server, ask, monkeypatch):
    monkeypatch.setattr(attempt, "SILENT_SECONDS", 0.05)
    server.script(Say("late", delay=600), Say("worth the wait", delay=0.2))
    error = await ask.failure()
    assert (error.code, error.retry) == ("timeout", True) and "silent" in error.message
    assert (await ask(timeout=60)).value == "worth the wait"


async def test_a_trickle_does_not_defeat_the_timeout(server, ask):
    server.script(Say("drip " * 390, chunk_delay=0.02))
    assert (await ask.failure(timeout=0.3)).code == "timeout"
    await until(lambda: server.disconnects)


async def test_waiting_for_a_slot_spends_no_timeout(server, ask):
    @asynccontextmanager
    async def slot(name):
        await asyncio.sleep(1.1)
        yield

    await ask()
    ask.slot = slot
    assert (await ask(timeout=1)).value == "hello"


@pytest.mark.parametrize("reply", ["x" * 5000, Raw(b" " * 5000), Raw(b" " * 5000, status=500)])
async def test_an_endless_reply_is_stopped(server, ask, monkeypatch, reply):
    monkeypatch.setattr(clients, "MAX_REPLY_BYTES", 4000)
    server.script(reply)
    error = await ask.failure()
    assert (error.code, error.retry) == ("too_large", False)


async def test_five_megabytes_and_a_nul_pass_through(server, ask):
    text = "a\0é" * 1_250_000
    assert (await ask(text)).value == text


async def test_a_request_that_is_not_json_is_not_sent(server, ask):
    error = await ask.failure("\ud800")
    assert (error.code, error.retry, server.requests, ask.usages) == ("bad_request", False, [], [])


@pytest.mark.parametrize("answers", [1, 0])
async def test_a_connection_closed_without_notice_is_replaced_but_not_for_ever(ask, answers):
    body = b'{"choices": [{"message": {"content": "fine"}}]}'
    heads = []

    async def serve(reader, writer):
        with closing(writer), suppress(asyncio.IncompleteReadError):
            for turn in range(answers + 1):
                heads.append(await reader.readuntil(b"\r\n\r\n"))
                if turn < answers:
                    writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as listener:
        ask.configure(default={"model": "m", "base_url": f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"})
        if answers:
            assert [(await ask()).value for _ in range(2)] == ["fine", "fine"]
        else:
            error = await ask.failure()
            assert (error.code, error.retry) == ("model_unavailable", True)
        await ask.models.close()
    assert len(heads) == 3
