"""Which hosts a request, and a named secret, may go to."""

import os
import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from yarl import URL

from perdure.config import Config
from perdure.errors import CallError, suggest

CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@dataclass(frozen=True)
class Credential:
    header: str
    value: str = field(repr=False)
    hosts: list[str]


def credential(name: str, config: Config) -> Credential:
    secret = config.secrets.get(name)
    if secret is None:
        raise CallError("unknown_secret", f"perdure.toml has no [secrets.{name}]. {suggest(name, config.secrets)}")
    value = os.environ.get(secret.env, "").strip()
    if not value or CONTROL.search(value):
        state = "holds a control character" if value else "is not set"
        raise CallError("missing_secret", f"The secret '{name}' needs {secret.env}, which {state} on this worker.")
    usual = "Bearer " if secret.header.lower() == "authorization" else ""
    return Credential(secret.header, (usual if secret.prefix is None else secret.prefix) + value, secret.hosts)


def secret_refused(name: str, url: URL) -> CallError:
    fix = f"If it should go there, add that to hosts under [secrets.{name}] in perdure.toml."
    return CallError("forbidden_host", f"The secret '{name}' is not declared for {url.host_port_subcomponent}. {fix}")


def host_matches(url: URL, patterns: list[str]) -> bool:
    """A pattern is a glob for the host, with an optional port: `*.example.com`, `localhost:8080`, `[::1]:8080`."""
    for pattern in patterns:
        parts = re.fullmatch(r"\[?(.*?)\]?(?::(\d+|\*))?", pattern.lower())
        if parts and parts[2] in (None, "*", str(url.port)):
            spellings = (url.raw_host or "", url.host or "")
            if any(fnmatchcase(host.lower(), parts[1]) for host in spellings):
                return True
    return False


def same_origin(one: URL, other: URL) -> bool:
    return (one.scheme, one.raw_host, one.port) == (other.scheme, other.raw_host, other.port)


def shown(url: URL) -> str:
    """For messages: a query may hold a key."""
    return f"{url.scheme}://{url.host_port_subcomponent}{url.raw_path}"[:300]
