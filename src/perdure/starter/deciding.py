"""Sends decisions and events, and finds out what became of them."""

import secrets
import time
from contextlib import suppress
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
from perdure.starter.starting import check_name, whoami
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
    await changes.announce_signal(connection.database, row.id)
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
        receipt = await _deliver(connection, row, wire.DECISION, body["id"], encoded, served=served)
    except Refused as refusal:
        receipt = await _turn_away(connection, row, {"kind": "decision", **describe_attempt(body)}, refusal)
    receipt.request = body["request"] or None
    if receipt.code == "not_open":
        closed = await log.find_request(connection.database, row.id, body["request"])
        if closed and closed.outcome:
            receipt.reason = f"Request '{closed.request.id}' is closed: {closed.outcome}."
    return receipt


def _judge_here(connection: Connection, row: runs.RunRow, found: log.RequestRow | None, body: dict[str, Any]) -> None:
    """With no worker to say so, refuse now what would be refused later."""
    decision = parse_decision(body)
    if found is None or found.outcome is not None:
        raise Refused("not_open", f"Run '{row.id}' has no open request '{decision.request}'.")
    judge(found.request, decision, time.time(), groups_of(decision.by, connection.config.groups))


async def send(
    connection: Connection, row: runs.RunRow, name: str, data: Any, event_id: str | None, by: str | None = None
) -> Receipt:
    about = {"name": name, "id": event_id or secrets.token_hex(8), "by": by or whoami()}
    body = to_plain({**about, "data": data})
    if not is_event(body) or len(encoded := encode(body)) > EVENT_BYTES:
        raise InvalidError("invalid_input", f"{EVENT_FORM} It can hold at most 1 MiB.")
    served = await changes.count_workers(connection.database, row.queue) > 0
    try:
        return await _deliver(connection, row, wire.EVENT, body["id"], encoded, served=served)
    except Refused as refusal:
        return await _turn_away(connection, row, {"kind": "event", **about}, refusal)


async def cancel(connection: Connection, row: runs.RunRow, by: str) -> None:
    """The name travels as the reason, so it is in Temporal's history as well as in the audit trail."""
    check_name("name", by)
    with explained():
        await connection.temporal.get_workflow_handle(row.id).cancel(reason=f"by {by}")
    await changes.announce_signal(connection.database, row.id)


async def _turn_away(connection: Connection, row: runs.RunRow, attempt: dict[str, Any], refusal: Refused) -> Receipt:
    await log.record_act(connection.database, row.id, {**attempt, "refused": refusal.code, "reason": refusal.message})
    return Receipt(status="refused", run=row.id, code=refusal.code, reason=refusal.message)


async def _deliver(
    connection: Connection, row: runs.RunRow, kind: str, sent_id: str, body: bytes, *, served: bool
) -> Receipt:
    """Signal, and read the run's own reply from its log. Raises Refused if the run ended without seeing it."""
    ended = Refused("not_open", f"Run '{row.id}' is over.")
    if not await signal(connection, row, kind, body):
        raise ended
    began, after, over = time.monotonic(), row.seq, False
    with connection.changes.watching(row.id) as changed:
        while served:
            for event in await log.read(connection.database.patient(), row.id, after, kinds=[kind]):
                if event.get("id") == sent_id:
                    status: Any = "refused" if "refused" in event else "counted"
                    return Receipt(status=status, run=row.id, code=event.get("refused"), reason=event.get("reason"))
            if over:
                raise ended
            if (waited := time.monotonic() - began) > REPLY_SECONDS:
                break
            await connection.changes.wait(changed)
            # Once the signal is stored, an outage must not read as a failure to send it.
            with suppress(PerdureError):
                over = waited > 1 and await _is_over(connection, row)
            if over:
                # A worker that died may have logged events that were then replaced, which moves the reply up.
                after = row.origin.first_seq
    return Receipt(status="queued", run=row.id)


async def _is_over(connection: Connection, row: runs.RunRow) -> bool:
    return await reconcile(connection, row) is None and (await connection.row(row.id)).status not in runs.OPEN
