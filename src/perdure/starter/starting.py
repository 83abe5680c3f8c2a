"""Starts runs and retries them. Postgres records a run first, so that an id means one run for good."""

import asyncio
import getpass
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from temporalio.client import WorkflowFailureError
from temporalio.common import RawValue, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from perdure import wire
from perdure.core.flow import Program
from perdure.core.machine import first_state
from perdure.core.state import Origin
from perdure.core.values import fingerprint
from perdure.errors import InvalidError, PerdureError
from perdure.flows.inputs import check_inputs
from perdure.starter.connection import Connection, explained
from perdure.store import runs
from perdure.store.blobs import Blobs

NAME_CHARS = 200


def whoami() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return "unknown"


def check_name(what: str, name: str | None) -> None:
    if name is not None and not (
        0 < len(name.encode(errors="replace")) <= NAME_CHARS and name.isprintable() and name == name.strip()
    ):
        rule = f"1 to {NAME_CHARS} bytes of printable text, with no space at either end"
        raise InvalidError("invalid_input", f"The {what} {name[:60]!r} can't be used. It must be {rule}.")


def _sorted(data: Any) -> Any:
    if isinstance(data, dict):
        return {name: _sorted(data[name]) for name in sorted(data)}
    if isinstance(data, float) and data.is_integer():
        return int(data)
    return [_sorted(item) for item in data] if isinstance(data, list) else data


async def record(
    connection: Connection,
    program: Program,
    inputs: Mapping[str, Any],
    *,
    run: str | None,
    once: str = "",
    **about: Any,
) -> runs.RunRow:
    """The new run; or the one that has this id, if it was started the same way. `about` holds fields of `Origin`."""
    for what, name in (("run id", run), ("session", about.get("session")), ("user", about.get("user"))):
        check_name(what, name)
    checked = check_inputs(program.flow, dict(inputs))
    lineage = about.pop("lineage", None) or secrets.token_hex(8)
    run = run or f"{'-'.join(program.flow.name.split())[:40]}-{secrets.token_hex(5)}"
    same = fingerprint([program.flow.name, _sorted(checked), about.get("session"), about.get("user"), once])
    about.setdefault("started_at", time.time())
    origin = Origin(id=run, lineage=lineage, inputs=await connection.resolver(lineage).settle(checked), **about)
    stored = program.version in connection.stored_versions
    row = await runs.create(connection.database, connection.queue, program, origin, same, version_is_stored=stored)
    connection.stored_versions.add(program.version)
    row = row or await connection.row(run)
    if row.start_digest != same:
        raise PerdureError("id_taken", f"Run '{run}' exists, with another flow, user or inputs. Choose another id.")
    return row


async def arguments(connection: Connection, row: runs.RunRow, program: Program | None = None) -> list[bytes]:
    """What the workflow of a run's current try starts from."""
    if program is None or program.version != row.version:
        program = await runs.program(connection.database, row.version)
    blobs = Blobs(connection.database, row.origin.lineage)
    parts = [program.encoded, first_state(row.origin, row.summary.carried).encode()]
    carried = [part if len(part) <= wire.CARRY_BYTES else await blobs.put_pages(part) for part in parts]
    return [*carried, wire.Pace(history_events=connection.config.limits.history_events).encode()]


async def launch(connection: Connection, row: runs.RunRow, program: Program | None = None) -> None:
    """Tell Temporal of a recorded run. Doing it twice starts one workflow."""
    if row.heard_from:
        return
    parts = await arguments(connection, row, program)
    if row.origin.attempt == 1:
        await _start_workflow(connection, row, parts, WorkflowIDReusePolicy.REJECT_DUPLICATE)
        return
    # The id has been used, so Temporal can't refuse a double. No workflow can end while its row is locked.
    async with runs.if_unheard_from(connection.database, row) as unheard:
        if unheard:
            await _start_workflow(connection, row, parts, WorkflowIDReusePolicy.ALLOW_DUPLICATE)


async def _start_workflow(
    connection: Connection, row: runs.RunRow, parts: list[bytes], reuse: WorkflowIDReusePolicy
) -> None:
    origin = row.origin
    with explained():
        try:
            await connection.temporal.start_workflow(
                wire.RUN,
                args=[wire.pack(part) for part in parts],
                id=row.id,
                task_queue=row.queue,
                id_reuse_policy=reuse,
                memo={"perdure": f"{origin.lineage}/{origin.attempt}"},
                static_summary=row.flow,
                request_eager_start=True,
            )
        except WorkflowAlreadyStartedError:
            found = await connection.temporal.get_workflow_handle(row.id).describe()
            mark = await found.memo_value("perdure", None)
            # A run that a parent or a schedule began has no memo, and was a workflow before it was a row.
            if origin.attempt == 1 and not (
                mark.startswith(origin.lineage) if mark else found.workflow_type == wire.RUN
            ):
                await runs.forget_unstarted(connection.database, origin)
                raise PerdureError(
                    "id_taken", f"Temporal has another workflow '{row.id}'. Choose another id."
                ) from None


async def await_close(connection: Connection, run: str) -> None:
    """The log tells of a run's end a moment before Temporal closes its workflow."""
    try:
        with suppress(WorkflowFailureError), explained():
            async with asyncio.timeout(30):
                await connection.temporal.get_workflow_handle(run, result_type=RawValue).result()
    except TimeoutError:
        raise PerdureError("closing", f"Run '{run}' needs a worker to finish closing. Start one.") from None
    except PerdureError as error:
        if error.code != "not_found":
            raise


async def retry(connection: Connection, row: runs.RunRow, program: Program | None = None) -> runs.RunRow:
    """Begin the next try: the same flow from its start, with all that finished reused."""
    if row.status in runs.OPEN:
        raise PerdureError("not_retryable", f"Run '{row.id}' is {row.status}. Only a run that is over can be retried.")
    if row.status == "completed" and not row.summary.repairable:
        raise PerdureError("not_retryable", f"Run '{row.id}' completed, and nothing in it failed.")
    await await_close(connection, row.id)
    # Late signals can lengthen the log while the workflow closes.
    if (latest := await connection.row(row.id)).origin.attempt == row.origin.attempt:
        row = latest
    origin = row.origin.model_copy(update={"attempt": row.origin.attempt + 1, "first_seq": row.seq})
    version = row.version if program is None else program.version
    reopened = await runs.reopen(connection.database, row, origin, version) or await connection.row(row.id)
    await launch(connection, reopened, program)
    return reopened
