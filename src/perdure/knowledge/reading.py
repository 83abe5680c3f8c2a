"""From a file's bytes to its passages. Binary and large files are read in a process that may crash or be killed."""

import asyncio
import json
import resource
import sys
from contextlib import suppress
from importlib import import_module

from perdure.knowledge.passages import Piece, Unreadable, cut

SMALL_BYTES = 200_000
MAX_SECONDS = 300
MAX_MEMORY = 2 * 2**30

Reading = tuple[list[Piece], str | None]
"""The passages, and a warning if a part of the file gave none."""


async def read(form: str, data: bytes) -> Reading:
    if form not in ("pdf", "word") and len(data) <= SMALL_BYTES:
        return await asyncio.to_thread(parse, form, data)
    pipe = asyncio.subprocess.PIPE
    # -P: a file in the project must not stand in for a module. Its own session keeps Ctrl-C from it.
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, form, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    )
    try:
        said, _ = await child.communicate(data)
    finally:
        with suppress(ProcessLookupError):
            child.kill()
    if child.returncode:
        limits = f"{MAX_SECONDS} seconds and {MAX_MEMORY >> 30} GiB of memory"
        raise Unreadable(f"Its reader crashed, or passed the limits of {limits}. Save it again, or split it.")
    result = await asyncio.to_thread(json.loads, said)
    if isinstance(result, str):
        raise Unreadable(result)
    return [Piece(*piece) for piece in result[0]], result[1]


def parse(form: str, data: bytes) -> Reading:
    warnings: list[str] = []
    pieces = cut(import_module(f"perdure.knowledge.readers.{form}").blocks(data, warnings.append))
    return pieces, " ".join(warnings) or None


def _main(form: str) -> None:
    for limit, most in ((resource.RLIMIT_CPU, MAX_SECONDS), (resource.RLIMIT_DATA, MAX_MEMORY)):
        with suppress(ValueError):  # A lower limit stands already.
            resource.setrlimit(limit, (most, most))
    try:
        print(json.dumps(parse(form, sys.stdin.buffer.read())))
    except Unreadable as error:
        print(json.dumps(str(error)))


if __name__ == "__main__":
    _main(sys.argv[1])
