"""Results go to stdout and progress to stderr. Neither lets a value steer the terminal."""

import json
import re
import sys
from typing import Any

# Control characters, the marks that reorder a line, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def clean(text: str) -> str:
    """The text, with anything that a terminal would obey written as an escape."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str) -> None:
    sys.stdout.write(f"{clean(text)}\n")
    sys.stdout.flush()


def note(text: str) -> None:
    # One write, since two services can report at once.
    sys.stderr.write(f"{clean(text)}\n")


def print_json(value: Any) -> None:
    """Plain data, pydantic models, or plain data that holds them."""
    text = json.dumps(value, indent=2, default=lambda model: model.model_dump(mode="json"))
    sys.stdout.write(f"{text}\n")
    sys.stdout.flush()
