"""Questions that flows put to clients which name no session."""

from perdure.store.database import Database

_NOTE = """INSERT INTO perdure.questions SELECT id, $2 FROM perdure.runs WHERE id = $1 FOR KEY SHARE
ON CONFLICT DO NOTHING"""
_TAKE = """
UPDATE perdure.questions SET answer = $2 WHERE conversation = $1 AND run = (
    SELECT run FROM perdure.questions JOIN perdure.runs ON id = run
    WHERE conversation = $1 AND coalesce(answer, $2) = $2
    ORDER BY answer IS NULL, started_at DESC LIMIT 1 FOR UPDATE OF questions
) RETURNING run
"""


async def note(database: Database, run: str, conversation: str) -> None:
    await database.fetch(_NOTE, run, conversation)


async def take(database: Database, conversation: str, answer: str) -> str | None:
    """The run that asked. Only one answer gets it, however often that is sent."""
    run: str | None = await database.value(_TAKE, conversation, answer)
    return run
