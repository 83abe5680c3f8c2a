"""Questions that flows put to clients which name no session."""

from perdure.store.database import Database


async def note(database: Database, run: str, conversation: str) -> None:
    query = """INSERT INTO perdure.questions SELECT id, $2 FROM perdure.runs WHERE id = $1 FOR KEY SHARE
        ON CONFLICT (run) DO UPDATE SET conversation = $2"""
    await database.fetch(query, run, conversation)


async def take(database: Database, conversation: str) -> str | None:
    """The run that asked. Only one answer gets it."""
    query = """DELETE FROM perdure.questions WHERE run = (
        SELECT run FROM perdure.questions JOIN perdure.runs ON id = run WHERE conversation = $1
        ORDER BY started_at DESC LIMIT 1 FOR UPDATE OF questions SKIP LOCKED
    ) RETURNING run"""
    run: str | None = await database.value(query, conversation)
    return run
