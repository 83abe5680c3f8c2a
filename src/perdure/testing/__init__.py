"""What you need to test your own flows."""

from typing import TYPE_CHECKING, Any

from perdure.testing.model_replies import Fail, Raw, Say

if TYPE_CHECKING:
    from perdure.testing.model_server import ScriptedModel

__all__ = ["Fail", "Raw", "Say", "ScriptedModel"]


def __getattr__(name: str) -> Any:
    if name != "ScriptedModel":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Imported late, because aiohttp is slow to load.
    from perdure.testing.model_server import ScriptedModel

    return ScriptedModel
