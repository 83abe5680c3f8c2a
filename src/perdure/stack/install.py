"""Install conda packages: `python -m perdure.stack.install PREFIX SPEC...`. A failure's cause goes to stdout."""

import asyncio
import os
import re
import shutil
import sys
from pathlib import Path

import rattler
from filelock import FileLock
from rattler.networking import Client, RetryMiddleware

from perdure.stack.programs import COMPLETE


async def install(prefix: Path, specs: list[str]) -> None:
    downloads = prefix.parent / "downloads"
    channel = os.environ.get("PERDURE_CONDA_CHANNEL") or "conda-forge"
    client = Client([RetryMiddleware()])
    records = await rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", client=client, show_progress=False)


def main(prefix: Path, specs: list[str]) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if (prefix / COMPLETE).exists():
            return
        if prefix.exists():
            shutil.rmtree(prefix)
        asyncio.run(install(prefix, specs))
        (prefix / COMPLETE).touch()


if __name__ == "__main__":
    status = 0
    try:
        main(Path(sys.argv[1]), sys.argv[2:])
    except Exception as error:
        # A mirror's address may hold a password or a token.
        print(re.sub(r"(?<=://)[^/\s]*@|(?<=/)t/[^/\s]+/", "", str(error)), flush=True)
        status = 1
    # Rattler's threads may still call into Python while the interpreter shuts down.
    os._exit(status)
