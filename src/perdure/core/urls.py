"""URL templates: who chose the host, and how inserted data is kept from changing the address."""

import re
from collections import deque
from functools import lru_cache

from jinja2 import Environment, TemplateSyntaxError, nodes

from perdure.core.expressions import ExpressionError
from perdure.core.expressions.syntax import parse

_ORIGIN = re.compile(r"(https?://[^/?#{}\s\\]+)(?:[/?#]|$)", re.IGNORECASE)
_IN_HOST = re.compile(r"[^/?#]*://[^/?#]*")
_AT_SEGMENT = re.compile(r"[^?#]*[^/?#]/")
_LEXER = Environment()


def written_origin(url: str) -> str | None:
    """The scheme, host and port, if the flow's author wrote all of them out."""
    found = _ORIGIN.match(url)
    return found[1] if found else None


@lru_cache(maxsize=4096)
def quoting_data(url: str) -> str:
    """The same template, with each inserted value percent-encoded. One that opens the URL is an address, so is not."""
    try:
        return _rewritten(url.strip())
    except TemplateSyntaxError, ExpressionError, IndexError:
        # The checker reports it, and it can't be rendered either.
        return url


def _rewritten(url: str) -> str:
    tokens = deque((kind, text) for _, kind, text in _LEXER.lex(url))
    pieces, so_far = [], ""
    blocks: list[tuple[str, str]] = []
    while tokens:
        kind, text = tokens.popleft()
        if kind not in ("variable_begin", "block_begin"):
            pieces.append(text)
            so_far += text.strip() if kind == "data" else ""
            continue
        inside = []
        while not (token := tokens.popleft())[0].endswith("_end"):
            inside.append(token[1])
        source = "".join(inside).strip()
        if kind == "block_begin":
            pieces.append("{% " + source + " %}")
            so_far = _after_tag(re.split(r"\W", source)[0], "=" in inside, so_far, blocks)
        else:
            # What a `set` block gathers is encoded where it is inserted.
            plain = not so_far or any(tag == "set" for tag, _ in blocks)
            following = tokens[0][1] if tokens else ""
            pieces.append("{{ " + (source if plain else _encoded(source, so_far, following)) + " }}")
            so_far += "x"
    return "".join(pieces)


def _after_tag(tag: str, assigns: bool, so_far: str, blocks: list[tuple[str, str]]) -> str:
    """What the URL holds once this tag is passed, with an x for whatever is not known."""
    if tag == "if" or (tag == "set" and not assigns):
        blocks.append((tag, so_far))
    elif tag == "for":
        blocks.append((tag, so_far := so_far + "x"))
    elif tag in ("elif", "else"):
        return blocks[-1][1]
    elif tag == "endset":
        return blocks.pop()[1]
    elif tag in ("endif", "endfor"):
        blocks.pop()
        return so_far or "x"
    return so_far


def _encoded(source: str, before: str, after: str) -> str:
    tree = parse("{{ " + source + " }}").tree
    last_filter = tree.name if isinstance(tree, nodes.Filter) else None
    if last_filter == "urlencode":
        return source
    if isinstance(tree, nodes.CondExpr) and tree.expr2 is None:
        source = f"({source}) | default('')"
    elif last_filter != "safe" and _AT_SEGMENT.fullmatch(before) and after[:1] in "/?#":
        # An empty segment would name the whole collection.
        source = f"({source}) | required"
    kept = ":[]" if _IN_HOST.fullmatch(before) else "/" if last_filter == "safe" else ""
    return f"({source}) | string | urlencode" + "".join(f" | replace('%{ord(sign):X}', '{sign}')" for sign in kept)
