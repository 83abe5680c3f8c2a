"""The daily digest's own steps: reading articles, dropping repeats and laying out the report."""

import re
from itertools import groupby
from urllib.parse import parse_qsl, quote, urljoin, urlsplit
from xml.etree import ElementTree

from markupsafe import Markup
from pydantic import BaseModel

from perdure import ToolError, tool

TEXT_CHARS = 4000
TITLE_CHARS = 200

# Every place and event here is invented.
SAMPLE = (
    (
        "Moths on Harrow Fell fly earlier",
        "https://news.example/moths",
        "A ten-year study found that moths on Harrow Fell now emerge nine days earlier, because springs are warmer.",
    ),
    (
        "Ferry timetable software goes open source",
        "https://news.example/ferry",
        "The port of Eastwick has published the program that plans its ferries, so that other ports can use it.",
    ),
    (
        "Moths on Harrow Fell fly earlier!",
        "https://news.example/moths?utm_source=feed",
        "A ten-year study found that moths on Harrow Fell now emerge nine days earlier.",
    ),
    (
        "Bakery chain raises its prices",
        "https://news.example/bakery",
        "The Millbrook bakery company will charge five percent more for bread from March, as flour costs more.",
    ),
)


class Article(BaseModel):
    title: str
    url: str
    text: str


class Entry(BaseModel):
    title: str
    url: str
    summary: str
    keywords: list[str]
    tag: str


@tool(effect="read")
def sample() -> list[Article]:
    """A few invented articles, one of them twice."""
    return [Article(title=title, url=url, text=text) for title, url, text in SAMPLE]


@tool(effect="read")
def articles(url: str, body: str) -> list[Article]:
    """The entries of an RSS or Atom feed. Any other page is one article."""
    if not re.search(r"<(rss|feed|rdf:RDF)[\s>]", body[:2000]):
        title = re.search(r"<title[^<>]*>([^<]*)", body, re.IGNORECASE)
        return [_article(title[1] if title else url, url, body)]
    try:
        feed = ElementTree.fromstring(body.strip())
    except ElementTree.ParseError as error:
        raise ToolError(f"The feed at {url} is not valid XML: {error}.") from None
    return [_from_feed(entry, url) for entry in (*feed.iterfind(".//{*}item"), *feed.iterfind(".//{*}entry"))]


def _from_feed(entry: ElementTree.Element, feed_url: str) -> Article:
    def text_of(*tags: str) -> str:
        texts = ("".join(part.itertext()) for tag in tags for part in entry.iterfind(f"{{*}}{tag}"))
        return next(filter(None, texts), "")

    links = (link.get("href") for link in entry.iterfind("{*}link") if link.get("rel", "alternate") == "alternate")
    url = urljoin(feed_url, (text_of("link") or next(links, "") or "").strip())
    url = url if urlsplit(url).scheme in ("http", "https") else feed_url
    return _article(text_of("title") or url, url, text_of("encoded", "content", "description", "summary"))


def _article(title: str, url: str, html: str) -> Article:
    visible = re.sub(r"<(script|style)\b.*?(</\1>|\Z)", " ", html, flags=re.IGNORECASE | re.DOTALL)
    text = Markup(visible.replace("<", " <")).striptags()
    return Article(title=Markup(title).striptags()[:TITLE_CHARS], url=url, text=text[:TEXT_CHARS])


@tool(effect="read")
def distinct(found: list[Article], limit: int) -> list[Article]:
    """The first of each article. Two are the same if their titles are, or their addresses without tracking."""
    seen: set[object] = set()
    kept = []
    for article in found:
        url = urlsplit(article.url)
        query = frozenset(pair for pair in parse_qsl(url.query) if not pair[0].startswith("utm_"))
        marks = {(url.netloc.lower(), url.path.rstrip("/"), query), tuple(re.findall(r"\w+", article.title.casefold()))}
        if seen.isdisjoint(marks):
            kept.append(article)
        seen |= marks
    return kept[:limit]


@tool(effect="read")
def report(day: str, entries: list[Entry], unread: list[str], unsummarised: list[str]) -> str:
    """The digest in Markdown, by tag, with what was left out at the end."""
    parts = [f"# Digest for {day}", "Summaries and keywords are a model's, and the tags are model-labelled."]
    for tag, tagged in groupby(sorted(entries, key=lambda entry: entry.tag), key=lambda entry: entry.tag):
        parts.append(f"## {tag.capitalize()}")
        for entry in tagged:
            parts.append(f"### [{_plain(entry.title)}]({quote(entry.url, safe=':/?#&=%+,;@')})")
            parts += [_plain(entry.summary), f"Keywords: {_plain(', '.join(entry.keywords))}"]
    missing = [f"- Not fetched: {_plain(cause)}" for cause in unread]
    missing += [f"- Not summarised: {_plain(title)}" for title in unsummarised]
    return "\n\n".join([*parts, *(["## Left out", "\n".join(missing)] if missing else [])]) + "\n"


def _plain(text: str) -> str:
    """What a page or a model wrote must not become a link, an image or a heading."""
    return re.sub(r"([\\`*_\[\]<>#~])", r"\\\1", " ".join(text.split()))
