"""Optional encryption of all that goes to Temporal as a payload, and to Postgres as `bytea`."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from hashlib import sha256, sha512
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.converter import DataConverter, DefaultFailureConverterWithEncodedAttributes, PayloadCodec

from perdure.errors import InvalidError

VARIABLE = "PERDURE_ENCRYPTION_KEY"
_ENCODING = b"binary/perdure-encrypted"
# Neither JSON nor zlib begins this way. The last byte is the format's version.
_MARK = b"\xffperdur\x01"
_HEAD = len(_MARK) + 4


def lacking(key_ids: Sequence[str]) -> InvalidError:
    fix = f"Set {VARIABLE} to it, or, if it is an earlier key, {VARIABLE}_2, _3 and so on."
    return InvalidError("no_key", f"The data is encrypted with a key that is not set (id {', '.join(key_ids)}). {fix}")


class Pinned(bytes):
    """A value that Postgres must find by equality, whatever key is current. It takes this key, or stays plain."""

    key_id: str | None

    def __new__(cls, data: bytes, key_id: str | None) -> Pinned:
        pinned = super().__new__(cls, data)
        pinned.key_id = key_id
        return pinned


class Keys:
    """Those in the environment. The one in `VARIABLE` encrypts, and numbered ones only decrypt.

    AES-SIV gives the same bytes for the same value and key, so Postgres can still compare values.
    """

    def __init__(self) -> None:
        self._ciphers: dict[str, Any] = {}
        self.current: str | None = None
        for name in sorted(name for name in os.environ if re.fullmatch(rf"{VARIABLE}(_\d+)?", name)):
            if written := os.environ[name].strip():
                key_id = self._add(name, written)
                self.current = key_id if name == VARIABLE else self.current

    def _add(self, name: str, written: str) -> str:
        from cryptography.hazmat.primitives.ciphers.aead import AESSIV

        if not re.fullmatch(r"[0-9a-fA-F]{64}", written):
            raise InvalidError("invalid_settings", f"{name} must be 64 hex digits. `openssl rand -hex 32` makes one.")
        key = bytes.fromhex(written)
        key_id = sha256(b"perdure key id" + key).hexdigest()[:8]
        # AES-256-SIV takes two keys in one.
        self._ciphers[key_id] = AESSIV(sha512(b"perdure cipher" + key).digest())
        return key_id

    @property
    def ids(self) -> list[str]:
        return list(self._ciphers)

    def encrypt(self, data: bytes) -> bytes:
        if (key_id := data.key_id if isinstance(data, Pinned) else self.current) is None:
            return data
        head = _MARK + bytes.fromhex(key_id)
        return b"".join((head, self._ciphers[key_id].encrypt(data, [head])))

    def decrypt(self, data: bytes) -> bytes:
        """What was stored before encryption was turned on comes back as it is."""
        if not data.startswith(_MARK):
            return data
        from cryptography.exceptions import InvalidTag

        if (key_id := data[len(_MARK) : _HEAD].hex()) not in self._ciphers:
            raise lacking([key_id])
        try:
            plain: bytes = self._ciphers[key_id].decrypt(memoryview(data)[_HEAD:], [data[:_HEAD]])
        except InvalidTag:
            raise InvalidError("damaged", f"A value that was encrypted with key {key_id} has been altered.") from None
        return plain

    def open(self, payload: Payload) -> Payload:
        """A plain payload passes, so that any Temporal client can still send a signal."""
        encrypted = payload.metadata.get("encoding") == _ENCODING
        return Payload.FromString(self.decrypt(payload.data)) if encrypted else payload


class Codec(PayloadCodec):
    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        if self._keys.current is None:
            return list(payloads)
        encrypted = (self._keys.encrypt(payload.SerializeToString(deterministic=True)) for payload in payloads)
        return [Payload(metadata={"encoding": _ENCODING}, data=data) for data in encrypted]

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [self._keys.open(payload) for payload in payloads]


def data_converter(base: DataConverter = DataConverter.default) -> DataConverter:
    """For a Temporal client. With no key in the environment it is `base` itself."""
    if not (keys := Keys()).ids:
        return base
    return replace(
        base, payload_codec=Codec(keys), failure_converter_class=DefaultFailureConverterWithEncodedAttributes
    )


def decrypt_in_place(*messages: Any) -> None:
    """For Temporal's raw messages, such as history events, which its client hands over without using the codec."""
    keys = Keys()
    for message in messages:
        # Far quicker than a walk through a long history that has nothing to decrypt.
        if _ENCODING in message.SerializeToString():
            for payload in _payloads(message):
                payload.CopyFrom(keys.open(payload))


def _payloads(message: Any) -> Iterator[Payload]:
    if isinstance(message, Payload):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is None:
            continue
        is_map = field.message_type.GetOptions().map_entry
        for part in value.values() if is_map else value if field.is_repeated else [value]:
            if hasattr(part, "ListFields"):
                yield from _payloads(part)
