import re
from pathlib import Path

from perdure.config import load_config

PAGE = (Path(__file__).parents[2] / "docs/tools.md").read_text()
EXAMPLES = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE, re.S))


async def test_the_example_tool_runs(toolbox, write_module):
    write_module("manual/billing.py", EXAMPLES["python"], header="")
    box, name = toolbox(), "manual.billing.refund"
    assert await box.call("tool", "k", tool=name, args={"order": "A1", "amount": 5}) == {"id": "k", "amount": 5}
    assert "no order B1" in (await box.failure("tool", tool=name, args={"order": "B1", "amount": 5})).message


def test_the_example_settings_load(tmp_path):
    (tmp_path / "perdure.toml").write_text(EXAMPLES["toml"])
    assert load_config(tmp_path).mcp["shop"].timeout == 120


async def test_the_listed_modules_can_be_imported_by_code(toolbox):
    modules = re.findall(r"`(\w+)`", re.search(r"It can import (.*?), but", PAGE, re.S)[1])
    assert await toolbox().call("code", code="".join(f"import {name}\n" for name in modules) + "1") == 1
