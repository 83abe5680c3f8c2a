"""What Postgres holds of a user, apart from what goes with their runs."""

from perdure.store.database import Database
from perdure.store.runs import RunRow

_SESSIONS = "FROM perdure.sessions WHERE queue = $1 AND owner = $2"
_FACTS = "FROM perdure.facts WHERE queue = $1 AND writer = $2"
_RUNS = "FROM perdure.runs WHERE queue = $1 AND end_user = $2"


async def count(database: Database, queue: str, user: str) -> dict[str, int]:
    query = f"""SELECT (SELECT count(*) {_RUNS}) AS runs, (SELECT count(*) {_SESSIONS}) AS sessions,
        (SELECT coalesce(sum(sent), 0) {_SESSIONS}) AS messages, (SELECT count(*) {_FACTS}) AS facts"""
    return dict((await database.fetch(query, queue, user))[0].items())


async def runs_of(database: Database, queue: str, user: str, limit: int) -> list[RunRow]:
    """The open ones first, so that none is left to keep a finished one of its lineage."""
    query = f"SELECT * {_RUNS} ORDER BY status NOT IN ('running', 'waiting') LIMIT $3"
    return [RunRow.from_row(row) for row in await database.fetch(query, queue, user, limit)]


async def remove_sessions(database: Database, queue: str, user: str) -> None:
    async with database.transaction() as sql:
        await sql.execute(
            f"WITH gone AS (DELETE {_SESSIONS} RETURNING key) SELECT pg_notify('perdure', key) FROM gone",
            queue,
            user,
            timeout=600,
        )


async def remove_rest(database: Database, queue: str, user: str) -> None:
    async with database.transaction() as sql:
        await sql.execute(f"DELETE {_FACTS}", queue, user, timeout=600)
        await sql.execute("DELETE FROM perdure.cache WHERE end_user = $1", user, timeout=600)
        await sql.execute("DELETE FROM perdure.feedback WHERE queue = $1 AND speaker = $2", queue, user, timeout=600)


async def close_run(database: Database, run: str) -> None:
    """Its workflow is gone. The fence shuts out whatever a worker still logs for it."""
    query = "UPDATE perdure.runs SET status = 'cancelled', fence = ARRAY[attempt, 2 ^ 62]::bigint[] WHERE id = $1"
    await database.fetch(query, run)
