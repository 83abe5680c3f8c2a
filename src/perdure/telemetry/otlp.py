"""What OpenTelemetry's standard variables say about where traces and metrics go."""

import os
from typing import Literal

from opentelemetry.sdk.resources import Resource


def protocol(signal: Literal["TRACES", "METRICS"]) -> Literal["grpc", "http"] | None:
    """None if this signal is not to be exported."""

    def setting(name: str) -> str:
        return os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")

    if "otlp" not in (os.environ.get(f"OTEL_{signal}_EXPORTER") or ("otlp" if setting("ENDPOINT") else "none")):
        return None
    return "grpc" if setting("PROTOCOL") == "grpc" else "http"


def resource() -> Resource:
    found = Resource.create()
    unnamed = str(found.attributes["service.name"]).startswith("unknown_service")
    return found.merge(Resource({"service.name": "perdure"})) if unnamed else found
