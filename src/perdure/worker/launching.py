"""Activities for runs that Temporal itself starts: as another workflow's child, or on a schedule."""

from pydantic import ValidationError
from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError

from perdure import wire
from perdure.core.plain import decode, encode
from perdure.errors import PerdureError
from perdure.starter import starting
from perdure.starter.choosing import choose
from perdure.starter.client import Client
from perdure.store.blobs import Blobs
from perdure.store.database import StoreUnavailable

RESULT_BYTES = 1536 * 1024


class Launching:
    def __init__(self, client: Client) -> None:
        self._client = client

    @activity.defn(name=wire.PREPARE)
    async def prepare(self, payload: RawValue) -> RawValue:
        """Check and record the run, and give the arguments that a client would have started it with."""
        info, connection = activity.info(), self._client.connection
        written, scheduled_at = decode(payload.payload.data)
        try:
            launch = wire.Launch.model_validate_json(written)
            chosen = await choose(connection, launch.flow, key=launch.session or info.workflow_id)
            row = await starting.record(
                *(connection, chosen, launch.inputs),
                run=info.workflow_id,
                once=info.workflow_run_id or "",
                session=launch.session,
                user=launch.user,
                starters=[launch.by] if launch.by else [],
                scheduled_at=scheduled_at,
            )
        except StoreUnavailable:
            raise
        except (PerdureError, ValidationError) as error:
            raise ApplicationError(
                str(error), type=getattr(error, "code", "invalid_input"), non_retryable=True
            ) from None
        parts = await starting.arguments(connection, row, chosen.program)
        return wire.pack(encode([part.decode() for part in parts]))

    @activity.defn(name=wire.OUTPUTS)
    async def outputs(self, key: RawValue) -> RawValue:
        data = await Blobs(self._client.connection.database, "").get(decode(key.payload.data))
        if len(data) > RESULT_BYTES:
            message = "The flow's outputs are over 1.5 MiB, too large for a workflow. Read them with Perdure's client."
            raise ApplicationError(message, type="too_large", non_retryable=True)
        return wire.pack(data)
