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

    def body_outputs(self) -> dict[str, Any]:
        given = "result" in self.model_fields_set
        return {"result": self.result if given else "{{ " + list(self.nodes)[-1] + " }}"}
