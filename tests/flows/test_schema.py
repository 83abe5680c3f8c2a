import json
from pathlib import Path

from jsonschema_rs import validator_for

from perdure.flows.document import read_document
from perdure.flows.schema import flow_schema

ROOT = Path(__file__).parents[2]
SHIPPED = [path for path in ROOT.glob("workflows/**/*.yaml") if path.parent.suffix != ".cases"]


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs/flow.schema.json").read_text())
    assert published == flow_schema(), "Run: python -m perdure.flows.schema > docs/flow.schema.json"


def test_the_schema_accepts_sound_flows_and_not_misspelt_ones(refund):
    check = validator_for(flow_schema())
    for text in (refund, *(path.read_text("utf-8") for path in SHIPPED)):
        check.validate(read_document(text, "f").data)
    for right, wrong in (("prompt:", "promt:"), ("type: join", "type: jion"), ("3d", "3")):
        assert not check.is_valid(read_document(refund.replace(right, wrong), "f").data)
