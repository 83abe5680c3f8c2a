"""The Python API."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

from perdure import wire
from perdure.config import load_config
from perdure.core.flow import Flow, Program
from perdure.core.plain import encode
from perdure.core.state import Status
from perdure.errors import InvalidError, PerdureError
from perdure.flows import load_flow
from perdure.flows.chatting import can_chat
from perdure.stack import Notice, to_stderr
from perdure.starter import choosing, deciding, forking, starting, watching
from perdure.starter.arguments import check_arguments, explaining_arguments
from perdure.starter.audit import Entry, audit_trail
from perdure.starter.connection import Connection
from perdure.starter.erasing import Erased, erase
from perdure.starter.following import follow
from perdure.starter.knowledge import Knowledge
from perdure.starter.memory import Memory
from perdure.starter.messages import Message
from perdure.starter.pruning import Pruned, prune
from perdure.starter.reconciling import reconcile, reconcile_ended
from perdure.starter.schedules import Schedules
from perdure.starter.sessions import Sessions
from perdure.starter.views import Receipt, Request, Run, view_request, view_runs
from perdure.starter.watching import Update
from perdure.store import changes, log, runs
from perdure.store.runs import RunRow

if TYPE_CHECKING:
    from perdure.deploys.builds import Builds
    from perdure.deploys.releases import Releases

FlowSource = str | Path | Flow | Program
RunRef = str | Run


def _id(run: RunRef) -> str:
    return run if isinstance(run, str) else run.id


@explaining_arguments
class Client:
    """Starts and steers the runs of the project in `folder`. Use it in `async with`.

    `notice` gets a line whenever the embedded stack installs or starts something.
    """

    def __init__(self, folder: str | Path | None = None, *, notice: Notice = to_stderr) -> None:
        self.config = load_config(folder)
        self._notice = notice
        self._connection: Connection | None = None

    async def __aenter__(self) -> Self:
        self._connection = await Connection.open(self.config, self._notice)
        return self

    async def __aexit__(self, *exception: object) -> None:
        if knowledge := vars(self).pop("knowledge", None):
            await knowledge.close()
        await self.connection.close()
        self._connection = None

    @property
    def connection(self) -> Connection:
        if self._connection is None:
            raise PerdureError("not_connected", "Open the client first: `async with Client() as client`.")
        return self._connection

    @property
    def task_queue(self) -> str:
        return self.connection.queue

    def load(self, flow: FlowSource) -> Program:
        """Check a flow, given as a file, a name in `workflows/` or a model. Raises FlowError with every problem."""
        return flow if isinstance(flow, Program) else load_flow(flow, self.config)

    async def resolve(self, flow: FlowSource) -> Program:
        """As `load`, but the name of a deployed flow gives its current version."""
        return await choosing.current(self.connection, flow)

    # Starting.

    async def start(
        self,
        flow: FlowSource | choosing.Chosen,
        inputs: Mapping[str, Any] | None = None,
        *,
        id: str | None = None,
        session: str | None = None,
        user: str | None = None,
        by: str | None = None,
    ) -> Run:
        """Return at once. The same `id` with the same inputs gives the same run. `by` says who starts it."""
        chosen = await choosing.choose(self.connection, flow, key=session or id)
        if session is not None and can_chat(chosen.asked.flow):
            asked = chosen.asked if isinstance(flow, choosing.Chosen) else flow
            row = await self.sessions.start(asked, inputs or {}, id=id, session=session, user=user, by=by)
            return await self._view(row)
        starters = [by or user or starting.whoami()]
        row = await starting.record(
            self.connection, chosen, inputs or {}, run=id, session=session, user=user, starters=starters
        )
        await starting.launch(self.connection, row, chosen.program)
        return await self._view(row)

    async def run(self, flow: FlowSource, inputs: Mapping[str, Any] | None = None, *, id: str | None = None) -> Run:
        """`start`, then `wait`."""
        return await self.wait(await self.start(flow, inputs, id=id))

    async def retry(self, run: RunRef, *, by: str | None = None) -> Run:
        """Go on with a failed or cancelled run, or repair one that took fallbacks. What finished is reused."""
        row = await starting.retry(self.connection, await self._checked_row(run))
        asked = {"kind": "retry_requested", "by": by or starting.whoami(), "attempt": row.origin.attempt}
        await log.record_act(self.connection.database, row.id, {**asked, "at": row.updated_at.timestamp()})
        return await self._view(row)

    async def fork(
        self,
        run: RunRef,
        *,
        set: Mapping[str, Any] | None = None,
        rerun: Sequence[str] = (),
        inputs: Mapping[str, Any] | None = None,
        flow: FlowSource | None = None,
        id: str | None = None,
        by: str | None = None,
    ) -> Run:
        """Start a new run from an old one. Only what depends on the change is called again."""
        parent, program = await self.connection.row(_id(run)), None if flow is None else await self.resolve(flow)
        changed: dict[str, Any] = {"results": set, "rerun": rerun, "inputs": inputs, "program": program}
        return await self._view(await forking.fork(self.connection, parent, **changed, run=id, by=by))

    # Following.

    async def get(self, run: RunRef) -> Run:
        return await self._view(await self._checked_row(run))

    async def wait(self, run: RunRef, *, to_end: bool = False, timeout: float | None = None) -> Run:
        """Until the run is over or, unless `to_end`, needs a person or an event. Raises TimeoutError."""
        async with asyncio.timeout(timeout):
            async for row in follow(self.connection, _id(run), to_end=to_end, steps=False):
                last = row
        return await self._view(last)

    def watch(self, run: RunRef, *, after: int | None = None, to_end: bool = False) -> AsyncIterator[Update]:
        """All that has happened and then what happens, for as long as `wait` would wait. `after` is a `seq`."""
        check_arguments(self.watch, run, after=after)
        return watching.watch(self.connection, _id(run), after=after, to_end=to_end)

    async def events(self, run: RunRef, *, after: int | None = None) -> list[Update]:
        """The log of the current try so far; with `after=0`, of every try."""
        row = await self.connection.row(_id(run))
        return [update async for update in watching.updates(self.connection, row, after)]

    async def runs(
        self, *, flow: str | None = None, status: Status | None = None, limit: int = 50, before: RunRef | None = None
    ) -> list[Run]:
        """The newest first. `before` is the last run of the page before."""
        starting.check_name("flow", flow)
        if status not in (None, *get_args(Status)):
            raise InvalidError("invalid_input", f"A status is one of {', '.join(get_args(Status))}, not {status!r}.")
        cursor = None if before is None else await self.connection.row(_id(before))

        async def page() -> list[RunRow]:
            return await runs.page(
                self.connection.database, self.task_queue, limit, flow=flow, status=status, before=cursor
            )

        rows = await page()
        if still_open := [row.updated_at for row in rows if row.status in runs.OPEN]:
            with suppress(PerdureError):
                rows = await page() if await reconcile_ended(self.connection, min(still_open)) else rows
        return await view_runs(self.connection, rows)

    async def requests(self, *, limit: int = 50, after: Request | None = None) -> list[Request]:
        """The inbox: what every run needs from people, the oldest first."""
        database = self.connection.database
        last = None if after is None else await log.find_request(database, after.run, after.id)
        page = partial(log.inbox, database, self.task_queue, limit, last.position if last else None)
        if rows := await page():
            with suppress(PerdureError):
                rows = await page() if await reconcile_ended(self.connection, rows[0].position[0]) else rows
        return [await view_request(self.connection, row) for row in rows]

    async def workers(self) -> int:
        """How many workers serve this project now."""
        return await changes.count_workers(self.connection.database, self.task_queue)

    # Deciding.

    async def decide(
        self,
        run: RunRef,
        decision: str,
        request: str | Request | None = None,
        *,
        by: str | None = None,
        comment: str | None = None,
        data: Any = None,
        revision: int | None = None,
    ) -> Receipt:
        """Send any of a request's `choices`. A `Request` also binds the decision to the data that it showed."""
        if isinstance(request, Request):
            revision = request.revision if revision is None else revision
            request = request.id
        said = {"request": request, "decision": decision, "by": by or starting.whoami(), "comment": comment}
        row = await self.connection.row(_id(run))
        return await deciding.decide(self.connection, row, said | {"data": data, "revision": revision})

    async def approve(
        self,
        run: RunRef,
        request: str | Request | None = None,
        *,
        by: str | None = None,
        comment: str | None = None,
        data: Mapping[str, Any] | None = None,
    ) -> Receipt:
        """`request` can be left out when only one is open. `data` holds the fields to edit."""
        return await self.decide(run, "approved", request, by=by, comment=comment, data=data)

    async def reject(
        self, run: RunRef, request: str | Request | None = None, *, by: str | None = None, comment: str | None = None
    ) -> Receipt:
        return await self.decide(run, "rejected", request, by=by, comment=comment)

    async def answer(
        self, run: RunRef, answer: Any, request: str | Request | None = None, *, by: str | None = None
    ) -> Receipt:
        """Answer an `ask`."""
        return await self.decide(run, "answered", request, by=by, data=answer)

    async def send(
        self, run: RunRef, event: str, data: Any = None, *, id: str | None = None, by: str | None = None
    ) -> Receipt:
        """Send an event for a `wait`. It is kept if it comes early, and the same `id` counts once."""
        return await deciding.send(
            self.connection, await self.connection.row(_id(run)), event, data, id, by or starting.whoami()
        )

    # Steering. Each returns once Temporal has the order; `wait` shows its effect.

    async def cancel(self, run: RunRef, *, by: str | None = None) -> None:
        """Stop reads, let writes finish, withdraw requests, and undo."""
        await deciding.cancel(self.connection, await self._open_row(run), by or starting.whoami())

    async def pause(self, run: RunRef, *, by: str | None = None) -> None:
        """Begin no more steps. Calls under way finish, and deadlines go on running."""
        await deciding.signal(
            self.connection, await self._open_row(run), wire.PAUSE, encode({"by": by or starting.whoami()})
        )

    async def resume(self, run: RunRef, *, by: str | None = None) -> None:
        await deciding.signal(
            self.connection, await self._open_row(run), wire.RESUME, encode({"by": by or starting.whoami()})
        )

    # Knowledge and conversations.

    @property
    def sessions(self) -> Sessions:
        return Sessions(self.connection)

    @property
    def memory(self) -> Memory:
        return Memory(self.connection)

    async def chat(
        self,
        flow: FlowSource,
        message: str,
        *,
        session: str | None = None,
        user: str | None = None,
        id: str | None = None,
        inputs: Mapping[str, Any] | None = None,
    ) -> Message:
        """Send a message, and wait for what the user is told. `sessions.watch` streams it."""
        sent = await self.sessions.send(flow, message, session=session, user=user, id=id, inputs=inputs)
        return await self.sessions.wait(sent)

    async def erase(self, user: str, *, dry_run: bool = False) -> Erased:
        """Remove a user's sessions, memory and runs for good."""
        return await erase(self.connection, user, dry_run=dry_run)

    @cached_property
    def knowledge(self) -> Knowledge:
        return Knowledge(self)

    # Releasing.

    @property
    def releases(self) -> Releases:
        from perdure.deploys.releases import Releases

        return Releases(self.connection)

    @property
    def builds(self) -> Builds:
        from perdure.deploys.builds import Builds

        return Builds(self.connection)

    # Keeping house.

    @property
    def schedules(self) -> Schedules:
        return Schedules(self.connection)

    async def audit(
        self, run: RunRef | None = None, *, since: datetime | None = None, until: datetime | None = None
    ) -> list[Entry]:
        """Who did what, in one run or in the whole project."""
        return await audit_trail(self.connection, None if run is None else _id(run), since=since, until=until)

    async def prune(
        self,
        older_than: timedelta,
        *,
        flow: str | None = None,
        dry_run: bool = False,
        audit_file: str | Path | None = None,
    ) -> Pruned:
        """Remove finished runs, and the values that nothing else needs."""
        return await prune(self.connection, older_than, flow=flow, dry_run=dry_run, audit_file=audit_file)

    async def _checked_row(self, run: RunRef) -> RunRow:
        row = await self.connection.row(_id(run))
        if row.status in runs.OPEN and await reconcile(self.connection, row) is None:
            return await self.connection.row(row.id)
        return row

    async def _open_row(self, run: RunRef) -> RunRow:
        row = await self._checked_row(run)
        if row.status not in runs.OPEN:
            raise PerdureError("not_open", f"Run '{row.id}' is already {row.status}.")
        return row

    async def _view(self, row: RunRow) -> Run:
        return (await view_runs(self.connection, [row]))[0]
