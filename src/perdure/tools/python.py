"""Calling a Python tool."""

import asyncio
import inspect
import traceback
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from perdure.errors import CallError
from perdure.tools.action import Action
from perdure.tools.decorator import ToolError, current_key
from perdure.tools.function import Tool
from perdure.tools.outcome import may_have_acted
from perdure.tools.results import bad_result, checked_result, printable
from perdure.tools.schemas import dotted
from perdure.tools.threads import in_thread


def prepare_python(tool: Tool, args: dict[str, Any]) -> Action:
    signature, call = tool.signature, tool.bind(args)

    async def run(key: str) -> Any:
        token = current_key.set(key)
        try:
            returned = await _invoke(tool, call)
        finally:
            current_key.reset(token)
        return _result(tool, returned)

    return Action(signature, run)


async def _invoke(tool: Tool, call: Callable[[], Any]) -> Any:
    def guarded() -> Any:
        # Translated here because a future can't carry StopIteration, and rebuilds a TimeoutError without its origin.
        try:
            return call()
        except BaseException as error:
            raise _failure(tool, error) from None

    returned = guarded() if inspect.iscoroutinefunction(tool.function) else await in_thread(guarded)
    # A plain decorator around an async function also hands back a coroutine.
    if not inspect.isawaitable(returned):
        return returned
    try:
        return await returned
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        raise _failure(tool, error) from None


def _failure(tool: Tool, error: BaseException) -> CallError:
    if isinstance(error, ToolError):
        return CallError("tool_failed", printable(f"'{tool.name}' failed: {error.message}"), retry=error.retry)
    frames = traceback.extract_tb(error.__traceback__)
    code = getattr(inspect.unwrap(tool.function), "__code__", None)
    frame = ([frame for frame in frames if code and frame.filename == code.co_filename] or frames)[-1]
    cause = "".join(traceback.format_exception_only(error)).strip()
    message = printable(f"'{tool.name}' failed at {frame.filename}:{frame.lineno}: {cause}")
    return CallError(
        "tool_failed", message, retry=True, unknown=may_have_acted(error, tool.signature.effect == "write")
    )


def _result(tool: Tool, returned: Any) -> Any:
    try:
        dumped = tool.dump(returned)
    except ValidationError as error:
        problems = [f"{dotted(('result', *e['loc'][1:]))}: {e['msg']}" for e in error.errors()[:5]]
        raise bad_result(tool.signature, f"doesn't fit its return type: {'; '.join(problems)}") from None
    except Exception as error:  # The user's own validators and serialisers run here.
        raise bad_result(tool.signature, f"can't be stored as JSON: {error}") from None
    return checked_result(tool.signature, dumped)
