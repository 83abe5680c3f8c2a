import json
import textwrap
from dataclasses import asdict

import pytest

from perdure.config import Config, ToolsConfig
from perdure.tools.registry import find_tool
from tests.kit.simulation import Simulation, echo, program_of


class Simulated(Simulation):
    """Its model gives each of `turns` in order: an answer, or a list of (tool, arguments). The state is serialised
    between every two moves."""

    def __init__(self, text, turns, config, tool=echo, **options):
        self._turns, self._config, self._tool = turns, config, tool
        super().__init__(program_of(text, config), answer=self._answer, **{"rollovers": 1.0, "seed": 1, **options})
        self.settle()

    def _answer(self, call, request):
        if call.kind == "signatures":
            return [asdict(find_tool(name, self._config).signature) for name in request]
        if call.kind != "model":
            return self._tool(call, request)
        if "tools" not in request:
            return f"summary by {call.id}"
        number = int(call.id.rpartition(":")[2])
        said = self._turns(number, request) if callable(self._turns) else self._turns[number - 1]
        if request.get("tool_choice") == "none":
            said = "what I have"
        if not isinstance(said, list):
            return {"message": {"role": "assistant", "content": said}, "value": said}
        functions = [{"name": n.replace("kit.", "tests.kit.tools."), "arguments": json.dumps(args)} for n, args in said]
        calls = [{"id": f"c{number}-{at}", "function": function} for at, function in enumerate(functions)]
        return {"message": {"role": "assistant", "content": f"turn {number}", "tool_calls": calls}}

    @property
    def asked(self):
        return [request for call, request in self.calls if call.kind == "model" and "tools" in request]

    @property
    def ran(self):
        tools = (request for call, request in self.calls if call.kind == "tool")
        return [(request["tool"].rpartition(".")[2], request["args"]) for request in tools]

    @property
    def told(self):
        """The tools' answers, as the model last saw them."""
        return [message["content"] for message in self.asked[-1]["messages"] if message["role"] == "tool"]


@pytest.fixture
def simulate(tmp_path):
    """Runs a flow with no servers. `flows` are files beside it."""

    def run(text, turns, flows=(), **options):
        for name, written in dict(flows).items():
            written = textwrap.dedent(written).replace("kit.", "tests.kit.tools.")
            (tmp_path / f"{name}.yaml").write_text(f"name: {name}\n{written}")
        return Simulated(text, turns, Config(root=tmp_path, tools=ToolsConfig(packages=["tests"])), **options)

    return run


@pytest.fixture
def agent(simulate):
    """Runs one agent, named `a`, with these settings."""

    def run(settings, turns, **options):
        text = f"""
            nodes:
              a: {{type: agent, prompt: Go., {settings}}}
              early: {{type: value, after: a.exhausted, value: "{{{{ a }}}}"}}
            outputs: {{answer: "{{{{ a }}}}", early: "{{{{ early }}}}"}}
        """
        return simulate(text, turns, **options)

    return run
