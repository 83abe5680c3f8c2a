"""Exits that a flow's author names."""

from typing import Annotated

from pydantic import AfterValidator, Field

OTHERWISE = "otherwise"


def _not_built_in(name: str) -> str:
    if name in (OTHERWISE, "error"):
        raise ValueError(f"the node already has the exit '{name}'. Choose another name")
    return name


ExitName = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_not_built_in)]
