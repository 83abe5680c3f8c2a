"""Looks at what Perdure stored: whether its tables agree with Temporal's history, and whether a secret got in."""

import json
import zlib
from contextlib import suppress

from perdure.releases import histories
from perdure.store import log
from tests.chaos import ledger

# The journal does not say when a result came, so Postgres is told to note it.
WITNESS = """
CREATE TABLE public.saved (outcome bytea, at float8 DEFAULT extract(epoch FROM clock_timestamp()));
CREATE FUNCTION public.note_saved() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN INSERT INTO public.saved VALUES (NEW.outcome); RETURN NULL; END';
CREATE TRIGGER note_saved AFTER INSERT OR UPDATE ON perdure.journal
FOR EACH ROW WHEN (NEW.state = 'done') EXECUTE FUNCTION public.note_saved();
"""


async def saved_times(database):
    rows = await database.fetch("SELECT * FROM public.saved ORDER BY at DESC")
    return {label: row["at"] for row in rows for label, _ in ledger.TOKEN.findall(row["outcome"].decode())}


async def disagreements(connection, runs, search):
    """The log of each run must be exactly what a replay of its history gives, and end as its workflow did."""
    for first in range(0, len(runs), 50):
        logs = {run.id: await log.read(connection.database, run.id) for run in runs[first : first + 50]}
        found = {run: await histories.fetch(connection, run, histories.executions_of(logs[run])) for run in logs}
        every = [history for own in found.values() for history in own]
        replayed = {one.execution: one for one in await histories.replay_histories(every)}
        for history in every:
            search.look("history", b"".join(event.SerializeToString() for event in history.events))
        for run in runs[first : first + 50]:
            executions = [replayed[history.run_id] for history in found[run.id]]
            told = [event for one in executions for event in one.events]
            status = (await connection.temporal.get_workflow_handle(run.id).describe()).status.name.lower()
            if fault := next((one.fault for one in executions if one.fault), None):
                yield f"tables: the history of {run.id} does not replay: {fault}"
            elif told != logs[run.id]:
                pairs = zip([*told, None], [*logs[run.id], None], strict=False)
                odd = next(pair for pair in pairs if pair[0] != pair[1])
                yield f"tables: for {run.id}, history and log have {json.dumps(odd)[:900]}"
            elif status != run.status:
                yield f"tables: {run.id} is {run.status}, and its workflow is {status}"
    ids = [run.id for run in runs]
    for row in await log.open_requests(connection.database, ids):
        yield f"tables: {row.run} is over, and its request {row.request.id} is open"
    unsettled = "SELECT run, call FROM perdure.journal WHERE state <> 'done' AND run = ANY($1)"
    for row in await connection.database.fetch(unsettled, ids):
        yield f"tables: {row['run']} is over, and the journal has no result of {row['call']}"


class Search:
    """Looks for secrets. It also looks for `signs`, which are known to be there, to show that it can see."""

    def __init__(self, secrets, signs):
        self._secrets = [secret.encode() for secret in secrets]
        self._signs = signs
        self._leaks, self._seen = set(), set()

    def look(self, place, data):
        if any(secret in data for secret in self._secrets):
            self._leaks.add(place)
        self._seen |= {name for name, sign in self._signs.items() if place.endswith(name) and sign in data}

    async def look_in_tables(self, database):
        for table in await database.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'perdure'"):
            for row in await database.fetch(f"SELECT * FROM perdure.{table[0]}"):
                for value in row:
                    with suppress(zlib.error, TypeError):
                        value = zlib.decompress(value)
                    self.look(f"table {table[0]}", value if isinstance(value, bytes) else str(value).encode())

    def look_in_files(self, folder):
        for path in folder.rglob("*"):
            # Postgres removes files as it goes.
            with suppress(FileNotFoundError):
                if path.is_file():
                    self.look(str(path.relative_to(folder)), path.read_bytes())

    def findings(self):
        yield from (f"secret: found in {place}" for place in sorted(self._leaks))
        yield from (f"search: saw nothing in {name}" for name in self._signs.keys() - self._seen)
