"""HTML, without its scripts, menus, page header and footer."""

from collections.abc import Callable, Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from perdure.knowledge.passages import Block, Unreadable
from perdure.knowledge.readers import tables
from perdure.knowledge.readers.text import NOT_UTF8

MAX_DEPTH = 200

_UNREAD = frozenset(("script", "style", "template", "noscript", "svg", "nav", "select", "iframe", "rt"))
_FURNITURE = ("navigation", "banner", "contentinfo", "search")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_LINES = ("br", "li", "dt", "dd", "tr", "td", "th")
# Without these, 10³ would read as 103, and a price that is struck out as a price.
_MARKED = {"sup": ("^", ""), **dict.fromkeys(("del", "s", "strike"), ("~~", "~~"))}
_PARAGRAPHS = frozenset(
    """p div section article main aside header footer ul ol dl blockquote figure figcaption details summary address
    form fieldset hr table caption center""".split()  # noqa: SIM905
)


def blocks(data: bytes, warn: Callable[[str], None]) -> Iterator[Block]:
    page = LexborHTMLParser(data, encoding=True)
    found = _Walk(page).blocks
    # The parser puts U+FFFD for each byte that does not fit the declared encoding.
    lost = "\ufffd".encode() not in data and any("\ufffd" in block.text for block in found)
    if lost or b"\x00" in page.raw_html:
        raise Unreadable(NOT_UTF8)
    if found and (title := page.css_first("head > title")) and not any(block.level == 1 for block in found):
        yield Block(title.text(), 1)
    yield from found


def from_text(text: str) -> list[Block]:
    return _Walk(LexborHTMLParser(text)).blocks


class _Walk:
    def __init__(self, page: LexborHTMLParser) -> None:
        self.blocks: list[Block] = []
        self._lines: list[list[str]] = [[]]
        if page.body is not None:
            self._children(page.body, 0, content=False)
            self._end()

    def _children(self, node: LexborNode, depth: int, *, content: bool) -> None:
        if depth > MAX_DEPTH:
            raise Unreadable(f"Its elements are nested more than {MAX_DEPTH} deep.")
        for child in node.iter(include_text=True):
            if child.is_text_node:
                self._lines[-1].append(child.text())
            elif child.is_element_node and not _is_furniture(child, content):
                self._element(child, depth + 1, content or child.tag in ("main", "article", "section", "blockquote"))

    def _element(self, node: LexborNode, depth: int, content: bool) -> None:
        tag = node.tag or ""
        if tag in _PARAGRAPHS or tag in _HEADINGS or tag == "pre":
            self._end()
        if tag == "pre":
            self.blocks.append(Block(node.text()))
        elif tag == "table" and (rows := _rows(node)):
            self.blocks += [Block(caption.text()) for caption in node.css("caption")]
            grid = [[self._text(cell, depth) for cell in row] for row in rows]
            self.blocks += map(Block, tables.records(grid, headed=rows[0][-1].tag == "th"))
        elif tag in _HEADINGS:
            self.blocks.append(Block(self._text(node, depth), int(tag[1])))
        else:
            self._lines += [[]] * (tag in _LINES)
            before, after = _MARKED.get(tag, ("", ""))
            self._lines[-1].append(before)
            self._children(node, depth, content=content)
            self._lines[-1].append(after)
            if tag in _PARAGRAPHS:
                self._end()

    def _text(self, node: LexborNode, depth: int) -> str:
        outer, self.blocks = self.blocks, []
        self._children(node, depth, content=True)
        self._end()
        inner, self.blocks = self.blocks, outer
        return " ".join(block.text for block in inner)

    def _end(self) -> None:
        if text := "\n".join(filter(None, (" ".join("".join(line).split()) for line in self._lines))):
            self.blocks.append(Block(text))
        self._lines = [[]]


def _is_furniture(node: LexborNode, content: bool) -> bool:
    """A header inside an article, or with the page's main heading in it, is part of what the page says."""
    about = node.attributes
    if node.tag in _UNREAD or about.get("role") in _FURNITURE or "hidden" in about:
        return True
    if "display:none" in (about.get("style") or "").replace(" ", "").lower():
        return True
    names = {node.tag, about.get("id"), *(about.get("class") or "").split()}
    return not content and not names.isdisjoint(("header", "footer")) and node.css_first("h1") is None


def _rows(table: LexborNode) -> list[list[LexborNode]]:
    """The cells of a table of data, with one that spans repeated in each of its places. Nothing for one of layout."""
    if table.css_first("th") is None or len(table.css("table")) > 1:
        return []
    grid: list[dict[int, LexborNode]] = [{} for _ in table.css("tr")]
    for down, row in enumerate(table.css("tr")):
        across = 0
        for cell in row.css("th, td"):
            while across in grid[down]:
                across += 1
            for below in grid[down : down + _span(cell, "rowspan")]:
                below.update(dict.fromkeys(range(across, across + _span(cell, "colspan")), cell))
    return [[row[across] for across in sorted(row)] for row in grid if row]


def _span(cell: LexborNode, name: str) -> int:
    written = (cell.attributes.get(name) or "").strip()[:4]
    return min(max(int(written), 1), 50) if written.isdecimal() else 1
