"""An entry's body: a JSON array of a decision's or an outcome's own fields, less any defaults at its end."""

from collections.abc import Mapping
from typing import Any

import orjson

from cleveragents.domain.errors import CorruptRecordError

# This order is part of the stored format, and `decoding._add_body` relies on it. Add new fields at the end of both.
DECISION_FIELDS = (
    "decision_type",
    "question",
    "chosen_option",
    "rationale",
    "alternatives_considered",
    "confidence_score",
    "actor",
    "actor_reasoning",
    "artifacts_produced",
    "corrects_decision_id",
    "correction_reason",
)
OUTCOME_FIELDS = (
    "success",
    "error",
    "started_at",
    "ended_at",
    "is_altered",
    "reused_from",
    "after_resume",
    "has_other_arguments",
    "text_fingerprints",
)
# What the erasure of an irreversible step keeps, so that it does not run again: the fingerprint of its key.
GUARD_FIELDS = ("irreversible", "key", "erased_key")
# For these, empty is the default. For an actor or a reason, it is not the same as none.
_EMPTY_BY_DEFAULT = frozenset({"rationale", "alternatives_considered", "artifacts_produced"})
_ALWAYS_WRITTEN = 2


def write_body(fields: Mapping[str, Any], names: tuple[str, ...] = DECISION_FIELDS) -> bytes:
    """Raises TypeError for text that UTF-8 cannot hold."""
    values = list(map(fields.get, names))
    while len(values) > _ALWAYS_WRITTEN and (
        values[-1] is None or (not values[-1] and names[len(values) - 1] in _EMPTY_BY_DEFAULT)
    ):
        values.pop()
    return orjson.dumps(values)


def read_body(body: str, names: tuple[str, ...] = DECISION_FIELDS) -> dict[str, Any]:
    """The fields that were written. Raises ValueError if the body is damaged."""
    return dict(zip(names, body_values(body, names), strict=False))


def body_values(body: str, names: tuple[str, ...] = DECISION_FIELDS) -> list[Any]:
    values: list[Any] = orjson.loads(body)
    if type(values) is not list or not _ALWAYS_WRITTEN <= len(values) <= len(names):
        raise ValueError("not a body")
    return values


def damaged_entry(decision_id: str) -> CorruptRecordError:
    return CorruptRecordError(
        f"a stored entry of decision {decision_id} is damaged; run verify() and restore a backup", decision_id
    )
