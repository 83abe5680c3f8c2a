"""Markdown. Its marks stay in the passages, since models read them well and links keep their addresses."""

import re
from collections.abc import Callable, Iterator

from markdown_it import MarkdownIt

from perdure.knowledge.passages import Block
from perdure.knowledge.readers import html, tables
from perdure.knowledge.readers.text import decode

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(\w+:.*?)\n---[ \t]*(?:\n|$)", re.DOTALL)
_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")


def blocks(data: bytes, warn: Callable[[str], None]) -> Iterator[Block]:
    # A heading or a list is not one to the parser if a no-break space follows its mark.
    text = decode(data).replace("\xa0", " ")
    if front := _FRONT_MATTER.match(text):
        yield Block(front[1])
        text = text[front.end() :]
    lines, tokens = text.split("\n"), _PARSER.parse(text)
    rows: list[list[str]] = []
    for at, token in enumerate(tokens):
        if token.type == "table_open":
            rows = []
        elif token.type == "tr_open":
            rows.append([])
        elif token.type in ("th_open", "td_open"):
            rows[-1].append(tokens[at + 1].content)
        elif token.level or token.type == "hr":
            continue
        elif token.type == "table_close":
            yield from map(Block, tables.records(rows))
        elif token.type == "heading_open":
            yield Block(tokens[at + 1].content, int(token.tag[1]))
        elif token.type == "html_block":
            yield from html.from_text(token.content)
        elif token.map:
            yield Block("\n".join(lines[slice(*token.map)]))
