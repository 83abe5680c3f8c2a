"""Keeps the values of secrets out of whatever is stored or shown."""

import json
import os
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from perdure.config import Config

HIDDEN = "[redacted]"

SECRET_NAME = re.compile(r"(?:^|_)(?:\w*KEY|\w*TOKEN|\w*SECRET|\w*PASSWORD|PASSWD|PASS|CREDENTIALS?)(?:_|$)", re.I)
# Names such as TOKEN_URL and KEY_FILE describe a secret without holding one.
DESCRIBING_NAME = re.compile(r"_(?:URL|URI|ENDPOINT|FILE|PATH|DIR|NAME|HEADER|ENV|TYPE|LIMIT)$", re.I)
# The last word of a line such as `Authorization: Bearer abc`.
SECRET_HEADER = re.compile(r"^[^:\n]*(?:auth|key|token|secret)[^:\n]*:(?:.*[ \t])?(\S+)[ \t\r]*$", re.I | re.M)
URL_PASSWORD = re.compile(r"(://[^\s/:@\"']{0,256}:)([^\s/\"]{1,1024})(?=@)")
PASSWORD_SETTING = re.compile(r"(?:^|[?&\s])password=([^&\s]+)")
# A plain word, or what people give a local server in place of a key.
WORD = re.compile(r"[A-Z]?[a-z]{1,19}|[A-Z]{1,20}|(?i:(?:sk-)?(?:not?|no[-_]key)[-_](?:needed|required|used|key))")
PATH = re.compile(r"(?:~|\.{1,2})?(?:/[a-z0-9_.-]+)+/?|/(?:home|Users|etc|var|run|tmp|opt|usr)/.*")


class Redactor:
    """Knows the secrets that the environment held when it was made."""

    def __init__(self, config: Config) -> None:
        names = {"OPENAI_API_KEY", "TEMPORAL_API_KEY"}
        names |= {model.api_key_env for model in config.models.values() if model.api_key_env}
        names |= {secret.env for secret in config.secrets.values()}
        names |= {webhook.secret_env for webhook in config.webhooks.values()}
        names |= {name for server in config.mcp.values() for name in server.env if _looks_secret(name)}
        database = os.environ.get("PERDURE_DATABASE_URL", "")
        declared = {os.environ.get(name, "").strip() for name in names} | _passwords(database)
        guessed = {value.strip() for name, value in os.environ.items() if _looks_secret(name)}
        guessed |= set(SECRET_HEADER.findall(os.environ.get("OPENAI_CUSTOM_HEADERS", "")))
        guessed |= {password for value in os.environ.values() for password in _passwords(value)}

        distinct = [value for value in declared if len(value) >= 8] + [value for value in guessed if len(value) >= 12]
        self._in_data = _forms(value for value in distinct if not _ordinary(value))
        in_text = [value for value in guessed if len(value) >= 6 and not PATH.fullmatch(value)]
        # A short value, such as a local server's dummy key, is hidden only where it stands alone.
        patterns = [
            re.escape(form) if len(form) >= 8 else rf"(?<!\w){re.escape(form)}(?!\w)"
            for form in _forms([*in_text, *(value for value in declared if len(value) >= 3)])
        ]
        self._in_text = re.compile("|".join(patterns)) if patterns else None

    def text(self, text: str) -> str:
        """For errors, logs and spans, where hiding too much costs little."""
        if self._in_text:
            text = self._in_text.sub(HIDDEN, text)
        return URL_PASSWORD.sub(rf"\1{HIDDEN}", text)

    def data(self, data: Any) -> Any:
        """For results, where only unmistakable values are hidden. Without one, the same object comes back."""
        if not self._in_data:
            return data
        texts = "\0".join(_texts(data))
        found = [form for form in self._in_data if form in texts]
        return _hide(data, found) if found else data


def _looks_secret(name: str) -> bool:
    return bool(SECRET_NAME.search(name)) and not DESCRIBING_NAME.search(name)


def _ordinary(value: str) -> bool:
    return bool(WORD.fullmatch(value) or PATH.fullmatch(value))


def _passwords(address: str) -> set[str]:
    written = [match[2] for match in URL_PASSWORD.finditer(address)] + PASSWORD_SETTING.findall(address)
    return {*written, *map(unquote, written)}


def _forms(values: Iterable[str]) -> list[str]:
    """Each value as it may be spelt, longest first, so that none hides just a part of another."""
    forms: set[str] = set()
    for value in values:
        raw, escaped = os.fsencode(value), json.dumps(value)[1:-1]
        forms |= {value, quote(raw), quote(raw, safe=""), quote_plus(raw), repr(value)[1:-1]}
        forms |= {escaped, escaped.replace("/", "\\/"), json.dumps(value, ensure_ascii=False)[1:-1]}
    return sorted(forms, key=lambda form: (-len(form), form))


def _texts(data: Any) -> list[str]:
    texts, pending = [], [data]
    for value in pending:
        if isinstance(value, str):
            texts.append(value)
        elif isinstance(value, dict):
            pending += value
            pending += value.values()
        elif isinstance(value, list):
            pending += value
    return texts


def _hide(data: Any, forms: list[str]) -> Any:
    if isinstance(data, dict):
        return {_hide(key, forms): _hide(value, forms) for key, value in data.items()}
    if isinstance(data, list):
        return [_hide(item, forms) for item in data]
    if isinstance(data, str):
        for form in forms:
            data = data.replace(form, HIDDEN)
    return data
