"""Edits from the canvas, on text alone."""

import random
import re
from difflib import ndiff

import pytest

from perdure.config import Config
from perdure.core.node import KINDS
from perdure.core.plain import decode, encode
from perdure.errors import InvalidError
from perdure.flows.document import read_document
from perdure.secrets import Redactor
from perdure.server.editing import checking, scope
from perdure.server.editing.kinds import all_kinds
from perdure.server.editing.sketch import nodes_in
from perdure.server.editing.splicing import rewrite
from tests.kit.project import REPO
from tests.server.drafts import FILE, FLOW, edit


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


@pytest.mark.parametrize("fallback", ["refund", {"label": "refund", "confidence": 0.5}])
def test_a_fallback_follows_the_rename_of_its_label(config, fallback):
    text = edit(FLOW, put("nodes.intent.fallback", fallback), rename("nodes.intent.labels.refund", "money"))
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
