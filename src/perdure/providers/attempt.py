"""One model's try at a request: the exchanges that it takes to get a usable answer."""

import time
from dataclasses import replace

from perdure.errors import CallError
from perdure.providers.completion import Completion
from perdure.providers.connections import Connections
from perdure.providers.dialect import PASSING, build_body, refused_feature
from perdure.providers.endpoints import Endpoint
from perdure.providers.failures import Complaint, Unreachable, classify, redact
from perdure.providers.outside_json import mend
from perdure.providers.prices import load_prices, usage_of
from perdure.providers.request import Json, ModelRequest, Reply, ToolCall, Watcher
from perdure.providers.shapes import shape_of
from perdure.providers.tool_calls import read_calls, wire_names

TOTAL_SECONDS = 600.0
SILENT_SECONDS = 60.0
MAX_REPAIRS = 2

_CUT = ("length", "max_tokens", "model_length")
_BROKEN = (None, "error", "abort", "insufficient_system_resource", "network_error")
# With these statuses a gateway gave up, while the model behind it may have worked on.
_GATEWAY_TIMEOUTS = (504, 524)


class Attempt:
    """`known` holds the features that this endpoint has refused before, and gains those found here."""

    def __init__(
        self,
        connections: Connections,
        endpoint: Endpoint,
        request: ModelRequest,
        watcher: Watcher,
        known: set[str],
        timeout: float | None,
    ) -> None:
        self._connections = connections
        self._endpoint = endpoint
        self._request = request
        self._watcher = watcher
        self._known = known
        self._refused = set(known)
        self._left = timeout or TOTAL_SECONDS
        # On a small machine the local model can take minutes to read a prompt.
        self._silence = timeout or (TOTAL_SECONDS if endpoint.local else SILENT_SECONDS)
        self._shape = None if request.schema is None else shape_of(request.schema)
        self._names = wire_names(tool["name"] for tool in request.tools) if request.tools else {}

    async def run(self) -> Reply:
        await load_prices(self._endpoint)
        request, repairs = self._request, 0
        while True:
            reply = await self._reply(request)
            if reply.calls or self._shape is None:
                return reply
            try:
                return replace(reply, value=self._shape.read(reply.text))
            except ValueError as error:
                problem = str(error)[:2000].rstrip(".")
            if repairs == MAX_REPAIRS:
                message = (
                    f"{self._endpoint} gave no answer of the right shape in {repairs + 1} tries: "
                    f"{redact(problem, self._endpoint)}. Simplify the output type, or use a stronger model."
                )
                raise CallError("wrong_shape", message, raw=reply.text)
            repairs += 1
            correction = {"role": "user", "content": f"That answer can't be used: {problem}. Send only the right JSON."}
            request = replace(request, messages=[*request.messages, reply.message, correction])
            if repairs == MAX_REPAIRS:
                # Closing the tools lets the server enforce the shape on the last try.
                request = replace(request, tool_choice="none")
            self._watcher.restart()

    async def _reply(self, request: ModelRequest) -> Reply:
        """Each turn of the loop gives up one more feature, so it ends."""
        while True:
            body = build_body(request, self._endpoint, self._shape, self._names, self._refused)
            completion = Completion(self._watcher.text)
            try:
                await self._exchange(body, completion)
            except Complaint as complaint:
                failure = classify(complaint, self._endpoint)
                feature = refused_feature(complaint, body, self._endpoint)
                if feature is None or feature in self._refused or failure.code == "context_too_long":
                    failure.raw = completion.text or None
                    raise failure from None
            except CallError as error:
                error.raw = completion.text or None
                raise
            else:
                # Ollama takes `tool_choice` and ignores it.
                if "tool_choice" not in body or "tool_choice" in self._refused or not completion.calls:
                    self._known |= self._refused - PASSING
                    return self._checked(request, completion)
                feature = "tool_choice"
            self._refused.add(feature)
            if completion.text:
                self._watcher.restart()

    async def _exchange(self, body: Json, completion: Completion) -> None:
        async with self._watcher.slot(self._endpoint.name):
            began, billed = time.monotonic(), True
            try:
                await self._connections.exchange(
                    self._endpoint, body, completion, total=self._left, silence=self._silence
                )
            except Unreachable:
                billed = False
                raise
            except Complaint as complaint:
                billed = completion.error is not None or complaint.status in _GATEWAY_TIMEOUTS
                raise
            finally:
                self._left -= time.monotonic() - began
                if billed:
                    self._watcher.used(usage_of(self._endpoint, completion.usage, completion.model))

    def _checked(self, request: ModelRequest, completion: Completion) -> Reply:
        endpoint, text, reason = self._endpoint, completion.text, completion.finish_reason
        if completion.refusal or reason in ("content_filter", "refusal"):
            why = redact(completion.refusal, endpoint).rstrip(".") or "its content filter stopped the answer"
            message = f"{endpoint} refused: {why}. Change the prompt or the model."
            raise CallError("refused", message, raw=mend(completion.refusal) or text or None)
        if reason in _CUT:
            message = f"{endpoint} ran out of tokens in mid-answer. Raise max_tokens, or ask for less."
            raise CallError("cut_off", message, raw=text or None)
        if reason is None or reason in _BROKEN:
            raise CallError(
                "cut_off", f"{endpoint} stopped before the end of its answer.", retry=True, raw=text or None
            )
        written = completion.calls if request.tool_choice == "auto" else []
        if not written and not text:
            raise CallError("empty_answer", f"{endpoint} gave an empty answer.", retry=True, raw=text)
        if written and not request.tools:
            message = f"{endpoint} called a tool, though it was offered none."
            raise CallError("wrong_shape", message, retry=True, raw=text or None)
        assistant: Json = {"role": "assistant", "content": text, **completion.echoed}
        calls: list[ToolCall] = []
        if written:
            kept = written if request.parallel_tools else written[:1]
            calls, assistant["tool_calls"] = read_calls(kept, self._names, self._request.messages)
            assistant["content"] = text or None
        model = completion.model or endpoint.model
        return Reply(None if calls else text, text, assistant, calls, model, endpoint.provider, completion.id, reason)
