"""From a description in words to a flow that has passed the checker."""

import asyncio
import re
from contextlib import suppress

from perdure.config import Config
from perdure.core.node import Node
from perdure.errors import InvalidError
from perdure.flows.document import read_document
from perdure.releases.outside import Outside
from perdure.secrets import Redactor
from perdure.server.editing.checking import problems_of
from perdure.server.editing.library import Library, Parameter, library_of
from perdure.server.editing.splicing import rewrite

REPAIRS = 3
MAX_TOKENS = 4000
_FENCED = re.compile(r"^```\w*\r?\n(.*?)^```", re.DOTALL | re.MULTILINE)
_GUIDE = """\
You write flows for Perdure. Answer with one whole flow, as YAML in a fenced block, and nothing else. An example:

```yaml
name: replies
description: Answer a question, or pass a complaint on once a person agrees.
inputs:
  message: string
nodes:
  intent:
    type: classify
    text: "{{ inputs.message }}"
    labels:
      question: Asks about the product
      complaint: Is unhappy
    ends: [otherwise]
  answer:
    type: llm
    after: intent.question
    prompt: "Answer briefly: {{ inputs.message }}"
  facts:
    type: llm
    after: intent.complaint
    prompt: "What went wrong? {{ inputs.message }}"
    output: {cause: string, urgent: boolean}
  review:
    type: approval
    title: "Pass this on? {{ facts.cause }}"
    data: {cause: "{{ facts.cause }}"}
  passed:
    type: value
    after: review.approved
    value: "Passed on: {{ review.data.cause }}"
  reply:
    type: join
    of: [answer, passed]
outputs:
  reply: "{{ reply }}"
```

- Expressions are Jinja, in quotes. A node's name stands for its result. A string that is one {{ }} keeps its type.
- A node runs after the nodes that it reads, and those in `after` (`node` or `node.exit`). `if` skips it unless true.
- Each case of a branch, each label of a classify, and their `otherwise`, must be in some `after` or in `ends`.
- A node that needs a skipped node is skipped. Merge alternatives with a join.
- Types are string, number, integer, boolean, any, [T] and {field: T}.
- No cycles. A map's `nodes` read `item` and `index`; a loop's read `round` and `previous`. `result` is what they give.
- Name only the tools, flows and secrets listed below. A tool that needs an approval must come after `NODE.approved`.
"""


def _listed(parameters: list[Parameter]) -> str:
    return ", ".join(f"{one.name}{'?' * (not one.required)}: {one.type}" for one in parameters)


def _instructions(library: Library) -> str:
    common = {field.alias or name for name, field in Node.model_fields.items()}
    lines = [_GUIDE, "Kinds of node, with their settings (* is required):"]
    for kind in library.kinds:
        own = (key + "*" * (key in kind.settings.get("required", ())) for key in kind.settings["properties"])
        lines.append(f"- {kind.type}: {kind.about} {', '.join(key for key in own if key not in common)}")
    lines.append("\nTools:")
    for tool in library.tools:
        about = " ".join(tool.description.split())[:200] + " Needs an approval." * tool.approval
        lines.append(f"- {tool.name}({_listed(tool.parameters)}) -> {tool.returns}. {about}")
    lines += ["\nFlows:", *(f"- {flow.name}({_listed(flow.parameters)})" for flow in library.flows)]
    return "\n".join([*lines, f"\nSecrets: {', '.join(library.secrets) or 'none'}"])


async def write_flow(config: Config, file: str, text: str, words: str, model: str | None, redactor: Redactor) -> str:
    """The draft as it should be. The model is shown the checker's problems until none is left, a few times at most."""
    system = _instructions(await asyncio.to_thread(library_of, config))
    asked = f"The flow so far:\n\n```yaml\n{text}\n```\n\nKeep its name. What it should do:\n\n{words}"
    messages = [{"role": "system", "content": system}, {"role": "user", "content": asked}]
    async with Outside(config, live=True) as outside:
        for _ in range(1 + REPAIRS):
            answer = await outside.ask({"messages": messages, "model": model, "max_tokens": MAX_TOKENS})
            written = fenced[1] if (fenced := _FENCED.search(answer)) else answer
            if not (problems := await asyncio.to_thread(problems_of, config, file, written)):
                return await asyncio.to_thread(_merged, config, file, text, written)
            told = redactor.text("\n".join(map(str, problems[:20])))
            fix = f"The checker found these problems. Give the whole flow again, without them.\n\n{told}"
            messages[2:] = [{"role": "assistant", "content": answer}, {"role": "user", "content": fix}]
    cause = f"After {1 + REPAIRS} tries, the model's flow still did not pass the checker, so nothing was changed."
    raise InvalidError("no_draft", f"{cause} Say more, or choose a larger model.\n\n{told}")


def _merged(config: Config, file: str, text: str, written: str) -> str:
    """A model drops comments, so its changes are made to the text that was there."""
    with suppress(InvalidError):
        if isinstance(old := read_document(text, file).data, dict):
            merged = rewrite(text, old, read_document(written, file).data)
            return written if problems_of(config, file, merged) else merged
    return written
