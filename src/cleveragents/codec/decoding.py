"""From journal entries to decisions: a plan's state is the fold of its entries. `encoding` is the way there."""

from collections.abc import Iterable
from typing import Any

import orjson

from cleveragents.codec import large_values
from cleveragents.codec.bodies import DECISION_FIELDS, OUTCOME_FIELDS, body_values, damaged_entry, read_body
from cleveragents.codec.json_data import decode
from cleveragents.codec.large_values import Fetch
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.domain.frozen import NO_ITEMS, NO_KEYS, FrozenList, freeze
from cleveragents.domain.journal import (
    ERASED,
    OUTCOME,
    RECORDED,
    REWRITTEN,
    SNAPSHOT,
    STARTED,
    SUPERSEDED,
    Change,
    Entry,
    change_of,
    moment,
)
from cleveragents.domain.models.core.decision import ArtifactRef, ContextSnapshot, Decision, DecisionType, Outcome
from cleveragents.domain.nodes import PARTS, Gap, Node
from cleveragents.domain.sharing import MOST_SHARED_ITEMS, is_shared, trusted

_TYPES = {member.value: member for member in DecisionType}
# Copying a dict of the right shape is quicker than building one.
_BLANK: dict[str, Any] = {
    name: None if field.is_required() else field.default for name, field in Decision.model_fields.items()
}
_DEFAULTS = [_BLANK[name] for name in DECISION_FIELDS]
# Bytes that a cached decision takes beside its text, and a bound for each item nested in it.
NODE_WEIGHT = 1900
_ITEM_WEIGHT = 200
# The same for a text in one of its own lists.
_LISTED_WEIGHT = 100
_ITEMS_IN_ARTIFACT = 7
_STAND_IN = Change(RECORDED, "", 1, 0, None, None, '["response","",""]', None, None, None, None)
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, OSError)


def fold(nodes: dict[str, Node], plan_id: str, changes: Iterable[Change], fetch: Fetch, *, results: bool = True) -> int:
    """Apply entries to `nodes`, skipping those about decisions that are not there. Returns the memory added.

    `fetch` gives the large values that are kept apart. Without `results`, every outcome's result is None.
    """
    weight = 0
    for change in changes:
        # In the order of `Change`. Reading a database row's fields by name makes a listing half as slow again.
        kind, decision_id, recorded, created_at, link, depends_on, body, data, context_hash, snapshot, sealed = change
        try:
            if kind != RECORDED and decision_id not in nodes:
                continue
            if data is not None:
                if kind == OUTCOME and not results:
                    data = None
                else:
                    data = large_values.joined(data, fetch)
                    weight += _weigh(data)
            weight += NODE_WEIGHT
            if snapshot is not None:
                weight += _weigh(snapshot)
            if kind != RECORDED:
                weight += _weigh(body or "")
                nodes[decision_id] = _changed(nodes[decision_id], change, data)
                continue
            dependencies = FrozenList(depends_on.split()) if depends_on else NO_ITEMS
            if body is None:
                nodes[decision_id] = Gap(decision_id, recorded - 1, link, dependencies, None)
                continue
            values = _BLANK.copy()
            values["decision_id"] = decision_id
            values["plan_id"] = plan_id
            values["sequence_number"] = recorded - 1
            values["created_at"] = moment(created_at)
            values["parent_decision_id"] = link
            values["depends_on"] = dependencies
            values["context_snapshot"] = _snapshot(context_hash, snapshot)
            if sealed is not None:
                values["is_rewritten"] = True
            items = _add_body(values, body) + len(dependencies)
            weight += (len(body) if body.isascii() else 4 * len(body)) + _LISTED_WEIGHT * items
            # Every reader can be given the same object only if its lists and dicts are cheap to copy at each access.
            one_for_all = items <= MOST_SHARED_ITEMS and (snapshot is None or _has_shared_parts(values))
            if data is not None:
                values["metadata"] = freeze(decode(data)) or NO_KEYS
                one_for_all = one_for_all and _is_small(values["metadata"], data)
            nodes[decision_id] = trusted(Decision, values, shared=one_for_all)
        except _DAMAGE:
            raise damaged_entry(decision_id) from None
    return weight


def is_readable(entry: Entry, fetch: Fetch) -> bool:
    """Whether an entry can be folded, whatever comes before it."""
    changes = [change_of(entry)]
    if entry.kind != RECORDED:
        changes.insert(0, _STAND_IN._replace(decision_id=entry.decision_id))
    try:
        fold({}, entry.plan_id, changes, fetch)
    except CorruptRecordError:
        return False
    return True


def _add_body(values: dict[str, Any], body: str) -> int:
    """Returns a measure of the items in its lists, where an artifact counts for several."""
    written = body_values(body)
    # In the order of `DECISION_FIELDS`, written out because this runs for every decision of a listing.
    (
        decision_type,
        values["question"],
        values["chosen_option"],
        values["rationale"],
        alternatives,
        values["confidence_score"],
        values["actor"],
        values["actor_reasoning"],
        artifacts,
        values["corrects_decision_id"],
        values["correction_reason"],
    ) = written + _DEFAULTS[len(written) :]
    if values["chosen_option"] is None:
        raise ValueError("the body is cut short")
    values["decision_type"] = _TYPES[decision_type]
    values["is_correction"] = values["corrects_decision_id"] is not None
    items = 0
    if alternatives:
        values["alternatives_considered"] = FrozenList(alternatives)
        items += len(alternatives)
    if artifacts:
        values["artifacts_produced"] = FrozenList(map(_artifact, artifacts))
        items += _ITEMS_IN_ARTIFACT * len(artifacts)
    return items


def _changed(node: Node, change: Change, result: str | None) -> Node:
    kind = change.kind
    if isinstance(node, Gap):
        return node._replace(superseded_by=change.link) if kind == SUPERSEDED else node
    if kind == ERASED:
        return Gap(*(vars(node)[field] for field in Gap._fields))
    values = vars(node).copy()
    values["is_rewritten"] |= change.original_seal is not None
    if kind == SUPERSEDED:
        values["superseded_by"] = change.link
    elif kind == SNAPSHOT:
        values["context_snapshot"] = _snapshot(change.context_hash, change.snapshot)
    elif kind == STARTED:
        values["is_started"] = True
    elif kind not in (OUTCOME, REWRITTEN):
        raise ValueError("unknown kind of entry")
    elif kind == OUTCOME and change.body is not None:
        values["outcome"] = _outcome(change.body, result, change.created_at)
    return trusted(Decision, values, shared=is_shared(node) and _has_shared_parts(values))


def _outcome(body: str, result: str | None, recorded_at: int) -> Outcome:
    fields = read_body(body, OUTCOME_FIELDS)
    started_at, ended_at = fields.get("started_at"), fields.get("ended_at")
    values = {
        "success": fields["success"],
        "result": None if result is None else freeze(decode(result)),
        "error": fields["error"],
        "recorded_at": moment(recorded_at),
        "started_at": None if started_at is None else moment(started_at),
        "ended_at": None if ended_at is None else moment(ended_at),
        "is_altered": fields.get("is_altered") is True,
        "reused_from": fields.get("reused_from"),
        "after_resume": fields.get("after_resume") is True,
        "has_other_arguments": fields.get("has_other_arguments") is True,
    }
    return trusted(Outcome, values, shared=_is_small(values["result"], result or ""))


def _artifact(stored: list[Any]) -> ArtifactRef:
    path, kind, content_hash = stored
    return ArtifactRef.model_construct(artifact_path=path, artifact_type=kind, content_hash=content_hash)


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


def _has_shared_parts(values: dict[str, Any]) -> bool:
    return all(values[name] is None or is_shared(values[name]) for name in PARTS)


def _is_small(value: object, text: str) -> bool:
    """Whether a value is cheap to copy. Its JSON has a comma or a bracket for each item, which bounds their number."""
    return len(text) <= MOST_SHARED_ITEMS or not isinstance(value, list | dict) or _items(text) <= MOST_SHARED_ITEMS


def _items(text: str) -> int:
    return text.count(",") + text.count("{") + text.count("[")


def _weigh(text: str) -> int:
    return len(text) * (1 if text.isascii() else 4) + _ITEM_WEIGHT * _items(text)
