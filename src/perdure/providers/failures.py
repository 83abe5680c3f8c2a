"""What a server's complaint means, and whether another attempt could succeed."""

import re
from base64 import b64encode
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from perdure.config import FILE_NAME
from perdure.errors import CallError
from perdure.providers.endpoints import Endpoint
from perdure.providers.outside_json import mend
from perdure.tools.retry_after import retry_after

_QUOTA = re.compile(
    r"insufficient.(quota|balance|credit)|credit.balance|billing_not_active|spend_limit_exceeded|billing_hard_limit"
)
_TOO_LONG = re.compile(
    r"context.(length|size|window)|(prompt|input) is too long|request_too_large|exceeds the maximum number of tokens"
)
_BAD_KEY = re.compile(r"invalid.api.key|api.key.(not.valid|invalid)|incorrect api key")
_NO_MODEL = re.compile(
    r"model_not_found|model_decommissioned|model not exist|not a valid model|(invalid|unknown).model\b"
)
_FILTERED = re.compile(r"content_filter|content_policy|moderation")


class Complaint(Exception):
    """An error status, or an error inside a reply that began well."""

    def __init__(self, status: int | None, error: Any, headers: Mapping[str, str]) -> None:
        if isinstance(error, list) and error:
            error = error[0]
        if isinstance(error, dict):
            error = error.get("error") or error
        fields = error if isinstance(error, dict) else {"message": error}
        inner = (fields.get(name) for name in ("status_code", "code"))
        self.status = status or next((code for code in inner if isinstance(code, int) and 400 <= code < 600), None)
        if self.status is None and fields.get("type") == "invalid_request_error":
            self.status = 400
        self.headers = headers
        self.said = _said(fields)[:20_000]
        self.words = " ".join([*(str(fields.get(name) or "") for name in ("type", "code", "param")), self.said]).lower()


class Unreachable(CallError):
    """No connection was made, so the request cost nothing."""


def classify(complaint: Complaint, endpoint: Endpoint) -> CallError:
    code, retry, advice = _meaning(complaint.status or 500, complaint.words, endpoint)
    if (told := complaint.headers.get("x-should-retry")) in ("true", "false"):
        retry = told == "true"
    status = f" with {complaint.status}" if complaint.status else ""
    said = redact(complaint.said, endpoint).rstrip(".") or "no reason given"
    message = f"{endpoint} failed{status}: {said}. {advice}".strip()
    return CallError(code, message, retry=retry, retry_after=retry_after(complaint.headers) if retry else None)


def redact(text: str, endpoint: Endpoint) -> str:
    """Outside text as one short printable line, without the credentials that servers like to echo."""
    login = endpoint.login
    query = [value for _, value in parse_qsl(endpoint.parts.query)]
    secrets = {endpoint.key, login, login.rpartition(":")[2], b64encode(login.encode()).decode(), *query}
    for secret in sorted(filter(None, secrets | {endpoint.parts.query}), key=len, reverse=True):
        # A short placeholder key such as "x" must not eat the letters of other words.
        text = re.sub(re.escape(secret) if len(secret) > 7 else rf"(?<!\w){re.escape(secret)}(?!\w)", "[hidden]", text)
    text = re.sub(r"\bsk-[\w*.-]{6,}", "[hidden]", text)
    return " ".join("".join(c if c.isprintable() else " " for c in mend(text[:600])).split())


def _meaning(status: int, words: str, endpoint: Endpoint) -> tuple[str, bool, str]:
    if status == 402 or _QUOTA.search(words):
        return "quota_exhausted", False, "Add credit or raise the account's limit, then retry the run."
    if status == 429:
        return "rate_limited", True, f"If this keeps happening, set a rate under [limits.models] in {FILE_NAME}."
    if status == 413 or _TOO_LONG.search(words):
        return "context_too_long", False, "Shorten the prompt or the history, or use a model with a larger context."
    if status < 500 and _FILTERED.search(words):
        return "refused", False, "Change the prompt or the model."
    if status < 500 and (status == 404 or _NO_MODEL.search(words)):
        return "unknown_model", False, "Check the model's name, and the base URL (most end in /v1)."
    if status in (401, 403) or _BAD_KEY.search(words):
        fix = f"Check {endpoint.key_env}." if endpoint.key_env else f"Give the model an api_key_env in {FILE_NAME}."
        return "bad_key", False, fix
    if "tool_use_failed" in words or "json_validate_failed" in words:
        return "wrong_shape", True, "The model wrote JSON that the server rejected."
    if status in (408, 504, 524):
        return "timeout", True, ""
    if status == 409 or (status >= 500 and status not in (501, 505)):
        return "model_unavailable", True, ""
    if status < 400:
        return "bad_request", False, "Redirects are not followed: set the base URL to the final address."
    return "bad_request", False, "Check the node's settings against what this model accepts."


def _said(fields: dict[str, Any]) -> str:
    said = fields.get("message") or fields.get("detail") or ""
    if isinstance(said, dict):
        said = said.get("detail") or said
    if isinstance(said, list):
        # Validation errors also repeat the request, which must not be read as part of the complaint.
        said = "; ".join(f"{item.get('loc')}: {item.get('msg')}" if isinstance(item, dict) else "" for item in said)
    metadata = fields.get("metadata")
    upstream = metadata.get("raw") if isinstance(metadata, dict) else None
    return f"{said}: {upstream}" if upstream else str(said)
