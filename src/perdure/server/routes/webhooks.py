"""Runs that other systems start. A signature stands in for a token."""

import hmac
import os

from fastapi import APIRouter, Request
from pydantic import BaseModel
from standardwebhooks import Webhook, WebhookVerificationError

from perdure.config import WebhookConfig
from perdure.core.expressions import ExpressionError, render
from perdure.core.plain import decode, digest
from perdure.core.values import fingerprint
from perdure.errors import InvalidError, PerdureError
from perdure.server.context import Connected, Segment

ROLE = None
SHORTEST_SECRET = 16
router = APIRouter()


class Accepted(BaseModel):
    """The sender holds no token, so it learns nothing else of the run."""

    id: str


@router.post("/webhooks/{name}", status_code=202)
async def receive_webhook(client: Connected, request: Request, name: Segment) -> Accepted:
    """Starts the flow that `[webhooks.NAME]` names. A delivery that comes twice gives the same run."""
    if (webhook := client.config.webhooks.get(name)) is None:
        raise PerdureError("unknown_webhook", "There is no such webhook.")
    content = await request.body()
    delivery = _verified(webhook, content, dict(request.headers))
    if webhook.scheme == "github" and request.headers.get("x-github-event") == "ping":
        return Accepted(id="")
    body = decode(content or b"{}")
    try:
        inputs = body if webhook.inputs is None else render(webhook.inputs, {"body": body})
    except ExpressionError as error:
        raise InvalidError("invalid_input", f"The body does not fit the webhook's inputs. {error.message}") from None
    if not isinstance(inputs, dict):
        raise InvalidError("invalid_input", "The body must be a JSON object.")
    run = f"{name[:40]}-{fingerprint([client.task_queue, name, delivery])[:20]}"
    return Accepted(id=(await client.start(webhook.flow, inputs, id=run, by=f"webhook:{name}")).id)


def _verified(webhook: WebhookConfig, content: bytes, headers: dict[str, str]) -> str:
    """What tells this delivery from others, out of what the signature covers."""
    secret = os.environ.get(webhook.secret_env, "").strip()
    unusable = PerdureError(
        "no_secret",
        f"The server needs a secret of at least {SHORTEST_SECRET} characters in {webhook.secret_env}."
        + " It is base64, after whsec_." * (webhook.scheme == "standard"),
    )
    if len(secret) < SHORTEST_SECRET:
        raise unusable
    if webhook.scheme == "github":
        expected = f"sha256={hmac.new(os.fsencode(secret), content, 'sha256').hexdigest()}"
        if not hmac.compare_digest(expected.encode(), headers.get("x-hub-signature-256", "").encode()):
            raise PerdureError("bad_signature", "X-Hub-Signature-256 is missing or wrong.")
        # GitHub signs neither the time nor the delivery's id.
        return digest(content)
    try:
        verifier = Webhook(secret)
    except ValueError:
        raise unusable from None
    try:
        verifier.verify(content, headers, json_parse=False)
    except WebhookVerificationError as error:
        raise PerdureError("bad_signature", f"{error}.") from None
    return headers["webhook-id"]
