"""The kinds of file that a base takes."""

from pathlib import PurePosixPath

MAX_FILE_BYTES = 50 * 2**20

FORMATS = {
    **dict.fromkeys((".txt", ".text", ".rst"), "text"),
    **dict.fromkeys((".md", ".markdown", ".mdx"), "markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    ".pdf": "pdf",
    ".docx": "word",
}


def format_of(source: str) -> str | None:
    return FORMATS.get(PurePosixPath(source).suffix.lower())
