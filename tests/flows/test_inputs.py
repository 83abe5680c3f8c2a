from datetime import date

import pytest

from perdure.core.flow import Flow
from perdure.errors import InvalidError
from perdure.flows.inputs import check_inputs, parse_assignments, read_input_file
from perdure.nodes import Value

FLOW = Flow(
    name="f",
    inputs={
        "type": "string",
        "n": {"type": "integer", "default": 3},
        "price?": "number",
        "on": "boolean?",
        "tags": "[string]?",
        "user?": {"zip": "string", "age": "integer?"},
        "blob": "any?",
    },
    nodes={"a": Value(value=1)},
)


def test_inputs_become_plain_and_get_their_defaults():
    checked = check_inputs(FLOW, {"type": date(2024, 1, 2), "tags": ("a",)})
    assert checked == {"type": "2024-01-02", "tags": ["a"], "n": 3, **dict.fromkeys(["price", "on", "user", "blob"])}


def test_every_wrong_input_is_named():
    with pytest.raises(InvalidError) as caught:
        check_inputs(FLOW, {"n": True, "prize": 1})
    for words in ("'type' is missing", "'n' should be integer", "Did you mean 'price'?"):
        assert words in caught.value.message
    with pytest.raises(InvalidError, match=r"'price': .*NaN"):
        check_inputs(FLOW, {"type": "a", "price": float("nan")})


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        (["type=007", "n=007", "price=-1.50", "on=No"], {"type": "007", "n": 7, "price": -1.5, "on": False}),
        (["type= a=b ", "price=", 'tags=["a"]'], {"type": " a=b ", "price": None, "tags": ["a"]}),
        (["user.zip=01234", "user.age=3"], {"user": {"zip": "01234", "age": 3}}),
        (
            ["blob.a=3", "blob.b=007", "blob.c=1.10", "blob.d=[1]"],
            {"blob": {"a": 3, "b": "007", "c": "1.10", "d": [1]}},
        ),
        (["blob=NaN"], {"blob": "NaN"}),
    ],
)
def test_an_assignment_follows_the_declared_type(pairs, expected):
    assert parse_assignments(pairs, FLOW.input_schema) == expected


@pytest.mark.parametrize(
    ("pairs", "words"),
    [
        (["price=1,234"], "no separators"),
        (["price=1e999"], "is not number"),
        (["on=maybe"], "true or false"),
        (["tags=a,b"], "as JSON"),
        (["n=1", "n=2"], "twice"),
        (["user.zip=1", "user={}"], "twice"),
        (["user.zp=1"], "Did you mean 'zip'?"),
        (["n.x=1"], "has no fields"),
        (["type"], "name=value"),
    ],
)
def test_an_unclear_assignment_is_refused(pairs, words):
    with pytest.raises(InvalidError) as caught:
        parse_assignments(pairs, FLOW.input_schema)
    assert words in caught.value.message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_input_file_is_read_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "in.json").write_text('{"a":\r\n "é"}', encoding)
    assert read_input_file(tmp_path / "in.json") == {"a": "é"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"b": {"a": "NaN {"}, "a": 1,\n "a": 2}', ":2:2: not valid JSON. The key 'a' is given twice"),
        ('{"a": NaN}', ":1:7: not valid JSON. NaN"),
        ('{"a": 1e999}', "infinity"),
        ('{"a": 1,}', ":1:8: not valid JSON. Illegal trailing comma"),
        ("[1]", "one JSON object"),
        ("", "empty"),
        ('{"a":' * 150 + "1" + "}" * 150, "nested more than 100"),
        ("[" * 10**6, "nested more than 100"),
    ],
    ids=lambda value: value[:20],
)
def test_a_doubtful_input_file_is_refused(tmp_path, text, words):
    (tmp_path / "in.json").write_text(text)
    with pytest.raises(InvalidError) as caught:
        read_input_file(tmp_path / "in.json")
    assert words in caught.value.message


def test_an_oversized_input_file_is_refused(tmp_path):
    with (tmp_path / "in.json").open("wb") as file:
        file.truncate(2**30)
    with pytest.raises(InvalidError, match="64 MiB"):
        read_input_file(tmp_path / "in.json")
