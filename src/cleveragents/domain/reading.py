"""From journal entries to decisions: a plan's state is the fold of its entries."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import orjson
from pydantic import BaseModel

from cleveragents.domain.errors import CorruptRecordError
from cleveragents.domain.frozen import NO_ITEMS, NO_KEYS, FrozenList, freeze
from cleveragents.domain.journal import ERASED, OUTCOME, RECORDED, SNAPSHOT, SUPERSEDED, Facts, moment
from cleveragents.domain.json_data import decode
from cleveragents.domain.models.core.decision import (
    ArtifactRef,
    ContextSnapshot,
    Decision,
    DecisionType,
    Outcome,
)

Model = TypeVar("Model", bound=BaseModel)


class Gap(NamedTuple):
    """What is left of a deleted decision: its place in the plan."""

    decision_id: str
    sequence_number: int
    parent_decision_id: str | None
    depends_on: Sequence[str]
    superseded_by: str | None


Node = Decision | Gap

_TYPES = {member.value: member for member in DecisionType}
_BODY_DEFAULTS = [None, None, None, "", None, None, None, None, None, None, None]
_FIELDS: dict[type, set[str]] = {model: set(model.model_fields) for model in (ContextSnapshot, Decision, Outcome)}
_set_values, _set_names, _set_extra, _set_private = (
    vars(BaseModel)[slot].__set__
    for slot in ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
)
# Copying a dict of the right shape is quicker than building one.
_BLANK = {name: None if field.is_required() else field.default for name, field in Decision.model_fields.items()}
# Bytes that a cached decision takes beside its text, and a bound for each item nested in it.
_NODE_WEIGHT = 1900
_ITEM_WEIGHT = 200


def fold(nodes: dict[str, Node], plan_id: str, rows: Iterable[Facts]) -> int:
    """Apply entries to `nodes`, skipping news of decisions that are not there. Returns the memory added."""
    weight = 0
    for kind, decision_id, recorded, created_at, link, depends_on, body, data, context_hash, snapshot in rows:
        try:
            weight += _NODE_WEIGHT
            if data is not None or snapshot is not None:
                weight += _weigh(data or "") + _weigh(snapshot or "")
            if kind != RECORDED:
                if (node := nodes.get(decision_id)) is not None:
                    weight += _weigh(body or "")
                    nodes[decision_id] = _changed(node, kind, created_at, link, body, data, context_hash, snapshot)
                continue
            dependencies = FrozenList(depends_on.split()) if depends_on else NO_ITEMS
            if body is None:
                nodes[decision_id] = Gap(decision_id, recorded - 1, link, dependencies, None)
                continue
            said = orjson.loads(body)
            weight += len(body) if body.isascii() else 4 * len(body)
            values = _BLANK.copy()
            values["decision_type"] = _TYPES[said[0]]
            values["question"] = said[1]
            values["chosen_option"] = said[2]
            if len(said) > 3:
                weight += _add_details(values, said)
            values["context_snapshot"] = _snapshot(context_hash, snapshot)
            values["decision_id"] = decision_id
            values["plan_id"] = plan_id
            values["sequence_number"] = recorded - 1
            values["created_at"] = moment(created_at)
            values["parent_decision_id"] = link
            if depends_on:
                values["depends_on"] = dependencies
                weight += 4 * len(depends_on)
            if data is not None:
                values["metadata"] = freeze(decode(data)) or NO_KEYS
            nodes[decision_id] = _trusted(Decision, values)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, OSError):
            raise damaged_entry(decision_id) from None
    return weight


def damaged_entry(decision_id: str | None) -> CorruptRecordError:
    """The error for an entry that cannot be read, with its decision's id if that is known."""
    whose = "a decision" if decision_id is None else f"decision {decision_id}"
    return CorruptRecordError(f"a stored entry of {whose} is damaged; run verify() and restore a backup", decision_id)


def decisions_in(nodes: Iterable[Node]) -> list[Decision]:
    return [node for node in nodes if type(node) is Decision]


def _add_details(values: dict[str, Any], said: list[Any]) -> int:
    (
        values["rationale"],
        alternatives,
        values["confidence_score"],
        values["actor"],
        values["actor_reasoning"],
        artifacts,
        corrects,
        values["correction_reason"],
    ) = said[3:] + _BODY_DEFAULTS[len(said) :]
    weight = 0
    if alternatives:
        values["alternatives_considered"] = FrozenList(alternatives)
        weight += 100 + 60 * len(alternatives)
    if artifacts:
        values["artifacts_produced"] = FrozenList(
            ArtifactRef.model_construct(artifact_path=path, artifact_type=kind, content_hash=content_hash)
            for path, kind, content_hash in artifacts
        )
        weight += 700 * len(artifacts)
    if corrects is not None:
        values["corrects_decision_id"] = corrects
        values["is_correction"] = True
    return weight


def _changed(
    node: Node,
    kind: int,
    created_at: int,
    link: str | None,
    body: str | None,
    data: str | None,
    context_hash: bytes | None,
    snapshot: str | None,
) -> Node:
    if isinstance(node, Gap):
        return node._replace(superseded_by=link) if kind == SUPERSEDED else node
    if kind == ERASED:
        return Gap(*(getattr(node, field) for field in Gap._fields))
    values = node.__dict__.copy()
    if kind == SUPERSEDED:
        values["superseded_by"] = link
    elif kind == SNAPSHOT:
        values["context_snapshot"] = _snapshot(context_hash, snapshot)
    elif kind != OUTCOME:
        raise ValueError("unknown kind of entry")
    elif body is not None:
        success, error = orjson.loads(body)
        result = None if data is None else freeze(decode(data))
        values["outcome"] = _trusted(
            Outcome, {"success": success, "result": result, "error": error, "recorded_at": moment(created_at)}
        )
    return _trusted(Decision, values)


def _snapshot(context_hash: bytes | None, details: str | None) -> ContextSnapshot | None:
    if context_hash is None:
        return None
    if details is not None:
        return ContextSnapshot(*orjson.loads(details))
    values = {
        "hot_context_hash": "sha256:" + context_hash.hex(),
        "hot_context_ref": "",
        "relevant_resources": NO_ITEMS,
        "actor_state_ref": "",
    }
    return _trusted(ContextSnapshot, values)


def _trusted(model: type[Model], values: dict[str, Any]) -> Model:
    """`model_construct` without its loop over the fields: these values were validated on their way in."""
    instance = object.__new__(model)
    _set_values(instance, values)
    _set_names(instance, _FIELDS[model])
    _set_extra(instance, None)
    _set_private(instance, None)
    return instance


def _weigh(text: str) -> int:
    items = text.count(",") + text.count("{") + text.count("[")
    return len(text) * (1 if text.isascii() else 4) + _ITEM_WEIGHT * items
