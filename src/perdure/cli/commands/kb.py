"""Filling, searching and emptying knowledge bases."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from perdure.cli.options import connected, json_option
from perdure.cli.output import note, print_json, say, table

if TYPE_CHECKING:
    from perdure.starter.client import Client

_name = click.argument("name")


def _fields(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE.")
        if key in fields and option.name == "meta":
            raise click.BadParameter(f"{key!r} is given twice, and a field has one value.")
        fields.setdefault(key, []).append(value)
    return fields


def _pairs(metadata: Mapping[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in metadata.items())


@click.group()
def kb() -> None:
    """Fill and search knowledge bases."""


@kb.command()
@_name
@click.argument("paths", nargs=-1, required=True)
@click.option("--meta", multiple=True, metavar="KEY=VALUE", callback=_fields, help="Metadata, to filter searches by.")
@click.option("--model", help="The embedding model of a new base: a name in perdure.toml, or local:FOLDER_OR_REPO.")
@json_option
@connected
async def add(
    client: Client, name: str, paths: tuple[str, ...], meta: dict[str, list[str]], model: str | None, as_json: bool
) -> int:
    """Add files and folders: text, Markdown, HTML, PDF, Word and CSV.

    Adding again updates what has changed, and removes what is gone from a folder.
    """
    from perdure.cli.indexing import follow_indexing, show_added

    metadata = {key: value for key, (value,) in meta.items()} or None
    report = await client.knowledge.start_adding(name, paths, metadata=metadata, model=model)
    report = await follow_indexing(client, report)
    (print_json if as_json else show_added)(report)
    return int(bool(report.failed))


@kb.command("list")
@click.argument("name", required=False)
@json_option
@connected
async def list_(client: Client, name: str | None, as_json: bool) -> None:
    """List the bases, or the documents of one."""
    if as_json:
        print_json(await (client.knowledge.bases() if name is None else client.knowledge.documents(name)))
    elif name is not None:
        documents = await client.knowledge.documents(name)
        table(["source", "passages", "metadata"], ([d.source, d.passages, _pairs(d.metadata)] for d in documents))
    elif bases := await client.knowledge.bases():
        rows = ([b.name, b.documents, b.passages, " ".join(b.languages[:8]), b.model] for b in bases)
        table(["name", "documents", "passages", "languages", "model"], rows)
    else:
        note("There is no knowledge base yet. `perdure kb add NAME PATH` makes one.")


@kb.command()
@_name
@click.argument("query", nargs=-1, required=True)
@click.option("--top-k", "-k", type=int, help="The most passages to show. The default is 5.")
@click.option("--where", multiple=True, metavar="KEY=VALUE", callback=_fields, help="Only documents that have this.")
@click.option("--min-score", type=float, help="From 0, which keeps weak matches too, to 1.")
@click.option("--semantic-weight", type=float, help="From 0, keywords alone, to 1. The default is 0.6.")
@json_option
@connected
async def search(client: Client, name: str, query: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Show the passages that a `retrieve` node would get."""
    from perdure.cli.screen import Screen

    given = {key: value for key, value in options.items() if value is not None}
    passages = await client.knowledge.search(name, " ".join(query), **given)
    if as_json:
        print_json(passages)
        return
    if not passages:
        note("Nothing relevant was found." + " --min-score 0 shows weak matches." * (given.get("min_score") != 0))
    screen = Screen.for_results()
    for number, passage in enumerate(passages, 1):
        place = passage.source + (f", page {passage.page}" if passage.page else "")
        screen.line((f"[{number}] {place}", "bold"), (f"  {passage.score:.2f}  {_pairs(passage.metadata)}", "dim"))
        screen.prose(passage.text + "\n" * (number < len(passages)))


@kb.command()
@_name
@click.argument("sources", nargs=-1)
@click.option("--yes", "-y", is_flag=True, help="Remove the whole base without asking.")
@json_option
@connected
async def remove(client: Client, name: str, sources: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """Remove documents or folders from a base, or with none named the base. Your files stay."""
    from perdure.cli.words import counted

    if not (sources or yes):
        whole = f"'{name}' with its {counted(len(await client.knowledge.documents(name)), 'document')}"
        if not sys.stdin.isatty():
            raise click.UsageError(f"Name the documents to remove, or give --yes to remove {whole}.")
        click.confirm(f"Remove {whole}?", abort=True, err=True)
    removed = await client.knowledge.remove(name, sources or None)
    if as_json:
        print_json({"knowledge": name, "removed": removed})
    else:
        count = counted(len(removed), "document")
        say(f"Removed {count} from '{name}'." if sources else f"Removed '{name}' with its {count}.")
