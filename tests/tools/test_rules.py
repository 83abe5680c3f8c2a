import pytest

from perdure.tools import rules


@pytest.mark.parametrize(
    ("rule", "text", "matches"),
    [
        ("refund", "A REFUND, please", True),
        ("cat", "concatenate cats", False),
        ("money back", "my money\n  back", True),
        ("c++", "I write C++17", True),
        ("a.b", "axb", False),
        ("straße", "STRASSE", True),
        ("café", "cafe\u0301", True),
        ("don't", "I don’t", True),
        ("кот", "который", False),
        ("कम", "कमी", False),
        ("退款", "我要退款了", True),
        ("refund", "我要refund啊", True),
        ("キャンセル", "注文をキャンセルしたい", True),
        ("คืนเงิน", "ขอคืนเงินครับ", True),
        (r"/#\d{4}\b/", "order #1234", True),
        ("/ABC/", "abc", False),
        ("/(?i)ABC/", "abc", True),
        ("/", "a / b", True),
    ],
)
async def test_a_rule_matches_as_its_script_needs(toolbox, rule, text, matches):
    assert await toolbox().call("match", text=text, rules={"label": [rule]}) == ["label"] * matches


async def test_labels_come_in_the_order_of_the_rules(toolbox):
    written = {"z": ["no", "two"], "m": ["three"], "a": ["one"]}
    assert await toolbox().call("match", text="one two", rules=written) == ["z", "a"]


@pytest.mark.parametrize("rule", ["/(/", " "])
async def test_a_broken_rule_is_refused(toolbox, rule):
    assert (await toolbox().refusal("match", text="", rules={"a": [rule]})).message == rules.rule_problem(rule)


async def test_a_runaway_pattern_is_stopped(toolbox, monkeypatch):
    monkeypatch.setattr(rules, "MAX_SECONDS", 0.1)
    error = await toolbox().failure("match", text="a" * 100 + "!", rules={"a": ["/^(a|aa)+$/"]})
    assert "/^(a|aa)+$/" in error.message
