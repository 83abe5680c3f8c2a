"""A recording as one self-contained JSON file."""

import re
from base64 import b64decode, b64encode
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from perdure.core.effects import Record
from perdure.core.flow import Program
from perdure.core.machine import Summary
from perdure.core.plain import digest
from perdure.core.state import Origin
from perdure.errors import InvalidError
from perdure.releases import histories
from perdure.releases.recording import History, MemoryBlobs, Recording, load
from perdure.releases.replaying import replay
from perdure.starter.connection import Connection
from perdure.store import recordings
from perdure.store.recordings import Result

FORMAT = 1
MAX_FILE_BYTES = 2**30
_KEY = re.compile(rb"[0-9a-f]{32}")


class _Event(BaseModel, extra="allow"):
    seq: int
    kind: str
    at: float


class _File(Record):
    """`values` are JSON texts and `pages` are base64, both by their hash. `version` is the hash of `program`."""

    perdure: Literal["recording"]
    format: int
    run: str
    version: str
    origin: Origin
    summary: Summary
    program: str
    events: list[_Event]
    results: dict[str, Result]
    memories: dict[str, Any]
    values: dict[str, str]
    pages: dict[str, str]
    histories: list[History]


async def record(connection: Connection, run: str) -> Recording:
    """A run with its histories and values, and nothing that belongs only to its forks or to its parent."""
    (whole,) = await load(connection.database, [await connection.row(run)])
    found = await histories.fetch(connection, run, histories.executions_of(whole.events))
    trace = await replay(replace(whole, blobs=MemoryBlobs(behind=whole.blobs)))
    used = {made.key for made in trace.calls if made.answer}
    results = {key: result for key, result in whole.results.items() if key in used or result.run == run}
    memories = {
        key: data for key, data in whole.memories.items() if key in trace.recalled and trace.recalled[key].value
    }
    # A value is named by its hash wherever it is used, also inside other values.
    texts = [to_json([whole.origin, whole.summary, whole.events, results, memories])]
    texts += [event.SerializeToString() for history in found for event in history.events]
    owned, held = await recordings.owned(connection.database, whole.origin.lineage), {}
    for text in texts:
        for key in map(bytes.decode, _KEY.findall(text)):
            if key in owned and key not in held:
                held[key] = await whole.blobs.get(key)
                texts.append(held[key])
    kept = [history.to_json_dict() for history in found]
    return replace(whole, results=results, memories=memories, blobs=MemoryBlobs(held), histories=kept)


def forgotten(recording: Recording) -> int:
    """How many of the run's executions the recording has no history of."""
    return max(0, len(histories.executions_of(recording.events)) - len(recording.histories))


def dump(recording: Recording) -> bytes:
    values, pages = {}, {}
    for key, data in recording.blobs.held.items():
        try:
            values[key] = data.decode()
        except UnicodeDecodeError:
            pages[key] = b64encode(data).decode()
    head = {"perdure": "recording", "format": FORMAT, "run": recording.id, "version": recording.program.version}
    return to_json(
        head
        | {"origin": recording.origin.as_json(), "summary": recording.summary.as_json()}
        | {"program": recording.program.encoded.decode(), "events": recording.events}
        | {"results": {key: result.as_json() for key, result in recording.results.items()}}
        | {"memories": recording.memories, "values": values, "pages": pages, "histories": recording.histories}
    )


def read(path: Path) -> Recording | History:
    """A file that `dump` wrote, or else a history from Temporal, which `complete` makes a recording of."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise _bad(path, "it is over the limit of 1 GiB")
        return parse(path.read_bytes(), path)
    except OSError as error:
        raise _bad(path, error.strerror or "it can't be read") from None


def parse(content: bytes, path: Path) -> Recording | History:
    try:
        data = from_json(content)
        if not isinstance(data, dict) or not data.keys() & {"perdure", "events"}:
            raise _bad(path, "it comes from neither `perdure history` nor Temporal")
        if "perdure" not in data:
            return data
        if isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise _bad(path, "a newer Perdure wrote it. Upgrade")
        file = _File.model_validate(data)
        program = Program.from_encoded(file.program.encode())
        held = {key: text.encode() for key, text in file.values.items()}
        held |= {key: b64decode(page) for key, page in file.pages.items()}
    except ValidationError as error:
        first = error.errors()[0]
        raise _bad(path, f"{'.'.join(map(str, first['loc']))[:100]}: {first['msg']}") from None
    except ValueError as error:
        raise _bad(path, f"it is not valid JSON: {error}") from None
    if program.version != file.version:
        raise _bad(path, f"its flow has been changed, and is not version {file.version}")
    if changed := next((key for key, value in held.items() if digest(value) != key), None):
        raise _bad(path, f"its stored value {changed} has been changed")
    parts = (file.origin, file.summary, data["events"], file.results, file.memories)
    return Recording(program, *parts, MemoryBlobs(held), file.histories)


async def complete(connection: Connection, history: History) -> Recording:
    """A history names large values by hash and leaves the log out. The database has the rest."""
    run = histories.parse(history).workflow_id
    (recording,) = await load(connection.database, [await connection.row(run)])
    return replace(recording, histories=[history])


def _bad(path: Path, cause: str) -> InvalidError:
    return InvalidError("bad_recording", f"{path} can't be replayed: {cause}.")
