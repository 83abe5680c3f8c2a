"""One trace a run, with a span for the run, each step and each attempt at a call.

Ids are derived from the run and the step, so spans that different workers make, days apart, form one tree.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Sampler, TraceIdRatioBased

from perdure.core.effects import Call
from perdure.core.plain import as_text
from perdure.core.run import Event
from perdure.core.usage import Usage
from perdure.core.values import fingerprint
from perdure.secrets import Redactor
from perdure.telemetry import logs, otlp
from perdure.wire import Batch, Job

CONTENT_CHARS = 100_000
_ENDS = ("step_finished", "step_failed", "step_stopped", "run_ended")
_chosen: ContextVar[tuple[int, int] | None] = ContextVar("perdure_span_ids", default=None)


def trace_id(lineage: str, run: str) -> str:
    return fingerprint([lineage, run])


def _ids(lineage: str, run: str, attempt: int, step: str | None) -> tuple[int, int]:
    return int(trace_id(lineage, run), 16), int(fingerprint([lineage, run, attempt, step or ""])[:16], 16)


def _under(ids: tuple[int, int]) -> Context:
    parent = trace.SpanContext(*ids, is_remote=True, trace_flags=trace.TraceFlags(trace.TraceFlags.SAMPLED))
    return trace.set_span_in_context(trace.NonRecordingSpan(parent), Context())


class _ChosenIds(RandomIdGenerator):
    def generate_trace_id(self) -> int:
        return chosen[0] if (chosen := _chosen.get()) else super().generate_trace_id()

    def generate_span_id(self) -> int:
        return chosen[1] if (chosen := _chosen.get()) else super().generate_span_id()


def _configured_exporter() -> SpanExporter | None:
    if (protocol := otlp.protocol("TRACES")) is None:
        return None
    if protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc

        return grpc.OTLPSpanExporter()
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as http

    return http.OTLPSpanExporter()


def _sampler() -> Sampler:
    """By trace id alone, since a span's parent may not exist yet."""
    name = os.environ.get("OTEL_TRACES_SAMPLER", "")
    if name.endswith("traceidratio"):
        return TraceIdRatioBased(float(os.environ.get("OTEL_TRACES_SAMPLER_ARG") or 1))
    return TraceIdRatioBased(0) if name.endswith("always_off") else ALWAYS_ON


def _usage(usage: Usage) -> dict[str, Any]:
    cost = {} if usage.cost is None else {"perdure.cost": usage.cost}
    return {"gen_ai.usage.input_tokens": usage.input_tokens, "gen_ai.usage.output_tokens": usage.output_tokens, **cost}


class CallSpan:
    def __init__(self, span: trace.Span, redactor: Redactor | None, is_model: bool) -> None:
        """With no redactor, nothing that was said is recorded."""
        self._span = span
        self._redactor = redactor
        self._is_model = is_model

    def content(self, name: str, data: Any) -> None:
        if self._redactor is not None and self._span.is_recording():
            self._span.set_attribute(name, self._redactor.text(as_text(data))[:CONTENT_CHARS])

    def model(self, reply: Any, usage: Usage) -> None:
        if not self._span.is_recording():
            return
        self._span.set_attributes(_usage(usage))
        if reply is not None:
            self._span.update_name(f"chat {reply.model}")
            self._span.set_attribute("gen_ai.provider.name", reply.provider)
            self._span.set_attribute("gen_ai.response.model", reply.model)
            self._span.set_attribute("gen_ai.response.id", reply.response_id or "")
            self._span.set_attribute("gen_ai.response.finish_reasons", [reply.finish_reason])
            self.content("gen_ai.output.messages", [{**_message(reply.message), "finish_reason": reply.finish_reason}])

    def result(self, data: Any) -> None:
        if not self._is_model:
            self.content("gen_ai.tool.call.result", data)


def _message(message: dict[str, Any]) -> dict[str, Any]:
    """A chat message as the GenAI conventions spell it."""
    if message["role"] == "tool":
        return {
            "role": "tool",
            "parts": [{"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}],
        }
    parts = [{"type": "text", "content": message["content"]}] if message.get("content") else []
    parts += [{"type": "tool_call", "id": call["id"], **call["function"]} for call in message.get("tool_calls", ())]
    return {"role": message["role"], "parts": parts}


class Tracing:
    """Does nothing unless it is given an exporter, or the standard variables name one."""

    def __init__(self, redactor: Redactor, exporter: SpanExporter | None = None) -> None:
        self._provider = None
        capture = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "").lower()
        self._redactor = redactor if capture in ("true", "span_only", "span_and_event") else None
        if (exporter := exporter or _configured_exporter()) is not None:
            resource = otlp.resource()
            self._provider = TracerProvider(_sampler(), resource, shutdown_on_exit=False, id_generator=_ChosenIds())
            self._provider.add_span_processor(BatchSpanProcessor(exporter))
            self._tracer = self._provider.get_tracer("perdure")

    def close(self) -> None:
        if self._provider is not None:
            self._provider.shutdown()

    def steps(self, batch: Batch, events: list[Event]) -> None:
        logs.log_events(batch.run, events)
        for event in events if self._provider else ():
            if event["kind"] in _ENDS:
                self._step(batch, event)

    def _step(self, batch: Batch, event: Event) -> None:
        step, run = event.get("step"), (batch.lineage, batch.run, batch.attempt)
        attributes: dict[str, Any] = {"perdure.run": batch.run, "gen_ai.workflow.name": batch.flow}
        if step is None:
            name, parent = f"invoke_workflow {batch.flow}", Context()
            attributes |= {"gen_ai.operation.name": "invoke_workflow", "perdure.status": event["status"]}
            attributes |= _usage(Usage(**batch.summary["carried"].get("usage", {})))
        else:
            node = step.rpartition(".")[2]
            name, parent = f"{event['type']} {node}", _under(_ids(*run, event.get("parent")))
            attributes |= {"perdure.step": step, "perdure.node": node, "perdure.exits": event.get("exits", [])}
            attributes["perdure.reused"] = event.get("reused", False)
            if event["type"] == "agent":
                name = f"invoke_agent {node}"
                attributes |= {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": node}
        token = _chosen.set(_ids(*run, step))
        span = self._tracer.start_span(name, parent, attributes=attributes, start_time=int(event["since"] * 1e9))
        _chosen.reset(token)
        if "error" in event:
            _failed(span, event["error"]["code"])
        span.end(int(event["at"] * 1e9))

    @contextmanager
    def call(
        self, run: str, job: Job, call: Call, step: str, attempt: int, name: str, request: Any
    ) -> Iterator[CallSpan]:
        is_model = call.kind == "model"
        # Each attempt has a task of its own, so nothing else sees this.
        logs.place.set((run, step))
        if self._provider is None:
            yield CallSpan(trace.INVALID_SPAN, None, is_model)
            return
        operation = "chat" if is_model else "execute_tool"
        attributes = {"gen_ai.operation.name": operation, "perdure.run": run, "perdure.attempt": attempt}
        attributes |= (
            {"gen_ai.request.model": name} if is_model else {"gen_ai.tool.name": name, "gen_ai.tool.call.id": call.id}
        )
        with self._tracer.start_as_current_span(
            f"{operation} {name}",
            _under(_ids(job.lineage, run, job.attempt, step)),
            trace.SpanKind.CLIENT if is_model else trace.SpanKind.INTERNAL,
            attributes,  # type: ignore[arg-type]
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            wrapped = CallSpan(span, self._redactor, is_model)
            if self._redactor is not None and is_model:
                wrapped.content("gen_ai.input.messages", [_message(message) for message in request["messages"]])
            elif isinstance(request, dict):
                wrapped.content("gen_ai.tool.call.arguments", request.get("args", request))
            try:
                yield wrapped
            except BaseException as error:
                _failed(span, getattr(error, "code", type(error).__name__))
                raise


def _failed(span: trace.Span, code: str) -> None:
    # Only the code: a message can quote a prompt or an answer.
    span.set_attribute("error.type", code)
    span.set_status(trace.StatusCode.ERROR, code)
