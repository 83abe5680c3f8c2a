import json
import re
from pathlib import Path

import pytest

from perdure.core.expressions import render
from perdure.core.expressions.library import FILTERS, FUNCTIONS, METHODS, TESTS
from perdure.core.node import KINDS, Node
from perdure.errors import FlowError
from perdure.flows import parse_flow
from perdure.nodes.prompting import Prompting

DOCS = Path(__file__).parents[2] / "docs"


def block(page, language):
    return re.search(f"```{language}\n(.*?)\n```", page, re.DOTALL)[1]


def test_the_expression_examples_give_what_the_page_says():
    page = (DOCS / "expressions.md").read_text("utf-8")
    examples = re.findall(r"\| `([^`]*\{\{[^`]*)` \| `([^`]*)` \|", page)
    assert len(examples) > 5
    for template, result in examples:
        assert render(template.replace("\\|", "|"), json.loads(block(page, "json"))) == json.loads(result)


def test_the_page_lists_every_filter_and_only_what_exists():
    table = (DOCS / "expressions.md").read_text("utf-8").partition("## What can be called")[2].partition("Unlike")[0]
    assert {*FILTERS, *METHODS} <= set(re.findall(r"`(\w+)`", table)) <= {*FILTERS, *METHODS, *TESTS, *FUNCTIONS}


def test_the_flows_page_lists_every_setting_of_its_kinds():
    table = (DOCS / "flows.md").read_text("utf-8").partition("## Node kinds")[2].partition("###")[0]
    for kind, row in re.findall(r"^\| \[?`(\w+)`\S* \| (`.*)", table, re.MULTILINE):
        own = {field.alias or name for name, field in KINDS[kind].model_fields.items() if name not in Node.model_fields}
        shared = Prompting.model_fields.keys() if "model settings" in row else set()
        assert own - shared <= set(re.findall(r"`(\w+)`", row)), kind


def test_the_checker_example_prints_what_the_page_says(project):
    page = (DOCS / "checker.md").read_text("utf-8")
    with pytest.raises(FlowError) as caught:
        parse_flow(block(page, "yaml"), "triage.yaml", project.config)
    assert caught.value.message == block(page, "text")
