"""`client.knowledge`: filling, searching and emptying a project's knowledge bases."""

import asyncio
import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from perdure.core.flow import Flow, Program
from perdure.core.plain import digest
from perdure.errors import InvalidError, PerdureError, suggest
from perdure.knowledge import bases, files
from perdure.knowledge.calls import INGEST, KnowledgeCalls, require_extra
from perdure.knowledge.passages import Unreadable
from perdure.knowledge.query import Passage, Query, labels
from perdure.starter.arguments import explaining_arguments

if TYPE_CHECKING:
    from perdure.starter.client import Client

Paths = str | Path | Iterable[str | Path]

FLOW = "kb-add"
FILE_STEP = "file"

_UPLOAD = """INSERT INTO perdure.uploads VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (base, source)
    DO UPDATE SET (digest, from_file, metadata, form, data) = ($3, $4, $5, $6, $7)"""
_WITHDRAW = "DELETE FROM perdure.uploads WHERE base = $1 AND source = ANY($2)"


class Added(BaseModel):
    """What became of each source. Those `pending` are with the `run`, and move to the other lists when it ends."""

    knowledge: str
    run: str | None = None
    pending: list[str] = []
    added: list[str] = []
    updated: list[str] = []
    unchanged: list[str] = []
    removed: list[str] = []
    failed: dict[str, str] = {}
    skipped: dict[str, str] = {}
    warnings: dict[str, str] = {}


class KnowledgeBase(BaseModel):
    name: str
    model: str
    documents: int
    passages: int
    languages: list[str]


class Document(BaseModel):
    source: str
    passages: int
    metadata: dict[str, str]
    added_at: datetime


def _ingestion() -> Program:
    """It is not checked, and its tool is one that the checker refuses, so no other flow can call that."""
    args = {"knowledge": "{{ inputs.knowledge }}", "source": "{{ item }}"}
    one = {"type": "tool", "tool": INGEST, "args": args, "timeout": "6h", "retry": {"attempts": 6}}
    each = {"type": "map", "over": "{{ inputs.sources }}", "concurrency": 4, "result": f"{{{{ {FILE_STEP} }}}}"}
    flow = {
        "name": FLOW,
        "inputs": {"knowledge": "string", "sources": ["string"]},
        "nodes": {"files": {**each, "nodes": {FILE_STEP: one}}},
        "outputs": {"files": "{{ files }}"},
    }
    return Program(root=FLOW, flows={FLOW: Flow.model_validate(flow)})


@explaining_arguments
class Knowledge:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._config, self._database, self._queue = client.config, client.connection.database, client.task_queue

    @cached_property
    def _calls(self) -> KnowledgeCalls:
        return KnowledgeCalls(self._config, self._database, self._queue)

    async def close(self) -> None:
        await self._calls.close()

    async def add(
        self, name: str, paths: Paths, *, metadata: Mapping[str, Any] | None = None, model: str | None = None
    ) -> Added:
        """Add files and folders, and wait until a worker has indexed them. With no `metadata`, each keeps its own."""
        return await self.finish_adding(await self.start_adding(name, paths, metadata=metadata, model=model))

    async def add_texts(
        self,
        name: str,
        texts: Mapping[str, str | bytes],
        *,
        metadata: Mapping[str, Any] | None = None,
        model: str | None = None,
    ) -> Added:
        """As `add`, by the name of each source. A text is read as Markdown, and bytes as a file of that name."""
        return await self.finish_adding(await self.start_adding_texts(name, texts, metadata=metadata, model=model))

    async def start_adding_texts(
        self,
        name: str,
        texts: Mapping[str, str | bytes],
        *,
        metadata: Mapping[str, Any] | None = None,
        model: str | None = None,
    ) -> Added:
        return await self._start(Added(knowledge=name), texts, [], metadata, model)

    async def start_adding(
        self, name: str, paths: Paths, *, metadata: Mapping[str, Any] | None = None, model: str | None = None
    ) -> Added:
        """Store what has changed, drop what is gone from the folders, and start the run that does the rest."""
        listed = [paths] if isinstance(paths, str | Path) else list(paths)
        found = await asyncio.to_thread(files.list_files, listed, self._config.root)
        if not found.files and not found.failed:
            # An empty folder is more often a drive that is not mounted than a wish to empty the base.
            named = ", ".join(f"'{path}'" for path in listed)
            raise InvalidError("invalid_input", f"There is no text, Markdown, HTML, PDF, Word or CSV file in {named}.")
        report = Added(knowledge=name, failed=found.failed, skipped=found.skipped)
        return await self._start(report, found.files, found.folders, metadata, model)

    async def finish_adding(self, report: Added) -> Added:
        if report.run is None:
            return report
        run = await self._client.wait(report.run, to_end=True)
        if run.status != "completed":
            cause = run.error.message if run.error else f"The run was {run.status}."
            fix = f"What was indexed stays. Add again, or `perdure retry {run.id}`, for the rest."
            raise PerdureError(run.error.code if run.error else run.status, f"{cause} {fix}")
        report = report.model_copy(update={"pending": []}, deep=True)
        for file in (run.outputs or {})["files"]:
            if file["status"] != "failed":
                getattr(report, file["status"]).append(file["source"])
            if file.get("reason"):
                (report.failed if file["status"] == "failed" else report.warnings)[file["source"]] = file["reason"]
        return report

    async def search(self, /, name: str, query: str, **options: Any) -> list[Passage]:
        """The options are the settings of a `retrieve` node. It needs no worker."""
        return await (await self._calls.library()).search(Query.of(knowledge=name, query=query, **options))

    async def bases(self) -> list[KnowledgeBase]:
        statement = """SELECT name, model_id AS model, passages, languages,
            (SELECT count(*) FROM perdure.documents WHERE base = id) AS documents
            FROM perdure.bases WHERE queue = $1 ORDER BY name"""
        return [KnowledgeBase(**row) for row in await self._database.fetch(statement, self._queue)]

    async def documents(self, name: str) -> list[Document]:
        base = await bases.find(self._database, self._queue, name)
        statement = "SELECT source, passages, metadata, added_at FROM perdure.documents WHERE base = $1 ORDER BY source"
        rows = await self._database.fetch(statement, base.id)
        return [Document.model_validate({**row, "metadata": json.loads(row["metadata"])}) for row in rows]

    async def remove(self, name: str, sources: Paths | None = None) -> list[str]:
        """Remove documents, by source, file or folder; with none named, the base. Gives the sources that went."""
        known = [document.source for document in await self.documents(name)]
        if sources is None:
            async with self._database.transaction() as sql:
                await bases.drop(sql, await bases.find(sql, self._queue, name, lock=True))
            return known
        chosen: list[str] = []
        for given in [sources] if isinstance(sources, str | Path) else sources:
            place = str(given) if given in known else files.source_of(Path(given), self._config.root)
            if not str(given) or not (within := [source for source in known if files.is_within(source, place)]):
                raise PerdureError("unknown_source", f"'{name}' has no '{given}'. {suggest(str(given), known)}".strip())
            chosen += within
        return await self._delete(name, list(dict.fromkeys(chosen)))

    async def _delete(self, name: str, sources: list[str]) -> list[str]:
        require_extra()
        from perdure.knowledge import documents

        for source in sources:
            async with self._database.transaction() as sql:
                base = await bases.find(sql, self._queue, name, lock=True)
                await sql.execute(_WITHDRAW, base.id, [source])
                await documents.delete(sql, base, source)
        return sources

    async def _start(
        self,
        report: Added,
        contents: Mapping[str, Path | str | bytes],
        folders: list[str],
        metadata: Mapping[str, Any] | None,
        model: str | None,
    ) -> Added:
        require_extra()
        fields = None if metadata is None else labels(metadata)
        async with self._database.transaction() as sql:
            base = await bases.find_or_create(sql, self._config, self._queue, report.knowledge, model)
        statement = (
            """SELECT source, digest, from_file, metadata, $2::boolean AS indexed FROM perdure.{} WHERE base = $1"""
        )
        known = {
            row["source"]: row
            for table in ("uploads", "documents")
            for row in await self._database.fetch(statement.format(table), base.id, table == "documents")
        }
        for source, given in contents.items():
            try:
                form, data = await asyncio.to_thread(files.content_of, source, given)
            except Unreadable as error:
                report.failed[source.encode(errors="replace").decode()] = str(error)
                continue
            old, mark = known.get(source), await asyncio.to_thread(digest, data)
            had = json.loads(old["metadata"]) if old else {}
            if old and old["indexed"] and old["digest"] == mark and fields in (None, had):
                report.unchanged.append(source)
                continue
            about = mark, isinstance(given, Path), json.dumps(had if fields is None else fields)
            await self._database.fetch(_UPLOAD, base.id, source, *about, form, data)
            report.pending.append(source)
        # A file that was changed and then changed back must not be overwritten by the upload between.
        await self._database.fetch(_WITHDRAW, base.id, report.unchanged)
        absent = (source for source, row in known.items() if row["from_file"] and source not in contents)
        within = (source for source in absent if any(files.is_within(source, folder) for folder in folders))
        gone = await asyncio.to_thread(lambda: [one for one in within if files.is_gone(self._config.root / one)])
        report.removed = await self._delete(base.name, gone)
        if report.pending:
            report.run = (
                await self._client.start(_ingestion(), {"knowledge": base.name, "sources": report.pending})
            ).id
        return report
