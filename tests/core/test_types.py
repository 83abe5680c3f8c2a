import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from perdure.core.types import Mismatch, TypeSpec, conform, describe, fields_schema, shape_of, to_schema

TREE = {
    "$ref": "#/$defs/tree",
    "$defs": {"tree": {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}},
}


@pytest.mark.parametrize(
    ("written", "described"),
    [
        ("[string]?", "[string]?"),
        ({"b": ["integer?"], "a?": {"c": "any"}}, "{b: [integer?], a: {c: any}?}"),
        ({"type": "string", "enum": ["a", "b"]}, '"a" | "b"'),
        ({"type": "string", "amount": "number"}, "{type: string, amount: number}"),
        ({"type": "string", "items": ["string"]}, "{type: string, items: [string]}"),
    ],
)
def test_a_type_reads_back_in_the_type_language(written, described):
    assert describe(to_schema(written)) == described


def test_a_mapping_of_fields_may_have_one_called_type():
    assert describe(fields_schema({"type": "string"})) == "{type: string}"


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ({"a": {"b": "strng"}}, "in field 'a.b', 'strng' is not a type. Did you mean 'string'?"),
        ("int", "Did you mean 'integer'?"),
        (["a", "b"], "enum"),
        ({"type": "integer", "defualt": 3}, "Did you mean 'default'?"),
        ({"type": "integer", "default": "x"}, "default does not fit"),
        ({"type": "integer", "minimum": "x"}, "JSON Schema is wrong"),
        ({"$ref": "other.json"}, "JSON Schema is wrong"),
        ("[" * 5000 + "string" + "]" * 5000, "nested more than"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_type_is_refused_with_its_place_and_a_fix(written, words):
    with pytest.raises(ValueError) as caught:
        to_schema(written)
    assert words in str(caught.value)


def test_a_reference_to_a_file_is_not_followed(tmp_path):
    (tmp_path / "other.json").write_text('{"type": "string"}')
    with pytest.raises(ValueError, match="JSON Schema is wrong"):
        to_schema({"$ref": (tmp_path / "other.json").as_uri()})


def test_a_type_spec_is_checked_and_kept_as_written():
    assert TypeAdapter(TypeSpec).validate_python({"a": "string?"}) == {"a": "string?"}
    with pytest.raises(ValidationError, match="not a type"):
        TypeAdapter(TypeSpec).validate_python("nope")


def test_conform_fills_what_is_absent_and_its_result_conforms_again():
    loose = {"type": "object", "properties": {"x": {"type": "string"}}}
    schema = to_schema({"rows": [{"n": {"type": "integer", "default": 3}, "note": "any?"}], "loose": loose})
    value = {"rows": [{}, {"n": 2.0}], "loose": {}}
    filled = conform(value, schema)
    assert json.dumps(filled["rows"]) == '[{"n": 3, "note": null}, {"n": 2, "note": null}]'
    assert filled["loose"] == {"x": None}
    assert conform(filled, schema) == filled
    assert value == {"rows": [{}, {"n": 2.0}], "loose": {}}


def test_null_can_be_refused_in_a_field_that_may_be_left_out():
    with pytest.raises(Mismatch, match="'amount' should be number, not null"):
        conform(
            {"amount": None}, {"type": "object", "properties": {"amount": {"type": "number"}}}, null_is_absent=False
        )


@pytest.mark.parametrize(
    ("form", "good", "bad"),
    [("date", "2020-02-29", "2020-02-30"), ("date-time", "2020-01-01T10:00:00", "soon"), ("time", "10:00", "25:00")],
)
def test_dates_and_times_must_exist(form, good, bad):
    assert conform(good, {"type": "string", "format": form}) == good
    with pytest.raises(Mismatch, match=form):
        conform(bad, {"type": "string", "format": form})
    assert conform("PT1.5S", {"type": "string", "format": "duration"}) == "PT1.5S"


def test_a_nested_schema_keeps_its_references():
    schema = to_schema({"trees": [TREE]})
    assert conform({"trees": [{"kids": [{}]}]}, schema) == {"trees": [{"kids": [{"kids": None}]}]}
    with pytest.raises(Mismatch, match=r"trees\[0\].kids\[0\]"):
        conform({"trees": [{"kids": [1]}]}, schema)


def test_a_mismatch_names_each_place_and_stays_short():
    schema = to_schema({"amount": "number", "rows": ["integer"], "name": {"type": "string", "maxLength": 3}})
    with pytest.raises(Mismatch) as caught:
        conform({"amout": 1, "rows": ["x" * 10**6], "name": "y" * 10**6}, schema)
    for words in ("'amount' is missing", "Did you mean 'amount'?", "'rows[0]' should be integer", "'name' is longer"):
        assert words in caught.value.message
    assert len(caught.value.message) < 400


def test_an_edit_must_keep_the_shape():
    shape = shape_of({"amount": 3, "note": None, "tags": ["a"]})
    assert conform({"amount": 2.5, "note": "x", "tags": []}, shape)["amount"] == 2.5
    for edit in ({"amount": "3", "note": 1, "tags": []}, {"amount": 3, "note": 1, "tags": [1]}, {"amount": 3}):
        with pytest.raises(Mismatch):
            conform(edit, shape)


def test_a_shape_is_small_whatever_the_value():
    wide = {f"key {a}": {f"{'長' * 20}{b}": [{"x": 1}] for b in range(9)} for a in range(40)}
    assert len(json.dumps(shape_of(wide))) < 6000


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    )
)
def test_a_value_fits_its_own_shape(value):
    assert conform(value, shape_of(value)) == value
