"""The one place where errors become responses."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from perdure.errors import FlowError, InvalidError, PerdureError, Problem
from perdure.secrets import Redactor

_STATUS = {
    "bad_request": 400,
    "wrong_host": 400,
    "not_signed_in": 401,
    "bad_signature": 401,
    "forbidden": 403,
    "cross_site": 403,
    "not_found": 404,
    "not_deployed": 404,
    "too_large": 413,
    "too_many_requests": 429,
    "no_secret": 503,
    "no_database": 503,
    "no_temporal": 503,
    "flow_failed": 502,
    "no_answer": 504,
}
# OpenAI's clients would send the message again, and so run the flow again.
_FINAL = {"X-Should-Retry": "false"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "10"}, 502: _FINAL, 504: _FINAL}
_CODES = {404: "not_found", 405: "wrong_method", 413: "too_large"}


class Cause(BaseModel):
    """`problems` are those of a flow that did not pass the checker."""

    code: str
    message: str
    problems: list[Problem] = []


class Failed(BaseModel):
    error: Cause


RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Failed, "description": "Refused"},
    503: {"model": Failed, "description": "Postgres or Temporal is out of reach"},
}


def cause_of(error: PerdureError, redactor: Redactor) -> Cause:
    problems = error.problems if isinstance(error, FlowError) else []
    hidden = [Problem(**{**vars(problem), "message": redactor.text(problem.message)}) for problem in problems]
    return Cause(code=error.code, message=redactor.text(error.message), problems=hidden)


def refusal(error: PerdureError, redactor: Redactor) -> Response:
    if error.code == "other_project":
        error = PerdureError("unknown_run", "This project has no such run.")
    usual = 404 if error.code.startswith("unknown_") else 422 if isinstance(error, InvalidError) else 409
    status = _STATUS.get(error.code, usual)
    return _response(status, cause_of(error, redactor), _HEADERS.get(status))


def _response(status: int, cause: Cause, headers: Any = None) -> Response:
    return Response(Failed(error=cause).model_dump_json(), status, headers, "application/json")


def explain_errors(app: FastAPI, redactor: Redactor) -> None:
    @app.exception_handler(PerdureError)
    async def ours(request: Request, error: PerdureError) -> Response:
        return refusal(error, redactor)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        if isinstance(error.body, bytes):
            return refusal(InvalidError("bad_request", "Send the header `Content-Type: application/json`."), redactor)
        # The values are left out: one may be a secret.
        faults = [f"{'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}" for fault in error.errors()[:10]]
        return refusal(InvalidError("invalid_input", "; ".join(faults)), redactor)

    @app.exception_handler(HTTPException)
    async def frameworks(request: Request, error: HTTPException) -> Response:
        cause = Cause(code=_CODES.get(error.status_code, "bad_request"), message=f"{error.detail}.")
        return _response(error.status_code, cause, error.headers)

    @app.exception_handler(Exception)
    async def unforeseen(request: Request, error: Exception) -> Response:
        return _response(500, Cause(code="internal", message="The server failed. Its log has the cause."))
