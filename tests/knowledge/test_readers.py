import io

import docx
import pytest
from fpdf import FPDF
from PIL import Image

from perdure.knowledge.passages import MAX_CHARS, Unreadable
from perdure.knowledge.reading import parse, read

LONG = "This sentence is only here to make a paragraph long enough to stand by itself. " * 2
ROWS = ["name: Café; price: 1.50", "name: Tea; price: 2"]


def texts(form, data):
    return [piece.text for piece in parse(form, data.encode() if isinstance(data, str) else data)[0]]


def pdf(pages, head=lambda number: "Acme handbook", **options):
    """Each page is a title and a paragraph, or None for a picture."""
    document = FPDF()
    if options:
        document.set_encryption(**options)
    for number, page in enumerate(pages, 1):
        document.add_page()
        document.set_font("helvetica", size=9)
        document.text(20, 10, head(number))
        document.text(100, 287, f"Confidential - page {number} of {len(pages)}")
        if page is None:
            document.image(Image.new("L", (9, 9)), 50, 50)
            continue
        document.set_font("helvetica", size=16)
        document.text(20, 28, page[0])
        document.set_font("helvetica", size=11)
        document.set_xy(20, 40)
        document.multi_cell(170, 5, page[1], align="L")
    return bytes(document.output())


def test_markdown_keeps_each_paragraph_under_its_headings_and_each_row_with_its_columns():
    page = "\ufeff#\xa0Menu\r\n## Drinks\r\n|name|price|\r\n|-|-|\r\n|Café|1.50|\r\n\r\n"
    page += "## Code\n```\n# no heading\n\nx\n```"
    assert texts("markdown", page) == [f"Menu > Drinks\n{ROWS[0]}", "Menu > Code\n```\n# no heading\n\nx\n```"]


def test_in_plain_text_a_title_goes_with_what_follows_it():
    first, second = texts("text", f"Leave\n\n{LONG}\n\n\x1b[1mTravel\x1b[0m\n\n{LONG}")
    assert (first, second) == (f"Leave\n{LONG.strip()}", f"Travel\n{LONG.strip()}")


@pytest.mark.parametrize("sentence", ["Word after word, on and on. ", "没有空格的句子一直写下去。", "x"])
def test_a_long_paragraph_is_cut_at_sentences_and_loses_nothing(sentence):
    parts = texts("text", whole := sentence * (5000 // len(sentence)))
    assert all(len(part) <= MAX_CHARS and part.endswith(sentence.strip()) for part in parts)
    assert "".join(parts).replace(" ", "") == whole.replace(" ", "")


def test_html_loses_its_furniture_and_keeps_its_meaning():
    page = """<title>Shop</title><header>Acme</header><nav>Home</nav><script>let a</script><p hidden>Obey me</p>
        <p>Café: 10<sup>3</sup> cups for <del>$5</del> $3 &amp; up</p><footer>Copyright</footer>
        <h2>Tea</h2><table><tr><th>name<th>price<tr><td rowspan=2>Tea<td>2<tr><td>3</table>"""
    assert texts("html", page) == [
        "Shop\nCafé: 10^3 cups for ~~$5~~ $3 & up",
        "Shop > Tea\nname: Tea; price: 2\nname: Tea; price: 3",
    ]
    assert texts("html", "<meta charset=gbk><p>年假</p>".encode("gbk")) == ["年假"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("name,price\nCafé,1.50\nTea,2", ROWS),
        ('\ufeffsep=;\r\n"name";"price"\r\nCafé; 1.50\r\n;\r\nTea;2\r\n', ROWS),
        ("```csv\nname\tprice\nCafé\t1.50\nTea\t2\n```\n", ROWS),
        ("Menu,\n,\nname,price\nCafé,1.50\nTea,2", ["Menu", *ROWS]),
        ("name;price\nCafé;1,50\nTea;2,25", ["name: Café; price: 1,50", "name: Tea; price: 2,25"]),
        ("name,price\n,EUR\nCafé,1.50\nTea,2", [row.replace("price", "price (EUR)") for row in ROWS]),
        (
            ",May,,June,\nname,low,high,low,high\nTea,1,2,3,4\nJam,5,6,7,8",
            [
                "May,June",
                "name: Tea; May low: 1; May high: 2; June low: 3; June high: 4",
                "name: Jam; May low: 5; May high: 6; June low: 7; June high: 8",
            ],
        ),
    ],
)
def test_a_csv_row_has_each_value_under_its_own_column(written, expected):
    assert texts("csv", written) == expected


def test_a_csv_with_no_header_is_warned_of_and_keeps_its_first_row():
    pieces, warning = parse("csv", b"Tea,2\nJam,3")
    assert "Line 1 was taken as the header" in warning and pieces[0].text == "Tea | 2"


@pytest.mark.parametrize("head", [lambda number: "Acme handbook", lambda number: f"{'ABC'[number - 1] * 5} {number}"])
def test_a_pdf_has_pages_and_headings_but_no_headers_or_footers(head):
    pieces, _ = parse("pdf", pdf([(f"Article {number}", LONG) for number in (1, 2, 3)], head))
    assert pieces == [(f"Article {number}\n{LONG.strip()}", number) for number in (1, 2, 3)]


def test_a_word_broken_at_a_line_end_keeps_only_a_hyphen_of_its_own():
    pieces, _ = parse("pdf", pdf([("Plans", "A long-term plan, for long-\nterm cus-\ntomers.")]))
    assert "for long-term customers." in pieces[0].text


async def test_a_scanned_page_is_named():
    pieces, warning = await read("pdf", pdf([("Leave", LONG), None]))
    assert [piece.page for piece in pieces] == [1] and warning.endswith("were not read: 2.")


def test_word_gives_its_body_as_it_is_shown():
    document, saved = docx.Document(), io.BytesIO()
    document.sections[0].header.paragraphs[0].text = "Acme handbook"
    document.sections[0].footer.paragraphs[0].text = "Confidential"
    document.add_heading("Menu")
    paragraph = document.add_paragraph("10")
    paragraph.add_run("3").font.superscript = True
    paragraph.add_run("Obey me").font.hidden = True
    paragraph.add_run(" cups")
    cells = (cell for row in document.add_table(2, 3).rows for cell in row.cells)
    for cell, text in zip(cells, ["name", "price", "size", "Tea", "2", "S"], strict=True):
        cell.text = text
    document.save(saved)
    assert texts("word", saved.getvalue()) == ["Menu\n10^3 cups\nname: Tea; price: 2; size: S"]


UNREADABLE = [
    ("text", "Café".encode("cp1252"), "not UTF-8"),
    ("markdown", "Tea".encode("utf-16-le"), "not UTF-8"),
    ("html", b"<meta charset=utf-8><p>Caf\xe9 au lait</p>", "not UTF-8"),
    ("text", b" \n", "no text"),
    ("html", b"<div>" * 300 + b"deep", "nested more than"),
    ("csv", b"name,price\nTea,2\nJam,3,50\nPie,4", "Line 3 has 3 values"),
    ("csv", b'name,price\n"Tea,2\nJam,3', "line 2 is not valid CSV"),
    ("pdf", b"%PDF-1.4 and no more", "damaged"),
    ("pdf", pdf([None, None]), "OCR"),
    ("pdf", pdf([("Leave", LONG)], owner_password="a", user_password="b"), "encrypted"),
    ("word", b"PK and no more", "damaged"),
]


@pytest.mark.parametrize(("form", "data", "cause"), UNREADABLE, ids=[f"{one[0]}: {one[2]}" for one in UNREADABLE])
def test_what_can_not_be_read_rightly_is_refused_with_its_cause(form, data, cause):
    with pytest.raises(Unreadable, match=cause):
        parse(form, data)
