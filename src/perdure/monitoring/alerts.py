"""Alert rules. A tier's call is made by a run of its own, so it has every run's retries, journal and trace."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field

from perdure.config import FILE_NAME, AlertRule, Config, Tier
from perdure.core.flow import Flow, Program
from perdure.core.plain import decode, encode
from perdure.errors import FlowError, InvalidError, PerdureError, suggest
from perdure.flows import load_flow
from perdure.starter import choosing, starting
from perdure.starter.connection import Connection
from perdure.store import incidents
from perdure.tools.threads import in_thread

logger = logging.getLogger("perdure")

FLOW = "perdure-alert"
_INPUTS = {
    "rule": "string",
    "flow": "string",
    "incident": "integer",
    "tier": "integer",
    "threshold": "number",
    "rate": "number",
    "runs": "integer",
    "failed": "integer",
    "fallback": "string",
    "text": "string",
}


class Incident(BaseModel):
    """`tier` is the highest reached, from 1. `runs` and `failed` are the window's at that moment."""

    id: int
    rule: str
    flow: str
    tier: int
    runs: int
    failed: int
    fallback: str | None = Field(description="The flow that takes new runs until a person resolves the incident.")
    opened_at: datetime
    closed_at: datetime | None
    closed_by: str | None
    notices: list[str] = Field([], description="The runs that made its calls.")


async def latest(connection: Connection, limit: int = 50) -> list[Incident]:
    rows = await incidents.latest(connection.database, connection.queue, limit)
    return [Incident.model_validate(dict(row)) for row in rows]


async def resolve(connection: Connection, rule: str, by: str) -> Incident:
    """New runs go back to the flow itself, and only runs that end from now on count towards the next incident."""
    if (row := await incidents.close(connection.database, connection.queue, rule, by)) is None:
        hint = "" if rule in connection.config.alerts else suggest(rule[:200], connection.config.alerts)
        raise PerdureError("unknown_incident", f"The rule '{rule[:200]}' has no open incident. {hint}".strip())
    return Incident.model_validate(dict(row))


async def check_rules(connection: Connection) -> None:
    """A misspelt name must show when the worker starts, and not in the middle of an incident."""
    for name, rule in connection.config.alerts.items():
        with _in_settings(name):
            for tier in filter(_calls, rule.tiers):
                _caller(connection.config, tier)
        for flow in filter(None, (rule.flow, rule.tiers[-1].fallback)):
            with _in_settings(f"{name}: the flow '{flow}'"):
                if (found := (await choosing.current(connection, flow)).flow.name) != flow:
                    raise InvalidError("invalid_settings", f"Its file calls it '{found}'. Give both one name.")


@contextmanager
def _in_settings(rule: str) -> Iterator[None]:
    try:
        yield
    except InvalidError as error:
        causes = [problem.message for problem in error.problems] if isinstance(error, FlowError) else [error.message]
        raise InvalidError("invalid_settings", f"{FILE_NAME}: alerts.{rule}: {' '.join(causes)}") from None


def _calls(tier: Tier) -> bool:
    return tier.tool is not None or tier.url is not None


def _caller(config: Config, tier: Tier) -> Program:
    node: dict[str, Any] = {"type": "tool", "tool": tier.tool, "args": tier.args}
    if tier.url is not None:
        body = "{{ inputs }}" if tier.body is None else tier.body
        node = {"type": "http", "method": "POST", "url": tier.url, "json": body, "secret": tier.secret}
        node |= {"idempotent": True, "retry": {"attempts": 10}}
    return load_flow(Flow.model_validate({"name": FLOW, "inputs": _INPUTS, "nodes": {"tell": node}}), config)


async def judge_rules(connection: Connection) -> None:
    """Any number of workers may do this at once."""
    for name, rule in connection.config.alerts.items():
        async with connection.database.transaction() as sql:
            await _judge(sql, connection.queue, name, rule)
    for notice in await incidents.owed(connection.database, connection.queue):
        # A worker with older settings leaves the notice to one that knows its tier.
        known = connection.config.alerts.get(notice["rule"])
        if known and notice["tier"] <= len(known.tiers) and _calls(tier := known.tiers[notice["tier"] - 1]):
            try:
                with _in_settings(notice["rule"]):
                    await _tell(connection, notice, tier)
            except InvalidError as error:
                logger.error("An alert could not be sent. %s", error)


async def _judge(sql: Any, queue: str, name: str, rule: AlertRule) -> None:
    await incidents.lock(sql, queue, name)
    window = timedelta(seconds=rule.window)
    runs, failed = await incidents.window(sql, queue, name, rule.flow, window)
    if not (reached := [tier for tier in rule.tiers if runs and failed / runs >= tier.errors]):
        await incidents.close_if_quiet(sql, queue, name, window)
        return
    await incidents.prolong(sql, queue, name)
    if runs < rule.min_runs:
        return
    fallback = reached[-1].fallback
    if not (incident := await incidents.raise_to(sql, queue, name, rule.flow, len(reached), runs, failed, fallback)):
        return
    text = f"{failed:,} of the last {runs:,} runs of {rule.flow} failed ({failed / runs:.0%})."
    text += f" New runs go to {fallback} until `perdure alerts resolve {name}`." if fallback else ""
    logger.warning("Alert %s, tier %s: %s", name, len(reached), text)
    facts = {"rule": name, "flow": rule.flow, "incident": incident["id"], "rate": failed / runs, "runs": runs}
    facts |= {"failed": failed, "fallback": fallback or "", "text": text}
    # A tier that a sudden rise skipped may tell other people than the top one does.
    for number, tier in enumerate(reached, 1):
        if _calls(tier):
            told = facts | {"tier": number, "threshold": tier.errors}
            await incidents.owe_notice(sql, incident["id"], number, encode(told))


async def _tell(connection: Connection, notice: Any, tier: Tier) -> None:
    """The run's id was settled with the notice, so a worker that dies here causes no second call."""
    program = await in_thread(lambda: _caller(connection.config, tier))
    starters = [f"alert:{notice['rule']}"]
    row = await starting.record(connection, program, decode(notice["data"]), run=notice["run"], starters=starters)
    await starting.launch(connection, row, program)
    await incidents.mark_started(connection.database, notice["incident"], notice["tier"])
