"""The canvas's server side. Edits are tested on text alone; the guards, over HTTP."""

import random
import re
from difflib import ndiff
from urllib.parse import quote

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as LocalSite
from pydantic import TypeAdapter

from perdure.config import Config
from perdure.core.node import KINDS
from perdure.core.plain import decode, encode
from perdure.errors import InvalidError
from perdure.flows.document import read_document
from perdure.secrets import Redactor
from perdure.server.editing import checking, drafting, scope
from perdure.server.editing.edits import Edit, edited
from perdure.server.editing.kinds import all_kinds
from perdure.server.editing.sketch import nodes_in
from perdure.server.editing.splicing import rewrite
from tests.kit.project import REPO
from tests.server.kit import served

FILE = "workflows/main.yaml"
FLOW = """\
# Pays refunds.
name: main
inputs:
    message: string   # as the customer wrote it
    lines: [{sku: string, price: number}]
nodes:
    # Sorted first.
    intent:
        type: classify
        text: '{{ inputs.message }}'
        labels: { refund: Wants money,   question: Asks }
        ends: [otherwise]

    claim:
        type: llm
        after: intent.refund
        prompt: >-  # folded by hand
            The claim in {{ inputs.message }},
            please.
        output: {amount: number, claim: string}

    # Never rounded.
    each:
        type: map
        if: claim.amount > 0
        over: "{{ inputs.lines }}"
        nodes:
            share: {type: value, value: "{{ item.price / claim.amount }}"}

    explain: {type: llm, after: intent.question, prompt: "{{ inputs['message'] }}"}

    reply: {type: join, of: [claim, explain]}
outputs:
    said: "A claim: {{ claim.claim | default('claim') }}"  # the end
"""
TOOLS = '''\
    from pathlib import Path
    from perdure import tool

    @tool
    def pay(order: str, amount: float = 1) -> str:
        """Pay money back."""
        Path(__file__).with_name("paid").touch()
        return "receipt"

    @tool(effect="read", approval=True)
    def salary(person: str) -> int:
        return 12345
'''


def edit(text, *edits):
    return edited(text, FILE, TypeAdapter(list[Edit]).validate_python(edits))


def place(written):
    return [int(key) if key.isdigit() else key for key in written.split(".")]


def put(where, value):
    return {"op": "put", "place": place(where), "value": value}


def remove(where):
    return {"op": "remove", "place": place(where)}


def rename(where, name):
    return {"op": "rename", "place": place(where), "name": name}


def changed(before, after):
    lines = ndiff(before.splitlines(), after.splitlines())
    return sorted(f"{line[0]} {line[2:].strip()}".strip() for line in lines if line[0] in "+-")


@pytest.fixture
def config(tmp_path):
    return Config(root=tmp_path)


def check(config, text):
    return checking.check(config, FILE, text, Redactor(config))


@pytest.mark.parametrize(
    ("change", "old", "new"),
    [
        (put("inputs.message", "string?"), "string   # as", "string?   # as"),
        (
            put("nodes.claim.prompt", "One\nTwo"),
            FLOW[FLOW.index(">-") : FLOW.index("\n        output")],
            "|-  # folded by hand\n          One\n          Two",
        ),
        (put("nodes.intent.labels.no", "true"), "question: Asks }", 'question: Asks, no: "true" }'),
        (put("nodes.intent.if", "inputs.lines"), "classify\n", "classify\n        if: inputs.lines\n"),
        (
            put("nodes.claim.retry.attempts", 2),
            "claim: string}\n",
            "claim: string}\n        retry:\n          attempts: 2\n",
        ),
        (put("description", "007"), "name: main\n", 'name: main\ndescription: "007"\n'),
        (remove("nodes.claim.output.amount"), "amount: number, ", ""),
        (remove("nodes.each"), FLOW[FLOW.index("\n    # Never") : FLOW.index("\n    explain")], ""),
        (
            {"op": "add", "type": "say", "after": "reply"},
            "explain]}\n",
            "explain]}\n\n    say:\n      type: say\n      after: reply\n",
        ),
        (
            {"op": "add", "type": "value", "body": ["each"]},
            'amount }}"}\n',
            'amount }}"}\n            value:\n              type: value\n',
        ),
        ({"op": "connect", "wire": "each", "node": ["reply"]}, "explain]", "explain, each]"),
        ({"op": "disconnect", "wire": "intent.question", "node": ["explain"]}, " after: intent.question,", ""),
    ],
)
@pytest.mark.parametrize("dress", [str, lambda text: "\ufeff# 退款 😀\r\n" + text.replace("\n", "\r\n").rstrip()])
def test_an_edit_changes_only_its_own_characters(change, old, new, dress):
    assert FLOW.count(old) == 1
    assert edit(dress(FLOW), change) == dress(FLOW.replace(old, new))


def test_a_rename_is_followed_by_wires_and_reads_but_not_by_prose_or_fields(config):
    text = edit(FLOW, rename("nodes.claim", "ask"))
    assert [line for line in changed(FLOW, text) if line[0] == "+"] == [
        "+ ask:",
        "+ if: ask.amount > 0",
        "+ reply: {type: join, of: [ask, explain]}",
        "+ said: \"A claim: {{ ask.claim | default('claim') }}\"  # the end",
        '+ share: {type: value, value: "{{ item.price / ask.amount }}"}',
    ]
    text = edit(text, rename("inputs.message", "note"), rename("nodes.intent.labels.refund", "money"))
    assert "inputs['note']" in text
    assert "after: intent.money" in text
    assert check(config, text).problems == []


def test_wires_come_and_go_with_nodes_and_exits():
    text = edit(
        FLOW,
        {"op": "connect", "wire": "intent.otherwise", "node": ["claim"]},
        remove("nodes.intent.labels.question"),
        remove("nodes.claim"),
    )
    nodes = read_document(text, FILE).data["nodes"]
    assert nodes["reply"]["of"] == ["explain"]
    assert "after" not in nodes["explain"]
    assert "ends" not in nodes["intent"]


@pytest.mark.parametrize(
    ("text", "change", "said"),
    [
        (FLOW, rename("nodes.claim", "share"), "is taken"),
        (FLOW, rename("nodes.claim", "item"), "is taken"),
        (FLOW, rename("nodes.claim", "a b"), "letters, digits"),
        (FLOW, {"op": "disconnect", "wire": "claim", "node": ["each"]}, "because it reads it"),
        (FLOW, {"op": "add", "type": "lmm"}, "Did you mean 'llm'"),
        (FLOW, {"op": "add", "type": "llm", "body": ["claim"]}, "has no body"),
        (FLOW, {"op": "move", "node": ["each"], "body": ["each"]}, "inside itself"),
        (FLOW, put("nodes.gone.prompt", "x"), "no node 'gone'"),
        (FLOW, put("nodes.reply.of.7", "x"), "no place"),
        ("name: a\nname: b\n", put("name", "c"), "given twice"),
        ("nodes:\n  a: &shared {type: llm}\n  b: *shared\n", put("nodes.a.prompt", "x"), "anchor"),
    ],
)
def test_an_edit_that_cannot_be_made_is_refused_with_its_cause(text, change, said):
    with pytest.raises(InvalidError, match=said):
        edit(text, change)


def test_a_node_or_a_case_moves_with_its_comments_and_its_style():
    text = "nodes:\n  each:\n    type: map\n    nodes:\n      one: {type: say}\n"
    text += "  # Why.\n  two: { type: say, after: each }  # Two.\n"
    moved = edit(text, {"op": "move", "node": ["two"], "body": ["each"]})
    assert moved == text[: text.index("  # Why")] + "      # Why.\n      two: { type: say }  # Two.\n"
    back = edit(moved, {"op": "move", "node": ["each", "two"], "body": []})
    assert back == text.replace(", after: each", "")
    raised = edit(back, {"op": "raise", "place": ["nodes", "two"]})
    assert raised.startswith("nodes:\n  # Why.\n  two: { type: say }  # Two.\n  each:\n    type: map\n")
    assert "{ question: Asks,   refund: Wants money }" in edit(
        FLOW, {"op": "raise", "place": place("nodes.intent.labels.question")}
    )


def test_a_merged_setting_is_overridden_where_it_is_edited():
    text = "nodes:\n  a: &shared {type: llm, prompt: x}\n  b:\n    <<: *shared\n    model: m\n"
    assert changed(text, edit(text, put("nodes.b.prompt", "y"))) == ["+ prompt: y"]


def test_any_change_to_the_example_flows_is_written_and_keeps_their_comments():
    texts = [
        "",
        " x",
        "a: b",
        "a #b",
        "- x",
        "1.10",
        "no",
        "null",
        "é\n\n字\n",
        "a\n b \n",
        "\x00\x85\u2028",
        '"\\',
        "[a",
    ]
    values = [
        *texts,
        0,
        -1.5,
        1e22,
        True,
        None,
        [],
        {},
        texts,
        dict.fromkeys(texts, "x\ny"),
        [{"a": [1, {"b": []}]}, [[]]],
    ]
    choose = random.Random(1).choice

    def slots(holder):
        for key, part in holder.items() if isinstance(holder, dict) else enumerate(holder):
            yield holder, key
            yield from slots(part) if isinstance(part, dict | list) else ()

    for text in [FLOW, *(path.read_text() for path in sorted((REPO / "workflows").glob("*.yaml")))]:
        old = read_document(text, FILE).data
        comments = [said for said in re.findall(r"(?<!\S)# [A-Za-z].*", text) if said not in str(old)]
        for _ in range(40):
            holder, key = choose(list(slots(new := decode(encode(old)))))
            is_leaf = not isinstance(holder[key], dict | list)
            how = choose(["set", "add", "remove"])
            if how == "remove":
                del holder[key]
            elif how == "set":
                holder[key] = choose(values)
            elif isinstance(holder, list):
                holder.append(choose(values))
            else:
                holder[choose(texts)] = choose(values)
            written = rewrite(text, old, new)
            assert encode(read_document(written, FILE).data) == encode(new)
            if how == "add" or (how == "set" and is_leaf):
                assert [comment for comment in comments if comment not in written] == []


def test_problems_are_placed_on_their_nodes_and_half_made_nodes_are_still_drawn(config):
    draft = check(
        config,
        edit(
            FLOW,
            put("nodes.each.nodes.share.value", "{{ item.cost }}"),
            remove("nodes.intent.text"),
            put("nodes.claim.temperature", "hot"),
        ),
    )
    assert [(problem.node, problem.setting, problem.code) for problem in draft.problems] == [
        (["intent"], None, "missing_key"),
        (["claim"], "temperature", "bad_setting"),
        (["each", "share"], None, "unknown_field"),
    ]
    assert draft.drawing.edges == check(config, FLOW).drawing.edges
    cyclic = check(config, edit(FLOW, {"op": "connect", "wire": "reply", "node": ["intent"]}))
    assert "cycle" in [problem.code for problem in cyclic.problems]
    assert {("reply", "intent"), ("intent", "claim")} <= {(edge.source, edge.target) for edge in cyclic.drawing.edges}
    unreadable = check(config, "name: [")
    assert (unreadable.drawing, unreadable.problems[0].code) == (None, "yaml")


def test_a_draft_with_any_wrong_value_anywhere_can_still_be_checked_and_looked_into(config):
    wrong = ["", "{{ a", 0, None, [1, {}], {}, {"type": "loop", "nodes": {"a": None}}, "map", "join"]
    choose, places = random.Random(1).choice, list(read_document(FLOW, FILE).lines)[1:]
    for where in places:
        text = edit(FLOW, {"op": "put", "place": where, "value": choose(wrong)})
        draft = check(config, text)
        assert [node.name for node in draft.drawing.nodes] == list(nodes_in(draft.data))
        assert "run.id" in [value.expression for value in scope.values_at(config, FILE, text, ("outputs",))]


def test_every_kind_is_described_and_can_be_added_to_an_empty_flow(config):
    assert [kind.type for kind in all_kinds() if kind.about and kind.settings["properties"]] == list(KINDS)
    text = edit("name: main\n", *({"op": "add", "type": kind} for kind in KINDS))
    drawn = {node.name: node for node in check(config, text).drawing.nodes}
    assert [node.type for node in drawn.values()] == list(KINDS)
    assert drawn["classify"].exits == ["first", "second", "otherwise"]
    assert drawn["map"].body.nodes == []
    for name in drawn:
        assert "inputs" in [value.expression for value in scope.values_at(config, FILE, text, ("nodes", name, "if"))]


def test_only_values_in_scope_are_offered_and_each_passes_the_checker(config):
    def offered(where, text=FLOW):
        return {value.expression: value.type for value in scope.values_at(config, FILE, text, tuple(place(where)))}

    inner = offered("nodes.each.nodes.share.value")
    assert inner.items() >= {"item.price": "number", "claim.amount": "number", "inputs.message": "string"}.items()
    # Itself, the map that holds it, and a node on the other path.
    assert not inner.keys() & {"share", "each", "explain"}
    for expression in inner:
        assert check(config, edit(FLOW, put("nodes.each.nodes.share.value", f"{{{{ {expression} }}}}"))).problems == []
    assert not offered("nodes.claim.prompt").keys() & {"each", "reply", "item"}
    assert "item" not in offered("nodes.each.over")
    assert offered("nodes.each.result")["share"] == "number"
    assert offered("outputs.said")["each"] == "[number]"
    rescue = edit(FLOW, {"op": "add", "type": "llm", "after": "claim.error"})
    assert offered("nodes.llm.prompt", rescue)["errors.claim.message"] == "string"


def test_the_manuals_example_gives_the_text_that_it_shows(config):
    asked, shown = re.findall(r"```\w+\n(.*?)```", (REPO / "docs/canvas.md").read_text(), re.DOTALL)
    body = decode(asked.encode())
    assert edit(body["text"], *body["edits"]) == shown
    assert check(config, shown).problems == []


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
