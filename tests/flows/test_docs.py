import json
import re
from pathlib import Path

import pytest

from perdure.core.expressions import render
from perdure.core.expressions.library import FILTERS, FUNCTIONS, METHODS, TESTS
from perdure.errors import FlowError
from perdure.flows import parse_flow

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


def test_the_checker_example_prints_what_the_page_says(project):
    page = (DOCS / "checker.md").read_text("utf-8")
    with pytest.raises(FlowError) as caught:
        parse_flow(block(page, "yaml"), "triage.yaml", project.config)
    assert caught.value.message == block(page, "text")
