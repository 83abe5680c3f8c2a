"""Which model a request means, where it is served, and with which key."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from urllib.parse import SplitResult, quote, unquote, urlsplit

from perdure.config import FILE_NAME, Config, ModelConfig
from perdure.errors import CallError, suggest
from perdure.providers.request import LOCAL_PROVIDER

OPENAI_URL = "https://api.openai.com/v1"
OPENAI_MODEL = "gpt-5.4-mini"
LOCAL_MODEL = "small"
HOW_TO_CONFIGURE = f"Set OPENAI_API_KEY, or OPENAI_BASE_URL and PERDURE_MODEL, or name a model in {FILE_NAME}."

_PROVIDERS = {
    "api.openai.com": "openai",
    "api.anthropic.com": "anthropic",
    "api.deepseek.com": "deepseek",
    "api.groq.com": "groq",
    "api.mistral.ai": "mistral_ai",
    "api.x.ai": "x_ai",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "openrouter.ai": "openrouter",
}
AZURE = "azure.ai.openai"


@dataclass(frozen=True)
class Endpoint:
    """One model at one server. An empty `model` stands for the only one that the server lists.

    `ambient`: this is the server that the OPENAI_* variables describe.
    """

    name: str
    model: str
    settings: ModelConfig = field(repr=False)
    base_url: str = field(repr=False)
    key: str = field(default="", repr=False)
    key_env: str = "OPENAI_API_KEY"
    ambient: bool = False
    local: bool = False

    @cached_property
    def parts(self) -> SplitResult:
        return urlsplit(self.base_url)

    @cached_property
    def address(self) -> str:
        """The base URL without credentials or query: safe to show."""
        return f"{self.parts.scheme}://{self.parts.netloc.rpartition('@')[2]}{self.parts.path.rstrip('/')}"

    @cached_property
    def provider(self) -> str:
        """OpenTelemetry's name for the provider, else the host."""
        host = self.parts.hostname or ""
        if self.settings.api_version or host.endswith(".azure.com"):
            return AZURE
        return LOCAL_PROVIDER if self.local else _PROVIDERS.get(host, host)

    @property
    def login(self) -> str:
        return unquote(self.parts.netloc.rpartition("@")[0])

    @cached_property
    def query(self) -> str:
        """As it was written, with its question mark."""
        pairs = [pair for pair in self.parts.query.split("&") if pair]
        if version := self.settings.api_version:
            pairs = [*(pair for pair in pairs if not pair.startswith("api-version=")), f"api-version={quote(version)}"]
        return f"?{'&'.join(pairs)}" if pairs else ""

    def url(self, route: str) -> str:
        base = self.address
        if self.settings.api_version and "/openai/" not in self.parts.path.rstrip("/"):
            base = f"{base.removesuffix('/openai')}/openai/deployments/{quote(self.model, safe='')}"
        return f"{base}/{route}{self.query}"

    def __str__(self) -> str:
        return f"Model '{self.model or self.name}' at {self.address}"


def has_default_model(config: Config) -> bool:
    """False when a request that names no model goes to the small local one."""
    return "default" in config.models or any(map(_variable, ("OPENAI_BASE_URL", "OPENAI_API_KEY", "PERDURE_MODEL")))


def chain(config: Config, model: str | None) -> list[str | None]:
    """The model and then its fallbacks, depth first, each once."""
    first = model or "default"
    if first not in config.models:
        return [None if first == "default" else first]
    order: list[str | None] = []

    def visit(path: tuple[str, ...]) -> None:
        order.append(path[-1])
        for name in config.models[path[-1]].fallback:
            place = f"{FILE_NAME}: models.{path[-1]}.fallback"
            if name in path:
                raise CallError("invalid_settings", f"{place} makes a cycle: {' -> '.join((*path, name))}.")
            if name not in config.models:
                raise CallError("invalid_settings", f"{place}: no model '{name}'. {suggest(name, config.models)}")
            if name not in order:
                visit((*path, name))

    visit((first,))
    return order


def resolve(config: Config, model: str | None) -> Endpoint | None:
    """The endpoint for a name, a model id or the default. None means the small local model."""
    if model in config.models:
        return _endpoint(model, config.models[model].model, config.models[model])
    if model and (default := config.models.get("default")):
        # The default's prices and body fields belong to its own model.
        server = default.model_dump(include={"base_url", "api_key_env", "api_version"})
        return _endpoint(model, model, default if model == default.model else ModelConfig(model=model, **server))
    if not has_default_model(config):
        if model in (None, LOCAL_MODEL):
            return None
        hint = suggest(model or "", config.models)
        raise CallError("unknown_model", f"No server is set for model '{model}'. {HOW_TO_CONFIGURE} {hint}".strip())
    model_id = model or _variable("PERDURE_MODEL") or ("" if _default_url() != OPENAI_URL else OPENAI_MODEL)
    return _endpoint(model or (model_id if model_id in config.limits.models else "default"), model_id, _UNSET)


def local_endpoint(base_url: str) -> Endpoint:
    return Endpoint("default", LOCAL_MODEL, _FREE, base_url, local=True)


_UNSET = ModelConfig(model="")
_FREE = ModelConfig(model=LOCAL_MODEL, input_price=0, output_price=0)


def _endpoint(name: str, model: str, settings: ModelConfig) -> Endpoint:
    default_url = _default_url()
    url = (settings.base_url or default_url).rstrip("/")
    if not _is_http(url):
        place = f"{FILE_NAME}: the base_url of model '{name}'" if settings.base_url else "OPENAI_BASE_URL"
        raise CallError("invalid_settings", f"{place} must be an http or https address, such as {OPENAI_URL}.")
    ambient = url == default_url
    key_env = settings.api_key_env or ("OPENAI_API_KEY" if ambient else "")
    if key_env and not re.fullmatch(r"\w+", key_env, re.ASCII):
        raise CallError(
            "invalid_settings", f"{FILE_NAME}: api_key_env of '{name}' must name a variable, not hold a key."
        )
    key = _variable(key_env) if key_env else ""
    if not key and (settings.api_key_env or url == OPENAI_URL):
        fix = f"Set {key_env} where the worker runs." if key_env else f"Give it an api_key_env in {FILE_NAME}."
        raise CallError("bad_key", f"Model '{name}' has no key. {fix}")
    if not (key.isascii() and key.isprintable()):
        raise CallError("bad_key", f"{key_env} holds characters that no key has. Copy the key again.")
    return Endpoint(name, model, settings, url, key, key_env, ambient)


@lru_cache
def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False


def _default_url() -> str:
    return _variable("OPENAI_BASE_URL").rstrip("/") or OPENAI_URL


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
