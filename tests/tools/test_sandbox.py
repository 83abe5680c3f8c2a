import asyncio

import pytest

from perdure.tools import sandbox
from perdure.tools.code_syntax import syntax_problem, undefined_names


async def test_arguments_are_variables_and_the_last_expression_is_the_result(toolbox, capfd):
    box, args = toolbox(), {"prices": [2, 3]}
    code = "import math\nprint('noise')\nprices.append(4)\n{'product': math.prod(prices), 'pair': (1, 2)}"
    assert await box.call("code", code=code, args=args) == {"product": 24, "pair": [1, 2]}
    assert args == {"prices": [2, 3]}
    assert capfd.readouterr().out == ""
    assert "NameError" in (await box.failure("code", code="prices")).message


async def test_views_and_iterators_become_lists_whatever_the_code_has_named(toolbox):
    code = "é = 'ü'; list = 1; type.keys(), {'all': (range(2), map(str, [1]), type.items(), iter([1]))}  # é"
    made = await toolbox().call("code", code=code, args={"type": {"a": 1}})
    assert made == [["a"], {"all": [[0, 1], ["1"], [["a", 1]], [1]]}]


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("def f():\n    return 1 / 0\nf()", "line 2: ZeroDivisionError"),
        ("open(path).read()", "PermissionError"),
        ("import os\nos.environ", "line 2"),
        ("import socket\n1", "ModuleNotFoundError"),
        ("'a' * 10**10", "MemoryError"),
        ("while True: pass\n1", "time limit"),
        ("import time\ntime.sleep(60)", "sleep limit"),
        ("def f(): return f()\nf()", "RecursionError"),
        ("a = [1]\nfor _ in range(60): a = [a, a]\na", "64 MiB"),
        ("['a' * 10**6] * 10**5", "64 MiB"),
        ("a = []\nfor _ in range(500): a = [a]\na", "nested"),
        ("float('nan')", "NaN"),
        ("10 ** 5000", "JSON"),
        ("len", "JSON"),
        ("import re\n{'found': re.search('a', 'a')}", "line 2: TypeError: its result holds a Match"),
    ],
)
async def test_code_that_breaks_a_limit_fails_for_good_and_harms_no_other(toolbox, tmp_path, monkeypatch, code, said):
    monkeypatch.setitem(sandbox.LIMITS, "max_feed_duration_secs", 1)
    (tmp_path / "private").write_text("private")
    box = toolbox()
    error = await box.failure("code", code=code, args={"path": str(tmp_path / "private")})
    assert said in error.message
    assert (error.retry, error.unknown) == (False, False)
    assert await box.call("code", code="1 + 1") == 2


async def test_a_busy_snippet_blocks_nothing_and_can_be_cancelled(toolbox):
    box = toolbox()
    busy = asyncio.create_task(box.call("code", code="while True: pass\n1"))
    assert await asyncio.gather(*(box.call("code", code="n", args={"n": n}) for n in range(50))) == list(range(50))
    assert busy.cancel()
    with pytest.raises(asyncio.CancelledError):
        await busy


async def test_the_output_type_and_the_names_of_arguments_are_checked(toolbox):
    box = toolbox()
    assert (await box.failure("code", code="'x'", output={"type": "integer"})).code == "bad_result"
    assert "'my-name'" in (await box.refusal("code", code="1", args={"my-name": 1})).message
    assert "Line 2" in (await box.refusal("code", code="x = 1\nx +")).message


@pytest.mark.parametrize(
    ("code", "line", "said"),
    [
        ("x = 1\ny = 2", 2, "must end in an expression"),
        ("", 1, "must end in an expression"),
        ("x = 1\nreturn x", 2, "outside function"),
        ("x\0", 1, "null"),
        ("-" * 50_000 + "1", 1, "nested"),
        ("1" * 200_000, 1, "longer"),
    ],
    ids=range(6),
)
def test_syntax_problems_carry_their_line(code, line, said):
    found_line, cause = syntax_problem(code)
    assert found_line == line
    assert said in cause


@pytest.mark.parametrize(
    "code",
    [
        "def top(a): return a\ntop(1)",
        "from math import *\nfloor(1.5)",
        "x: Money = 1\ndef f(a: Money) -> List[int]: return a\nf(x)",
        "def f(): return late\nlate = 1\nf()",
        "[(last := n) for n in (0, 1)]\nlast",
    ],
)
async def test_code_that_runs_has_no_undefined_names(toolbox, code):
    assert undefined_names(code, ()) == {}
    assert await toolbox().call("code", code=code) == 1
