"""What `loop` and `map` share: a body, and the result that each pass gives."""

from collections.abc import Mapping
from typing import Any

from perdure.core.node import Node, Nodes


class Repeating(Node):
    nodes: Nodes
    result: Any = None
    """Left out, it is the result of the body's last node."""

    def body(self) -> Mapping[str, Node]:
        return self.nodes

    def action(self) -> tuple[str, Any] | None:
        inner = [action[0] for node in self.nodes.values() if (action := node.action())]
        return (
            (f"{self.type} of {', '.join(dict.fromkeys(inner))}", self.model_dump(include={"over", "max"}))
            if inner
            else None
        )

    def body_outputs(self) -> dict[str, Any]:
        given = "result" in self.model_fields_set
        return {"result": self.result if given else "{{ " + list(self.nodes)[-1] + " }}"}
