"""Plain text: paragraphs between blank lines."""

import re
from collections.abc import Callable, Iterator

from perdure.knowledge.passages import Block, Unreadable

NOT_UTF8 = "It is not UTF-8 text. Save it as UTF-8."

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def decode(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Unreadable(NOT_UTF8) from None
    if "\x00" in text:
        raise Unreadable(NOT_UTF8)
    return "\n".join(_COLOURS.sub("", text).splitlines())


def blocks(data: bytes, warn: Callable[[str], None]) -> Iterator[Block]:
    return map(Block, re.split(r"\n[^\S\n]*\n", decode(data)))
