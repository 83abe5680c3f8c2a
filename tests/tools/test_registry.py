import subprocess
import sys

import pytest

from perdure.config import Config
from perdure.errors import PerdureError
from perdure.tools.decorator import idempotency_key, tool
from perdure.tools.registry import find_tool

PAY = "@tool\ndef pay() -> int:\n    return 1\n"
SCRIPT = "raise SystemExit('it ran')\n"


def refusal(name, root, **settings):
    with pytest.raises(PerdureError) as raised:
        find_tool(name, Config(root=root, **settings))
    assert raised.value.code == "unknown_tool"
    return raised.value.message


def test_a_tool_stays_the_function_that_it_was():
    def double(n):
        return 2 * n

    assert tool(double) is double
    assert tool(effect="read")(double)(2) == 4
    with pytest.raises(PerdureError, match="inside a tool"):
        idempotency_key()


@pytest.mark.parametrize("misuse", [lambda: tool("read"), lambda: tool(effect="reads"), lambda: tool(idempotent="no")])
def test_a_misused_decorator_says_so(misuse):
    with pytest.raises(PerdureError, match="@tool"):
        misuse()


def test_the_signature_comes_from_the_annotations(write_module, tmp_path):
    write_module(
        "shop/billing.py",
        '''
        from typing import Annotated
        from pydantic import BaseModel, Field
        class Receipt(BaseModel):
            id: str
        class Tree(BaseModel):
            children: list["Tree"]
        @tool(idempotent=True, approval=True)
        def refund(order: Annotated[str, Field(description="Its number")], json: int = 1) -> list[Receipt]:
            """Pay back."""
        @tool
        def plant(tree: Tree): ...
        ''',
    )
    refund = find_tool("shop.billing.refund", Config(root=tmp_path)).signature
    assert (refund.description, refund.effect, refund.idempotent, refund.approval) == ("Pay back.", "write", True, True)
    assert refund.parameters == {
        "type": "object",
        "properties": {
            "order": {"type": "string", "description": "Its number"},
            "json": {"type": "integer", "default": 1},
        },
        "required": ["order"],
        "additionalProperties": False,
    }
    assert refund.returns["items"]["properties"] == {"id": {"type": "string"}}
    plant = find_tool("shop.billing.plant", Config(root=tmp_path)).signature
    assert (plant.repeatable, plant.returns) == (False, {})
    assert plant.parameters["properties"]["tree"]["properties"]["children"]["items"] == {"$ref": "#/$defs/Tree"}
    assert "Tree" in plant.parameters["$defs"]


def test_annotations_may_use_aliases_and_names_that_come_later(write_module, tmp_path):
    write_module(
        "shop.py",
        """
        from typing import Annotated
        from pydantic import BaseModel, Field
        type Order = Annotated[str, Field(min_length=1, description="Its number")]
        @tool
        def refund(order: Order) -> Receipt: ...
        class Receipt(BaseModel):
            id: str
        """,
    )
    refund = find_tool("shop.refund", Config(root=tmp_path)).signature
    assert refund.parameters["properties"] == {"order": {"type": "string", "minLength": 1, "description": "Its number"}}
    assert refund.returns["properties"] == {"id": {"type": "string"}}


@pytest.mark.parametrize(
    "definition", ["(x: socket.socket): ...", "(x: Missing): ...", "(x: 'Missing'): ...", "(): yield 1"]
)
def test_types_that_are_not_json_are_named(write_module, tmp_path, definition):
    write_module("shop.py", f"import socket\n@tool\ndef odd{definition}")
    with pytest.raises(PerdureError, match=r"shop\.odd"):
        _ = find_tool("shop.odd", Config(root=tmp_path)).signature


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("shop.billing.pai", "Did you mean 'shop.billing.pay'?"),
        ("shop.biling.pay", "Did you mean 'billing'?"),
        ("shp.billing.pay", "Did you mean 'shop'?"),
        ("shop.billing.plain", "marked @tool"),
        ("perdure.files.reed", "Did you mean 'perdure.files.read'?"),
        ("os.system", "marked @tool"),
        ("pay", "module.function"),
        ("../shop.pay", "module.function"),
    ],
)
def test_a_wrong_name_gets_a_suggestion(write_module, tmp_path, name, said):
    write_module("shop/billing.py", PAY + "def plain(): ...")
    assert said in refusal(name, tmp_path)


@pytest.mark.parametrize(
    ("line", "cause"), [("import absent_one", "absent_one"), ("def (", "SyntaxError"), (SCRIPT, "SystemExit")]
)
def test_a_module_that_fails_to_import_is_reported_with_its_line(write_module, tmp_path, line, cause):
    file = write_module("shop.py", PAY + line)
    message = refusal("shop.pay", tmp_path)
    assert f"{file}:5" in message
    assert cause in message


def test_naming_runs_no_script_and_nothing_from_a_virtualenv(write_module, tmp_path):
    write_module("launch.py", SCRIPT, header="import perdure\n")
    write_module("sandbox_env/shop.py", PAY + SCRIPT)
    (tmp_path / "sandbox_env/pyvenv.cfg").touch()
    for name in ("launch.main", "sandbox_env.shop.pay", "this.s"):
        assert "it ran" not in refusal(name, tmp_path)
    assert "this" not in sys.modules


def test_an_installed_package_must_be_listed(write_module, tmp_path):
    write_module("site/vendor/pay.py", PAY)
    sys.path.append(str(tmp_path / "site"))
    assert "[tools] packages" in refusal("vendor.pay.pay", tmp_path / "project")
    config = Config(root=tmp_path / "project", tools={"packages": ["vendor"]})
    assert find_tool("vendor.pay.pay", config).function() == 1


def test_two_projects_in_one_process_each_get_their_own_tools(write_module, tmp_path):
    for project in ("one", "two"):
        write_module(f"{project}/shop/billing.py", f"@tool\ndef pay(): return {project!r}")
    write_module("one/shop/__init__.py", "")
    for project in ("two", "one", "two"):
        assert find_tool("shop.billing.pay", Config(root=tmp_path / project)).function() == project


def test_a_project_file_never_replaces_an_installed_module(write_module, tmp_path):
    write_module("email.py", PAY)
    write_module("rich/shop.py", PAY)
    assert "Rename" in refusal("email.pay", tmp_path)
    assert "Rename" in refusal("rich.shop.pay", tmp_path)


def test_a_running_script_is_not_run_again_and_the_registry_is_light(write_module, tmp_path):
    finding = """
import sys
from perdure.config import Config
from perdure.tools.registry import find_tool
print([find_tool(name, Config()).function is pay for name in ("app.pay", "__main__.pay")])
print({"aiohttp", "mcp", "pydantic_monty", "regex"} & set(sys.modules))
"""
    script = write_module("app.py", PAY + finding)
    assert subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True) == "[True, True]\nset()\n"
