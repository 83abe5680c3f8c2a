"""The dashboard's figures as OpenTelemetry metrics."""

from typing import TYPE_CHECKING, Self
from uuid import uuid4

from opentelemetry.sdk.resources import Resource

from perdure.telemetry import otlp
from perdure.telemetry.samples import Sample

if TYPE_CHECKING:
    from opentelemetry.sdk.metrics.export import MetricExporter

_SECONDS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60, 150, 600, 3600, 86400, 604800]
_CONFIDENCES = [step / 20 for step in range(1, 20)]


class Metrics:
    def __init__(self, exporter: MetricExporter) -> None:
        # Most processes export nothing, and are spared this import.
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

        # Workers count in turn, so a backend must keep their totals apart.
        resource = Resource({"service.instance.id": str(uuid4())}).merge(otlp.resource())
        self._provider = MeterProvider([PeriodicExportingMetricReader(exporter)], resource, shutdown_on_exit=False)
        meter = self._provider.get_meter("perdure")
        self._runs = meter.create_histogram("perdure.run.duration", "s", explicit_bucket_boundaries_advisory=_SECONDS)
        self._steps = meter.create_histogram("perdure.step.duration", "s", explicit_bucket_boundaries_advisory=_SECONDS)
        self._confidence = meter.create_histogram(
            "perdure.classify.confidence", "1", explicit_bucket_boundaries_advisory=_CONFIDENCES
        )
        self._tools = meter.create_counter("perdure.tool.calls", "{call}")
        self._tokens = meter.create_counter("perdure.tokens", "{token}")
        self._cost = meter.create_counter("perdure.cost", "{USD}")
        self._feedback = meter.create_counter("perdure.feedback", "{rating}")

    @classmethod
    def configured(cls) -> Self | None:
        """None unless the standard variables name a place for metrics."""
        match otlp.protocol("METRICS"):
            case "grpc":
                from opentelemetry.exporter.otlp.proto.grpc import metric_exporter as grpc

                return cls(grpc.OTLPMetricExporter())
            case "http":
                from opentelemetry.exporter.otlp.proto.http import metric_exporter as http

                return cls(http.OTLPMetricExporter())
        return None

    def close(self) -> None:
        self._provider.shutdown()

    def run(self, flow: str, version: str, status: str, seconds: float) -> None:
        self._runs.record(seconds, _about(flow, version) | {"perdure.status": status})

    def feedback(self, flow: str, version: str, rating: str) -> None:
        self._feedback.add(1, _about(flow, version) | {"perdure.rating": rating})

    def step(self, flow: str, version: str, sample: Sample) -> None:
        about, usage = _about(flow, version) | {"perdure.node": sample.node}, sample.usage
        if sample.status:
            self._steps.record(sample.seconds, about | {"perdure.status": sample.status})
        if sample.worked is not None:
            self._tools.add(1, about | {"perdure.status": "completed" if sample.worked else "failed"})
        if sample.confidence is not None:
            self._confidence.record(sample.confidence, {**about, "perdure.handed_off": sample.handed_off})
        if usage.calls:
            self._tokens.add(usage.input_tokens, about | {"gen_ai.token.type": "input"})
            self._tokens.add(usage.output_tokens, about | {"gen_ai.token.type": "output"})
            self._cost.add(usage.known_cost, about)


def _about(flow: str, version: str) -> dict[str, str]:
    return {"perdure.flow": flow, "perdure.version": version}
