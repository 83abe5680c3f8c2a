"""Sends decisions and events, and finds out what became of them."""

import secrets
import time
from typing import Any

from perdure import wire
from perdure.core.inbox import describe_attempt
from perdure.core.plain import encode, to_plain
from perdure.core.requests import CHOICES, Refused, groups_of, judge, parse_decision
from perdure.core.values import PEEK_BYTES
from perdure.core.waits import EVENT_FORM, is_event
from perdure.errors import InvalidError, PerdureError
from perdure.starter.connection import Connection, explained
from perdure.starter.reconciling import reconcile
from perdure.starter.views import Receipt
from perdure.store import changes, log, runs

REPLY_SECONDS = 20.0
EVENT_BYTES = 2**20


async def signal(connection: Connection, row: runs.RunRow, name: str, body: bytes) -> bool:
    """False if the run is over."""
    if row.status not in runs.OPEN:
        return False
    try:
        with explained():
            await connection.temporal.get_workflow_handle(row.id).signal(name, wire.pack(body))
    except PerdureError as error:
        if error.code != "not_found":
            raise
        return False
    return True


async def choose_request(connection: Connection, row: runs.RunRow, decision: str) -> log.RequestRow | None:
    """The one open request that the decision can be meant for."""
    found = await log.open_requests(connection.database, [row.id])
    fitting = [one for one in found if decision in CHOICES[one.request.kind]] or found
    if len(fitting) > 1:
        names = ", ".join(one.request.id for one in fitting[:10]) + ", …" * (len(fitting) > 10)
        raise InvalidError("which_request", f"Run '{row.id}' has {len(fitting)} open requests. Name one: {names}.")
    return next(iter(fitting), None)


async def decide(connection: Connection, row: runs.RunRow, said: dict[str, Any]) -> Receipt:
    body = to_plain({name: part for name, part in said.items() if part is not None} | {"id": secrets.token_hex(8)})
    if "request" in body:
        found = await log.find_request(connection.database, row.id, body["request"])
    else:
        found = await choose_request(connection, row, body["decision"])
        body["request"] = found.request.id if found else ""
    if len(encoded := encode(body)) > PEEK_BYTES:
        raise InvalidError("too_large", f"A decision can hold at most {PEEK_BYTES // 1024} KiB.")
    try:
        if not body["request"]:
            raise Refused("not_open", f"Run '{row.id}' is {row.status}, and has no open request.")
        served = await changes.count_workers(connection.database, row.queue) > 0
        if not served:
            _judge_here(connection, row, found, body)
        if not await signal(connection, row, wire.DECISION, encoded):
            raise Refused("not_open", f"Run '{row.id}' is over.")
    except Refused as refusal:
        await log.turn_away(
            connection.database, row.id, {**describe_attempt(body), "refused": refusal.code, "reason": refusal.message}
        )
        receipt = Receipt(status="refused", run=row.id, code=refusal.code, reason=refusal.message)
    else:
        receipt = (
            await _await_reply(connection, row, "decision", body["id"])
            if served
            else Receipt(status="queued", run=row.id)
        )
    receipt.request = body["request"] or None
    if receipt.code == "not_open" and (closed := await log.find_request(connection.database, row.id, body["request"])):
        receipt.reason = (
            f"Request '{closed.request.id}' is closed: {closed.outcome}." if closed.outcome else receipt.reason
        )
    return receipt


def _judge_here(connection: Connection, row: runs.RunRow, found: log.RequestRow | None, body: dict[str, Any]) -> None:
    """With no worker to say so, refuse now what would be refused later."""
    decision = parse_decision(body)
    if found is None or found.outcome is not None:
        raise Refused("not_open", f"Run '{row.id}' has no open request '{decision.request}'.")
    judge(found.request, decision, time.time(), groups_of(decision.by, connection.config.groups))


async def send(connection: Connection, row: runs.RunRow, name: str, data: Any, event_id: str | None) -> Receipt:
    body = to_plain({"name": name, "data": data, "id": event_id or secrets.token_hex(8)})
    if not is_event(body) or len(encoded := encode(body)) > EVENT_BYTES:
        raise InvalidError("invalid_input", f"{EVENT_FORM} It can hold at most 1 MiB.")
    if not await signal(connection, row, wire.EVENT, encoded):
        return Receipt(status="refused", run=row.id, code="not_open", reason=f"Run '{row.id}' is over.")
    if not await changes.count_workers(connection.database, row.queue):
        return Receipt(status="queued", run=row.id)
    return await _await_reply(connection, row, "event", body["id"])


async def _await_reply(connection: Connection, row: runs.RunRow, kind: str, sent_id: str) -> Receipt:
    began, after, over = time.monotonic(), row.seq, False
    with connection.changes.watching(row.id) as changed:
        while True:
            for event in await log.read(connection.database.patient(), row.id, after, kinds=[kind]):
                if event.get("id") == sent_id:
                    status: Any = "refused" if "refused" in event else "counted"
                    return Receipt(status=status, run=row.id, code=event.get("refused"), reason=event.get("reason"))
            if over:
                return Receipt(status="refused", run=row.id, code="not_open", reason=f"Run '{row.id}' is over.")
            waited = time.monotonic() - began
            if waited > REPLY_SECONDS:
                return Receipt(status="queued", run=row.id)
            await connection.changes.wait(changed)
            over = waited > 1 and await reconcile(connection, row) is None
