"""A worker of a chaos run. It writes its spans to a file, and can have a fault planted in it."""

import asyncio
import logging
import os
import time

from opentelemetry.sdk.trace.export import ConsoleSpanExporter

from perdure import Client, Worker
from perdure.activities import attempt
from perdure.core import inbox
from perdure.core.signature import Signature
from perdure.worker import worker
from tests.chaos import ledger


def forgetful():
    """The journal never finds a model call again."""
    key = attempt.call_key
    attempt.call_key = lambda lineage, call, asked: key(lineage, call, [asked, call.kind == "model" and time.time()])


def blind():
    """Every write is taken for idempotent."""
    Signature.repeatable, failed = True, attempt.Recorder.failed

    def retry_anyway(self, entry, error, signature):
        error.retry |= error.unknown
        return failed(self, entry, error, signature)

    attempt.Recorder.failed = retry_anyway


def deaf():
    """A rejection is taken for an approval."""
    parse = inbox.parse_decision
    inbox.parse_decision = lambda said: parse(
        said | {"decision": "approved"} if said["decision"] == "rejected" else said
    )


def loose():
    """Secrets are not blanked out of results."""
    worker.Redactor.data = lambda self, data: data


PLANTS = {plant.__name__: plant for plant in (forgetful, blind, deaf, loose)}


async def main(name):
    with ledger.path().with_name(f"{name}.spans").open("w") as spans:
        exporter = ConsoleSpanExporter(out=spans, formatter=lambda span: span.to_json(indent=None) + "\n")

        class Traced(Worker):
            def __init__(self, client, grace):
                super().__init__(client, grace=grace, span_exporter=exporter)

            async def __aenter__(self):
                await super().__aenter__()
                logging.info("Worker %s is up", name)
                ledger.note("up", name)

        worker.Worker = Traced
        async with Client() as client:
            await worker.serve(client)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(created).1f %(levelname)s %(name)s %(message)s")
    for planted in os.environ["CHAOS_PLANTS"].split():
        PLANTS[planted]()
    asyncio.run(main(os.environ["CHAOS_WORKER"]))
