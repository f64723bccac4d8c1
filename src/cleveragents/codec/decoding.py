"""From journal entries to decisions: a plan's state is the fold of its entries."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import orjson

from cleveragents.codec.json_data import decode
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.domain.frozen import NO_ITEMS, NO_KEYS, FrozenList, freeze
from cleveragents.domain.journal import ERASED, OUTCOME, RECORDED, SNAPSHOT, SUPERSEDED, Facts, moment
from cleveragents.domain.models.core.decision import (
    ArtifactRef,
    ContextSnapshot,
    Decision,
    DecisionType,
    Outcome,
)
from cleveragents.domain.sharing import MOST_SHARED_ITEMS, is_shared, trusted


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
_PARTS = ("context_snapshot", "outcome")
# Copying a dict of the right shape is quicker than building one.
_BLANK: dict[str, Any] = {
    name: None if field.is_required() else field.default for name, field in Decision.model_fields.items()
}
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
            items = len(dependencies)
            if len(said) > 3:
                weight += _add_details(values, said)
                items += len(values["alternatives_considered"]) + len(values["artifacts_produced"])
            values["context_snapshot"] = _snapshot(context_hash, snapshot)
            small = items <= MOST_SHARED_ITEMS and (snapshot is None or _has_shared_parts(values))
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
                small = small and _is_small(values["metadata"], data)
            nodes[decision_id] = trusted(Decision, values, shared=small)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, OSError):
            raise damaged_entry(decision_id) from None
    return weight


def damaged_entry(decision_id: str) -> CorruptRecordError:
    return CorruptRecordError(
        f"a stored entry of decision {decision_id} is damaged; run verify() and restore a backup", decision_id
    )


def decisions_in(nodes: Iterable[Node]) -> list[Decision]:
    """The decisions among some nodes, fit to be given to a reader."""
    return [node if is_shared(node) else for_reader(node) for node in nodes if type(node) is Decision]


def for_reader(decision: Decision) -> Decision:
    """A cached decision itself if it is shared, and otherwise an equal one that no other reader has."""
    if is_shared(decision):
        return decision
    values = vars(decision).copy()
    for name in _PARTS:
        if (part := values[name]) is not None and not is_shared(part):
            values[name] = trusted(type(part), vars(part), shared=False)
    return trusted(Decision, values, shared=False)


class Listing:
    """A plan's decisions in order, kept so that listing them again costs little more than copying a list."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._decisions = [node for node in nodes if type(node) is Decision]
        self._unshared = [at for at, decision in enumerate(self._decisions) if not is_shared(decision)]

    def read(self) -> list[Decision]:
        """The decisions, fit to be given to a reader. The list itself must not be changed."""
        decisions = self._decisions.copy() if self._unshared else self._decisions
        for at in self._unshared:
            decisions[at] = for_reader(decisions[at])
        return decisions


def dependencies_of(node: Node) -> Sequence[str]:
    """A node's `depends_on` without the copy that a reader gets, for walks that only look at it."""
    found: Sequence[str] = node.depends_on if type(node) is Gap else node.__dict__["depends_on"]
    return found


def _has_shared_parts(values: dict[str, Any]) -> bool:
    return all(values[name] is None or is_shared(values[name]) for name in _PARTS)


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
        return Gap(*(vars(node)[field] for field in Gap._fields))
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
        outcome = {"success": success, "result": result, "error": error, "recorded_at": moment(created_at)}
        values["outcome"] = trusted(Outcome, outcome, shared=_is_small(result, data or ""))
    return trusted(Decision, values, shared=is_shared(node) and _has_shared_parts(values))


def _snapshot(context_hash: bytes | None, details: str | None) -> ContextSnapshot | None:
    if context_hash is None:
        return None
    if details is not None:
        values = vars(ContextSnapshot(*orjson.loads(details)))
        return trusted(ContextSnapshot, values, shared=len(values["relevant_resources"]) <= MOST_SHARED_ITEMS)
    values = {
        "hot_context_hash": "sha256:" + context_hash.hex(),
        "hot_context_ref": "",
        "relevant_resources": NO_ITEMS,
        "actor_state_ref": "",
    }
    return trusted(ContextSnapshot, values, shared=True)


def _is_small(value: object, text: str) -> bool:
    """Whether a value is cheap to copy. Its JSON has a comma or a bracket for each item, which bounds their number."""
    return len(text) <= MOST_SHARED_ITEMS or not isinstance(value, list | dict) or _items(text) <= MOST_SHARED_ITEMS


def _items(text: str) -> int:
    return text.count(",") + text.count("{") + text.count("[")


def _weigh(text: str) -> int:
    return len(text) * (1 if text.isascii() else 4) + _ITEM_WEIGHT * _items(text)
