"""What really happened, as the model, the tools and the people wrote it down. Perdure never sees this file.

Each call has a label that no other has, and each answer is a token that names its label and one making of it.
"""

import json
import os
import re
import secrets
import time
from pathlib import Path

TOKEN = re.compile(r"\(([\w/.-]+)#([0-9a-f]{8})\)")


def path():
    return Path(os.environ["CHAOS_LEDGER"])


def note(what, label, **facts):
    with path().open("ab", buffering=0) as file:
        file.write(json.dumps({"what": what, "label": label, "at": time.time(), **facts}).encode() + b"\n")


def call(what, label, using, worker, **facts):
    """Write a call down, and give its answer."""
    nonce = secrets.token_hex(4)
    note(what, label, nonce=nonce, using=TOKEN.findall(using), worker=worker, **facts)
    return token(label, nonce)


def token(label, nonce):
    return f"({label}#{nonce})"


def entries(label=None):
    """Read by line: tools call this, and a whole ledger in their threads would pass for a leak of the worker's."""
    wanted = "" if label is None else f'"label": "{label}",'
    with path().open() as lines:
        return [json.loads(line) for line in lines if wanted in line and line.endswith("\n")]
