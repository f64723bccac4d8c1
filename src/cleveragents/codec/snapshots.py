"""A snapshot as an entry keeps it: a key of 32 bytes, and JSON only if there is more to say."""

import re
from hashlib import sha256
from typing import Any, NamedTuple, Self

import orjson

from cleveragents.codec import json_data
from cleveragents.domain.arguments import check_text
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.models.core.decision import ContextSnapshot
from cleveragents.domain.settings import Settings

_is_sha256 = re.compile("sha256:[0-9a-f]{64}").fullmatch


class StoredSnapshot(NamedTuple):
    hot_context_hash: str
    references: list[Any]  # Its other fields in order, redacted.

    @classmethod
    def of(cls, snapshot: ContextSnapshot, settings: Settings) -> Self:
        references = [snapshot.hot_context_ref, list(snapshot.relevant_resources), snapshot.actor_state_ref]
        if any(references):
            limit = settings.max_decision_bytes
            references = orjson.loads(json_data.encode(references, "context_snapshot", settings, limit))
        return cls(check_text(snapshot.hot_context_hash, "context_snapshot.hot_context_hash"), references)

    @property
    def key(self) -> bytes:
        return hash_key(self.hot_context_hash)

    @property
    def details(self) -> str | None:
        if _is_sha256(self.hot_context_hash) and not any(self.references):
            return None
        return orjson.dumps([self.hot_context_hash, *self.references]).decode()

    def beside_context(self, digest: bytes) -> Self:
        actual = f"sha256:{digest.hex()}"
        if self.hot_context_hash not in ("", actual):
            raise ValidationError("context_snapshot.hot_context_hash is not the context's hash; leave it out")
        return self._replace(hot_context_hash=actual)


def hash_key(hot_context_hash: str) -> bytes:
    """The 32 bytes under which a snapshot is indexed, whatever form its hash has."""
    if _is_sha256(hot_context_hash):
        return bytes.fromhex(hot_context_hash.removeprefix("sha256:"))
    # The leading byte keeps this apart from the hash of any context, since no JSON starts with it.
    return sha256(b"\0" + hot_context_hash.encode()).digest()
