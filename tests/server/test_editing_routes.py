"""What the canvas can and can't do over HTTP."""

import re
from urllib.parse import quote

from aiohttp import web
from aiohttp.test_utils import TestServer as LocalSite

from perdure.core.plain import encode
from perdure.flows.document import read_document
from perdure.server.editing import drafting
from tests.server.drafts import FILE, FLOW, TOOLS, edit
from tests.server.kit import served


def address(file):
    return f"/canvas/files/{quote(file, safe='')}"


def one_node(settings, file=FILE):
    return {"file": file, "text": f"name: main\nnodes:\n  only: {settings}\noutputs: {{out: '{{{{ only }}}}'}}\n"}


async def test_a_save_never_replaces_an_edit_made_elsewhere(api, project):
    path = project.root / "workflows/team/new.yaml"
    where = address("workflows/team/new.yaml")
    first = await api.ask("PUT", where, {"text": FLOW, "revision": None})
    assert (path.read_text(), await api.read(where)) == (FLOW, first)
    assert (await api.refusal(409, "PUT", where, {"text": "x", "revision": None}))["code"] == "file_exists"
    path.write_text(FLOW + "# theirs\n")
    path.chmod(0o640)
    assert (await api.refusal(409, "PUT", where, {**first, "text": "x"}))["code"] == "changed_elsewhere"
    assert path.read_text().endswith("# theirs\n")
    await api.ask("PUT", where, {**await api.read(where), "text": FLOW})
    assert (path.read_text(), path.stat().st_mode & 0o777, list(path.parent.iterdir())) == (FLOW, 0o640, [path])


async def test_no_file_but_a_flow_can_be_read_or_written(api, project, tmp_path):
    private = project.write("private.yaml", "hunter2: hunter2\n")
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "theirs.yaml").write_text("hunter2: hunter2\n")
    project.write("workflows/notes.txt", "hunter2: hunter2\n")
    (project.root / "workflows/link.yaml").symlink_to(private)
    (project.root / "workflows/out").symlink_to(outside)
    (project.root / "workflows/dangling.yaml").symlink_to(outside / "new.yaml")
    names = ["../private.yaml", "link.yaml", "out/theirs.yaml", "out/new.yaml", "dangling.yaml", "notes.txt", "evil.py"]
    names += ["main.cases/a.yaml", ".hidden.yaml", "..\\private.yaml", "字" * 300 + ".yaml"]
    for file in ["private.yaml", "perdure.toml", str(private), *(f"workflows/{name}" for name in names)]:
        assert (await api.refusal(422, "GET", address(file)))["code"] == "bad_file"
        assert (await api.refusal(422, "PUT", address(file), {"text": "x", "revision": None}))["code"] == "bad_file"
        assert (await api.refusal(422, "POST", "/canvas/edit", {"file": file, "text": FLOW}))["code"] == "bad_file"
    assert (await api.read("/canvas/files"), len(list(outside.iterdir()))) == ([], 1)

    for name in ["private.yaml", "../private", "link", "out/theirs", "notes.txt", str(outside / "theirs.yaml"), "none"]:
        for settings in (f"{{type: flow, flow: '{name}'}}", f"{{type: agent, prompt: x, tools: ['flow:{name}']}}"):
            draft = one_node(settings)
            said = [await api.ask("POST", "/canvas/edit", draft)]
            assert [one["message"] for one in said[0]["problems"]] == [f"There is no flow '{name}' in workflows/."]
            said.append(await api.refusal(422, "PUT", address(FILE), {"text": draft["text"], "revision": None}))
            said.append(await api.refusal(422, "POST", "/canvas/run", draft))
            said.append(await api.refusal(422, "POST", "/canvas/try", {**draft, "node": ["only"]}))
            said.append(await api.ask("POST", "/canvas/scope", {**draft, "place": ["outputs"]}))
            assert "hunter2" not in str(said)

    (outside / "type.json").write_text('{"enum": ["hunter2"]}')
    typed = one_node(f"{{type: ask, title: x, output: {{$ref: '{(outside / 'type.json').as_uri()}'}}}}")
    assert [one["code"] for one in (await api.ask("POST", "/canvas/edit", typed))["problems"]] == ["bad_setting"]

    # A sub-flow elsewhere in the project that someone named in the file itself stays usable.
    project.write("shared/part.yaml", "name: part\nnodes: {one: {type: value, value: 1}}\n")
    draft = one_node("{type: flow, flow: shared/part.yaml}")
    project.write(FILE, draft["text"])
    assert (await api.ask("POST", "/canvas/edit", draft))["problems"] == []


async def test_a_draft_can_run_no_code_of_its_own_outside_the_sandbox(api, server, project):
    mark = project.root / "ran"
    script = f"open({str(mark)!r}, 'w')\n"
    project.write("activities/script.py", script)
    planted = {"path": "planted.py", "text": f"from perdure import tool\n{script}"}
    plant = one_node(f"{{type: tool, tool: perdure.files.write, args: {encode(planted).decode()}}}")
    assert (await server.client.wait((await api.ask("POST", "/canvas/run", plant))["id"])).status == "completed"
    await api.read("/canvas/library")
    for tool in ("files.planted.run", "activities.script.run", "os.system", "builtins.eval"):
        draft = one_node(f"{{type: tool, tool: {tool}}}")
        assert [one["code"] for one in (await api.ask("POST", "/canvas/edit", draft))["problems"]] == ["unknown_tool"]
        await api.refusal(422, "POST", "/canvas/try", {**draft, "node": ["only"]})
    for settings in (
        f'{{type: code, code: "{script.strip()}"}}',
        '{type: code, code: "import os\\nos.environ"}',
        "{type: value, value: '{{ inputs.__class__.__mro__ }}'}",
        "{type: tool, tool: perdure.files.read, args: {path: ../perdure.toml}}",
    ):
        answer = await api.post("/canvas/try", json={**one_node(settings), "node": ["only"]})
        assert answer.status_code == 422 or answer.json()["status"] == "failed", answer.text
    assert not mark.exists()


async def test_a_secret_goes_only_to_its_own_host_and_never_comes_back(project, monkeypatch):
    heard = []

    async def echo(request):
        heard.append(request.headers["Authorization"])
        return web.json_response({"sent": heard[-1]})

    app = web.Application()
    app.router.add_get("/", echo)
    monkeypatch.setenv("SHOP_KEY", "s3cr3t-value-123")
    async with LocalSite(app) as own, LocalSite(app) as other:
        allowed = f'\n[http]\nallow_hosts = ["127.0.0.1:{other.port}"]'
        project.settings(f'[secrets.shop]\nenv = "SHOP_KEY"\nhosts = ["127.0.0.1:{own.port}"]{allowed}')
        async with project.client() as client, served(client) as server:
            api, said = await server.caller("edit", "start"), []
            for site in (other, own):
                draft = one_node(f"{{type: http, url: '{site.make_url('/')}', secret: shop}}")
                said.append(await api.ask("POST", "/canvas/try", {**draft, "node": ["only"]}))
            said.append(await api.read("/canvas/library"))
    assert "is not declared for" in said[0]["why"]
    assert (heard, said[1]["result"]["body"]) == (["Bearer s3cr3t-value-123"], {"sent": "Bearer [redacted]"})
    assert said[2]["secrets"] == ["shop"]
    assert "s3cr3t" not in str(said)


async def test_a_draft_sends_no_request_to_a_host_that_the_project_has_not_named(api, project):
    heard = []

    async def note(request):
        heard.append(request.path)
        return web.json_response({})

    app = web.Application()
    app.router.add_route("*", "/{any}", note)
    async with LocalSite(app) as site:
        url = site.make_url("/first")
        plain, hooked = one_node(f"{{type: http, url: '{url}'}}"), one_node("{type: value, value: 1}")
        hooked["text"] += f"on_failure: {{url: '{url}'}}\n"
        inner = one_node(f"{{type: loop, nodes: {{ask: {{type: approval, title: x, notify: [{{url: '{url}'}}]}}}}}}")
        for draft in (plain, hooked, inner):
            saving = ("PUT", address(FILE), {"text": draft["text"], "revision": None})
            for asked in (saving, ("POST", "/canvas/run", draft), ("POST", "/canvas/try", {**draft, "node": ["only"]})):
                assert [one["code"] for one in (await api.refusal(422, *asked))["problems"]] == ["forbidden_host"]
        chosen = one_node(f"{{type: http, url: '{{{{ \"{url}\" }}}}'}}")
        assert "Data chose the host" in (await api.ask("POST", "/canvas/try", {**chosen, "node": ["only"]}))["why"]
        spoilt = one_node(f"{{type: http, url: '{url}', json: {{{{ x }}}}}}")
        await api.refusal(422, "POST", "/canvas/try", {**spoilt, "node": ["only"]})

        project.write(FILE, plain["text"])
        await api.ask(
            "POST", "/canvas/try", {"file": FILE, "text": plain["text"].replace("first", "second"), "node": ["only"]}
        )
    assert heard == ["/second"]


async def test_one_node_runs_alone_and_neither_writes_nor_passes_an_approval(api, server, project, model):
    project.write("activities/shop.py", TOOLS)
    tools = {tool["name"]: tool for tool in (await api.read("/canvas/library"))["tools"]}
    assert [(one["name"], one["type"], one["required"]) for one in tools["activities.shop.pay"]["parameters"]] == [
        ("order", "string", True),
        ("amount", "number", False),
    ]
    for name, args, blank in (("pay", "{order: a}", ""), ("salary", "{person: a}", 0)):
        draft = one_node(f"{{type: tool, tool: activities.shop.{name}, args: {args}}}")
        tried = await api.ask("POST", "/canvas/try", {**draft, "node": ["only"]})
        assert (tried["result"], tried["calls"][0]["withheld"]) == (blank, True)
    assert not (project.root / "activities/paid").exists()

    # Another node's mistake does not stand in the way.
    draft = {"file": FILE, "text": edit(FLOW, {"op": "add", "type": "tool"})}
    reads = await api.ask("POST", "/canvas/reads", {**draft, "node": ["claim"]})
    assert list(reads["properties"]["inputs"]["properties"]) == ["message"]
    model.script('{"amount": 4, "claim": "Broken"}')
    tried = await api.ask("POST", "/canvas/try", {**draft, "node": ["claim"], "values": {"inputs": {"message": "Hi"}}})
    assert tried["result"] == {"amount": 4, "claim": "Broken"}
    assert model.requests[0]["messages"][-1]["content"] == "The claim in Hi, please."
    values = {"item": {"price": 1}, "claim": tried["result"]}
    assert (await api.ask("POST", "/canvas/try", {**draft, "node": ["each", "share"], "values": values}))[
        "result"
    ] == 0.25
    assert await server.client.runs() == []

    viewer, editor = await server.caller("view", "start"), await server.caller("edit")
    await viewer.refusal(403, "GET", "/canvas/files")
    for path, more in (("run", {}), ("try", {"node": ["claim"]})):
        await editor.refusal(403, "POST", f"/canvas/{path}", draft | more)


async def test_words_give_a_draft_only_once_it_has_passed_the_checker(api, project, model):
    project.write("activities/shop.py", TOOLS)
    mine = "# Mine.\nname: main\n"
    good = "name: main\nnodes:\n  paid: {type: tool, tool: activities.shop.pay, args: {order: A7}}\n"
    bad = good.replace("A7", "[7]")
    model.script(f"Here:\n```yaml\n{bad}```", f"```yaml\n{good}```\nDone.")
    draft = await api.ask("POST", "/canvas/describe", {"file": FILE, "text": mine, "words": "Pay order A7"})
    assert (draft["problems"], draft["data"]) == ([], read_document(good, FILE).data)
    assert draft["text"].startswith(mine)
    assert "activities.shop.pay(order: string, amount?: number)" in model.requests[0]["messages"][0]["content"]
    assert "args.order" in model.requests[1]["messages"][-1]["content"]

    model.respond = lambda request: bad
    refusal = await api.refusal(422, "POST", "/canvas/describe", {"file": FILE, "text": mine, "words": "Pay"})
    assert (refusal["code"], len(model.requests)) == ("no_draft", 2 + 1 + drafting.REPAIRS)
    assert not (project.root / FILE).exists()

    example = re.search(r"```yaml\n(.*?)```", model.requests[0]["messages"][0]["content"], re.DOTALL)[1]
    assert (await api.ask("POST", "/canvas/edit", {"file": FILE, "text": example}))["problems"] == []
