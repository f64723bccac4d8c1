"""Which parts of an entry are its user's content, as opposed to the library's own keys, ids and counts."""

from typing import Any

import orjson

from cleveragents.codec.bodies import OUTCOME_FIELDS, read_body
from cleveragents.codec.json_data import decode
from cleveragents.domain.journal import OUTCOME, RECORDED
from cleveragents.domain.models.core.step_metadata import StepMetadata
from cleveragents.domain.models.core.turn import OWN_KEYS, TurnFacts, TurnMetadata

MESSAGE_KEYS = frozenset(
    b"messages model tools role content type text name id tool_calls tool_call_id function arguments".split()
)
"""The keys that give a context its form. They are in every one, and nobody said them."""

_NOT_CONTENT = frozenset({"decision_type", "confidence_score", "corrects_decision_id"})
_OWN_KEYS_WITH_CONTENT = frozenset(
    {"model", "served_by", "response_id", "tool", "arguments", "call_id", "blank_text", "thread", "step"}
    | {"unanswered_messages"}
)


def of_body(kind: int, body: str) -> list[Any]:
    """Raises ValueError if the body is damaged."""
    if kind == OUTCOME:
        return [read_body(body, OUTCOME_FIELDS)["error"]]
    return [value for name, value in read_body(body).items() if name not in _NOT_CONTENT] if kind == RECORDED else []


def of_metadata(data: str) -> list[Any]:
    """A key that the library knows is the user's own if its value is not of the library's kind."""
    metadata = decode(data)
    if OWN_KEYS.isdisjoint(metadata):
        return [metadata]
    own = {*TurnMetadata.from_metadata(metadata).to_metadata(), *StepMetadata.from_metadata(metadata).to_metadata()}
    if "timestamp" in own and TurnFacts.from_metadata({"timestamp": metadata["timestamp"]}).started_at is None:
        own.remove("timestamp")
    users = {name: value for name, value in metadata.items() if name not in own}
    return [users, *(metadata[name] for name in own & _OWN_KEYS_WITH_CONTENT)]


def of_snapshot(details: str) -> list[Any]:
    hot_context_hash, *references = orjson.loads(details)
    return [references] if hot_context_hash.startswith("sha256:") else [hot_context_hash, references]
