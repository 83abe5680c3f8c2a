"""Traces, and the secrets that must be in none of what a run leaves behind."""

import logging
import subprocess
from collections import Counter

from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from perdure.starter.starting import await_close
from perdure.testing import Fail, Say

FLOW = """
    nodes:
      draft: {type: llm, prompt: the prompt, retry: {delay: 1ms, jitter: 0s}}
      review: {type: approval, title: "Send {{ draft }}?"}
      each:
        type: map
        after: review
        over: [1]
        nodes: {mail: {type: tool, tool: kit.send, args: {value: "{{ draft }}"}}}
"""


async def traced(project, model):
    """The run is finished by a second worker, which has to replay it first."""
    model.script(Fail(500), Say("the answer", usage=(7, 3)))
    first, second = InMemorySpanExporter(), InMemorySpanExporter()
    async with project.working(span_exporter=first) as client:
        run = await client.run(project.flow(FLOW))
    async with project.working(span_exporter=second) as client:
        await client.approve(run)
        await client.wait(run)
    return [*first.get_finished_spans(), *second.get_finished_spans()]


async def test_a_run_is_one_tree_of_spans_with_no_doubles_and_no_text(project, model):
    spans = await traced(project, model)
    names = {span.context.span_id: span.name for span in spans}
    assert Counter((span.name, span.parent and names[span.parent.span_id]) for span in spans) == {
        ("invoke_workflow main", None): 1,
        ("llm draft", "invoke_workflow main"): 1,
        ("chat scripted", "llm draft"): 2,
        ("approval review", "invoke_workflow main"): 1,
        ("map each", "invoke_workflow main"): 1,
        ("tool mail", "map each"): 1,
        ("execute_tool tests.kit.tools.send", "tool mail"): 1,
    }
    assert len({span.context.trace_id for span in spans}) == 1
    failed, answered = (span.attributes for span in spans if span.name == "chat scripted")
    assert failed["error.type"] == "model_unavailable"
    assert (answered["gen_ai.operation.name"], answered["gen_ai.request.model"]) == ("chat", "scripted")
    assert (answered["gen_ai.usage.input_tokens"], answered["gen_ai.usage.output_tokens"]) == (7, 3)
    assert not any(text in span.to_json() for span in spans for text in ("the prompt", "the answer"))


async def test_text_is_recorded_when_asked_for(project, model, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    answered = [span.attributes for span in await traced(project, model) if span.name == "chat scripted"][-1]
    assert ("the prompt" in answered["gen_ai.input.messages"], "the answer" in answered["gen_ai.output.messages"]) == (
        True,
        True,
    )


async def test_the_standard_variables_send_spans_over_otlp(project, model, monkeypatch):
    names = []

    async def collect(request):
        batch = ExportTraceServiceRequest.FromString(await request.read())
        names.extend(span.name for part in batch.resource_spans for scope in part.scope_spans for span in scope.spans)
        return web.Response()

    runner = web.ServerRunner(web.Server(collect))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{runner.addresses[0][1]}")
    async with project.working() as client:
        await client.run(project.flow("nodes: {ask: {type: llm, prompt: hello}}"))
    await runner.cleanup()
    assert sorted(names) == ["chat scripted", "invoke_workflow main", "llm ask"]


async def test_a_secret_reaches_no_history_table_log_or_span(project, model, shared_stack, monkeypatch, caplog):
    secret = "sk-planted-0123456789abcdef"
    monkeypatch.setenv("OPENAI_API_KEY", secret)
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    caplog.set_level(logging.INFO)
    model.script(Fail(500, f"Upstream choked on {secret}"), Fail(401, f"Incorrect API key provided: {secret}"))
    flow = project.flow("""
        nodes:
          echoed: {type: tool, tool: kit.leak, args: {variable: OPENAI_API_KEY}}
          raised: {type: tool, tool: kit.leak, args: {variable: OPENAI_API_KEY, fail: true}, fallback: none}
          ask: {type: llm, prompt: "{{ echoed }} {{ raised }}", retry: {delay: 1ms, jitter: 0s}}
    """)
    exporter = InMemorySpanExporter()
    async with project.working(span_exporter=exporter) as client:
        run = await client.run(flow)
        await await_close(client.connection, run.id)
        history = await client.connection.temporal.get_workflow_handle(run.id).fetch_history()
    dump = subprocess.run(
        [shared_stack.program("pg_dump"), shared_stack.postgres()],
        env={"PGOPTIONS": "-c bytea_output=escape"}, capture_output=True, check=True,
    ).stdout  # fmt: skip
    left = {
        "history": b"".join(event.SerializeToString() for event in history.events),
        "postgres": dump,
        "spans": "".join(span.to_json() for span in exporter.get_finished_spans()).encode(),
    }
    assert run.error.code == "bad_key"
    assert {place: (b"you sent" in text, secret.encode() in text) for place, text in left.items()} == dict.fromkeys(
        left, (True, False)
    )
    assert secret not in caplog.text + run.model_dump_json()
