"""The doctor's checks. None starts, installs, changes or spends anything."""

import asyncio
import os
from dataclasses import dataclass, replace
from typing import Any, Literal

import asyncpg
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest

from perdure.cli.logs import route_logs
from perdure.cli.project import flow_files
from perdure.cli.screen import Screen
from perdure.cli.words import counted, database_place
from perdure.config import FILE_NAME, Config, load_config
from perdure.encryption import Keys
from perdure.errors import CallError, FlowError, PerdureError
from perdure.flows import load_flow
from perdure.providers.endpoints import HOW_TO_CONFIGURE, chain, resolve
from perdure.secrets import Redactor
from perdure.stack import Service, Stack
from perdure.starter.connection import connect_temporal, explained, task_queue, temporal_settings
from perdure.store.changes import count_workers
from perdure.store.database import Database
from perdure.store.keys import keys_in_use

SERVICE_SECONDS = 8
MODEL_SECONDS = 3
_START = "`perdure up` starts it, as does any command that needs it."
_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "failed": ("✗", "red")}


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str | None = None


async def examine() -> list[Finding]:
    route_logs()
    try:
        config, settings = load_config(), temporal_settings()
        config.environment  # noqa: B018
        for name in config.models:
            chain(config, name)
        embedded = "target_host" not in settings
        services = {service.name: service for service in Stack().status()} if embedded else {}
    except PerdureError as error:
        findings = [Finding("Settings", "failed", error.message, "Correct it, and the other checks can run.")]
        config = Config()
    else:
        temporal, postgres, *models = await asyncio.gather(
            _temporal(settings, services.get("temporal")),
            _postgres(task_queue(config, embedded=embedded), services.get("postgres")),
            *(_model(config, name, services.get("model")) for name in dict.fromkeys(["default", *config.models])),
        )
        findings = [*_settings(config), *temporal, *postgres, *(one for found in models for one in found)]
        findings.append(_flows(config))
    redactor = Redactor(config)
    return [replace(finding, detail=redactor.text(finding.detail)) for finding in findings]


def show_findings(findings: list[Finding]) -> None:
    rows = []
    for finding in findings:
        rows.append((f"{_MARKS[finding.status][0]} {finding.name}", finding.detail))
        rows += [("", f"→ {finding.fix}")] if finding.fix else []
    Screen.for_results().facts(rows, "", styles=dict(_MARKS.values()))


def _settings(config: Config) -> list[Finding]:
    file = config.root / FILE_NAME
    findings = [Finding("Settings", "ok", str(file) if file.is_file() else f"the defaults: there is no {FILE_NAME}")]
    for name, secret in config.secrets.items():
        if not os.environ.get(secret.env):
            findings.append(Finding(f"Secret {name}", "warning", "Its variable is empty.", "Set it where workers run."))
    return findings


async def _temporal(settings: dict[str, Any], embedded: Service | None) -> list[Finding]:
    if embedded and not embedded.running:
        return [Finding("Temporal", "failed", "The embedded server is not running.", _START)]
    settings = {"target_host": embedded.address} if embedded else settings
    fix = f"Read {embedded.log}." if embedded else "Check TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, TLS and the key."
    try:
        async with asyncio.timeout(SERVICE_SECONDS):
            temporal = await connect_temporal(settings)
            with explained():
                await temporal.workflow_service.describe_namespace(
                    DescribeNamespaceRequest(namespace=temporal.namespace)
                )
    except (PerdureError, TimeoutError) as error:
        return [Finding("Temporal", "failed", str(error) or f"{settings['target_host']} does not answer.", fix)]
    more = f"embedded; its UI is at {embedded.ui_url}" if embedded else f"namespace {temporal.namespace}"
    return [Finding("Temporal", "ok", f"{settings['target_host']}, {more}")]


async def _postgres(queue: str, embedded: Service | None) -> list[Finding]:
    external = os.environ.get("PERDURE_DATABASE_URL")
    if not (dsn := external or (embedded and embedded.address)):
        if embedded:
            return [Finding("Postgres", "failed", "The embedded server is not running.", _START)]
        return [Finding("Postgres", "failed", "An external Temporal needs one.", "Set PERDURE_DATABASE_URL.")]
    fix = f"Read {embedded.log}." if embedded and not external else "Check PERDURE_DATABASE_URL, and the server."
    try:
        # Not `Database.connect`, which would migrate the schema.
        async with asyncio.timeout(SERVICE_SECONDS), asyncpg.create_pool(dsn, min_size=0) as pool:
            workers = await count_workers(Database(dsn, pool), queue)
            if await pool.fetchval("SELECT to_regclass('perdure.keys')"):
                await keys_in_use(pool, Keys())
    except (PerdureError, TimeoutError, asyncpg.PostgresError) as error:
        return [Finding("Postgres", "failed", str(error) or "It does not answer.", fix)]
    except ValueError:  # Its text may quote the password.
        return [Finding("Postgres", "failed", "The address is not a postgresql://user@host/database URL.", fix)]
    serve = "Timers and schedules need " + ("`perdure up` or " if embedded else "") + "`perdure worker`."
    return [
        Finding("Postgres", "ok", database_place(dsn) if external else "embedded"),
        Finding("Workers", "ok", f"{workers} on {queue}")
        if workers
        else Finding("Workers", "warning", f"none on {queue}", serve),
    ]


async def _model(config: Config, name: str, small: Service | None) -> list[Finding]:
    title = "Model" if name == "default" else f"Model {name}"
    try:
        endpoint = resolve(config, name if name in config.models else None)
    except CallError as error:
        return [Finding(title, "warning", error.message)]
    if endpoint is None:
        stand_in = ", so the small local one answers" if small else ""
        return [Finding(title, "warning", f"None is configured{stand_in}.", HOW_TO_CONFIGURE)]

    from perdure.providers.connections import Connections

    connections = Connections()
    try:
        # Listing models is free, and tries the address and the key.
        async with asyncio.timeout(MODEL_SECONDS):
            only = await connections.only_model(endpoint)
    except (CallError, TimeoutError) as error:
        if not (isinstance(error, CallError) and error.code == "unknown_model" and endpoint.model):
            detail = str(error) or f"{endpoint.address} does not answer."
            return [Finding(title, "warning", detail, "Check the model's address and key.")]
        only = ""
    finally:
        await connections.close()
    return [Finding(title, "ok", f"{endpoint.model or only} at {endpoint.address}")]


def _flows(config: Config) -> Finding:
    if not (files := flow_files(config)):
        return Finding("Flows", "warning", "There are none in workflows/.", "`perdure init` writes one.")
    broken = []
    for file in files:
        try:
            load_flow(file, config)
        except FlowError as error:
            broken.append(str(error.problems[0]))
    if broken:
        return Finding("Flows", "warning", "\n".join(broken[:5]), "`perdure validate` lists every problem.")
    return Finding("Flows", "ok", f"{counted(len(files), 'flow')}, with no problems")
