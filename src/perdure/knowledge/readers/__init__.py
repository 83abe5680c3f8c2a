"""One module a format. Each has `blocks(data, warn)`, which gives paragraphs and headings or raises Unreadable."""
