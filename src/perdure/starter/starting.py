"""Starts runs and retries them. Postgres records a run first, so that an id means one run for good."""

import asyncio
import getpass
import os
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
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
from perdure.starter.choosing import Chosen
from perdure.starter.connection import Connection, explained
from perdure.store import runs
from perdure.store.blobs import Blobs

NAME_CHARS = 200


@cache
def whoami() -> str:
    try:
        return getpass.getuser()
    except OSError, KeyError:
        return "unknown"


def own_build() -> str | None:
    return os.environ.get("PERDURE_BUILD") or None


def check_name(what: str, name: str | None) -> None:
    if name is not None and not isinstance(name, str):
        raise InvalidError(
            "invalid_input", f"The {what} must be text, not {type(name).__name__}. Pass it through str()."
        )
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
    flow: Program | Chosen,
    inputs: Mapping[str, Any],
    *,
    run: str | None,
    once: str = "",
    **about: Any,
) -> runs.RunRow:
    """The new run; or the one that has this id, if it was started the same way. `about` holds fields of `Origin`."""
    for what, name in (("run id", run), ("session", about.get("session")), ("user", about.get("user"))):
        check_name(what, name)
    if run in (".", ".."):
        raise InvalidError("invalid_input", f"The run id '{run}' can't be used, since no URL can name it.")
    chosen = flow if isinstance(flow, Chosen) else Chosen(flow)
    program = chosen.program

    def checked_for(taker: Program) -> dict[str, Any]:
        return check_inputs(taker.flow, chosen.inputs_for(taker, inputs))

    def digest(given: dict[str, Any]) -> str:
        return fingerprint([chosen.asked.flow.name, _sorted(given), about.get("session"), about.get("user"), once])

    checked = checked_for(program)
    lineage = about.pop("lineage", None) or secrets.token_hex(8)
    run = run or f"{'-'.join(program.flow.name.split())[:40]}-{secrets.token_hex(5)}"
    same = digest(checked)
    about.setdefault("started_at", time.time())
    origin = Origin(id=run, lineage=lineage, inputs=await connection.resolver(lineage).settle(checked), **about)
    stored = program.version in connection.stored_versions
    row = await runs.create(connection.database, connection.queue, program, origin, same, version_is_stored=stored)
    connection.stored_versions.add(program.version)
    row = row or await connection.row(run)
    if row.start_digest != same and row.version != program.version:
        # A deploy or a fallback came between the two starts, and the first one's version may have other defaults.
        with suppress(InvalidError):
            same = digest(checked_for(await runs.program(connection.database, row.version)))
    if row.start_digest != same:
        raise PerdureError("id_taken", f"Run '{run}' exists, with another flow, user or inputs. Choose another id.")
    return row


async def carry(connection: Connection, row: runs.RunRow, part: bytes) -> bytes:
    """A program or a state in a form that fits a payload."""
    if len(part) <= wire.CARRY_BYTES:
        return part
    return await Blobs(connection.database, row.origin.lineage).put_pages(part)


async def arguments(connection: Connection, row: runs.RunRow, program: Program | None = None) -> list[bytes]:
    """What the workflow of a run's current try starts from."""
    if program is None or program.version != row.version:
        program = await runs.program(connection.database, row.version)
    parts = [program.encoded, first_state(row.origin, row.summary.carried).encode()]
    carried = [await carry(connection, row, part) for part in parts]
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
    with explained(), connection.lanes.for_start() as temporal:
        try:
            await temporal.start_workflow(
                wire.RUN,
                args=[wire.pack(part) for part in parts],
                id=row.id,
                task_queue=row.queue,
                id_reuse_policy=reuse,
                memo={"perdure": f"{origin.lineage}/{origin.attempt}"},
                static_summary=row.flow,
                # An eager start goes to this process's worker, whichever build is meant to have the run.
                request_eager_start=own_build() is None,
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
