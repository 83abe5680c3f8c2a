"""Word's .docx. Page headers and footers are parts of their own, which are not read."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import qn
from docx.table import Table
from docx.text.font import Font

from perdure.knowledge.passages import Block, Unreadable
from perdure.knowledge.readers import tables

MAX_UNPACKED_BYTES = 200 * 2**20
_OLE = b"\xd0\xcf\x11\xe0"
_MARKS = {qn("w:tab"): " ", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-", qn("w:p"): "\n"}
_COPIES = (qn("w:moveFrom"), qn("w:del"), "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback")


def blocks(data: bytes, warn: Callable[[str], None]) -> list[Block]:
    if data.startswith(_OLE):
        raise Unreadable("It has a password, or is in Word's old format. Save it as a .docx with no password.")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            # The library never unpacks more than an entry declares.
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise Unreadable(f"It unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB.")
            notes = [
                archive.read(name) for name in archive.namelist() if re.fullmatch(r"word/(foot|end)notes.xml", name)
            ]
        document = docx.Document(io.BytesIO(data))
        found = list(_blocks(document, document.element.body))
        return found + [Block(_text(note)) for part in notes for note in parse_xml(part)]
    except Unreadable, MemoryError:
        raise
    except Exception as error:  # The archive, the XML and the package each fail in their own way.
        raise Unreadable(f"It is not a Word document, or it is damaged ({type(error).__name__}).") from None


def _blocks(document: Any, holder: Any) -> Iterator[Block]:
    levels = {style.style_id: _level(style.name or "") for style in document.styles}
    for part in holder.iter(qn("w:p"), qn("w:tbl")):
        if next(part.iterancestors(qn("w:p"), qn("w:tbl")), None) is not None:
            continue
        if part.tag == qn("w:p"):
            yield Block(_text(part), levels.get(part.style, 0))
        else:
            rows = [[_text(cell._tc) for cell in row.cells] for row in Table(part, document).rows]
            # Word seldom marks a header row, and two columns are more often names beside their values.
            headed = bool(part.xpath("./w:tr/w:trPr/w:tblHeader")) or max(map(len, rows), default=0) > 2
            yield from map(Block, tables.records(rows, headed=headed))


def _level(style: str) -> int:
    heading = re.fullmatch(r"Heading (\d)", style)
    return int(heading[1]) + 1 if heading else int(style == "Title")


def _text(element: Any) -> str:
    """The library's own `text` leaves out tracked insertions, text boxes and content controls."""
    if element.tag in _COPIES:
        return ""
    if element.tag == qn("w:t"):
        return element.text or ""
    text = _MARKS.get(element.tag, "") + "".join(map(_text, element))
    if element.tag != qn("w:r") or element.rPr is None or not text.strip():
        return text
    font = Font(element)
    return "" if font.hidden else f"~~{text}~~" if font.strike else f"^{text}" if font.superscript else text
