"""Every change to a plan, with its rules. Each checks all that it must before it appends anything."""

from collections.abc import Collection

from cleveragents.application.cached_plan import CachedPlan, NeedsLock
from cleveragents.application.ports import Transaction
from cleveragents.codec.bodies import GUARD_FIELDS, write_body
from cleveragents.codec.contexts.growing_text import GrowingText, Text
from cleveragents.codec.contexts.tips import Encoded, Tip
from cleveragents.codec.encoding import Continuation, Draft
from cleveragents.codec.json_data import too_large
from cleveragents.domain.errors import (
    BusinessRuleViolation,
    CorruptRecordError,
    SequenceConflictError,
    ValidationError,
    duplicate,
    not_found,
)
from cleveragents.domain.journal import (
    EMPTY,
    ERASED,
    OUTCOME,
    RECORDED,
    SNAPSHOT,
    SUPERSEDED,
    Content,
    Entry,
    without_content,
    without_snapshot,
)
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.step_metadata import StepMetadata
from cleveragents.domain.settings import Settings


def record(
    plan: CachedPlan, decision_id: str, draft: Draft, id_given: bool, expected: int | None, settings: Settings
) -> Decision:
    # Without the lock, `append_if` fails on an id in use, and the command comes back here with the lock.
    if id_given and plan.locked and plan.transaction.decisions.history(decision_id):
        raise duplicate(decision_id)
    if expected is not None and expected != plan.head.recorded:
        raise SequenceConflictError(
            f"expected_sequence is {expected}, but the plan's next sequence number is {plan.head.recorded}"
        )
    for field, target in draft.targets:
        plan.decision(target, field)
    append_draft(plan, decision_id, draft, settings, id_given=id_given, will_read=True)
    return plan.decision(decision_id)


def append_draft(
    plan: CachedPlan, decision_id: str, draft: Draft, settings: Settings, *, id_given: bool = False, will_read: bool
) -> None:
    """The caller has made sure that the id is free, and that the decisions that the draft refers to are in the plan."""
    content, context, snapshot = draft.content, draft.context, draft.snapshot
    if context is None:
        plan.append(RECORDED, decision_id, content, id_given=id_given, will_read=will_read)
        return
    if isinstance(context, Continuation):
        encoded = _continued(plan, context, settings)
    else:
        encoded = plan.contexts.encode(plan.transaction, plan.head.position + 1, context)
    if encoded.chunks and not plan.locked:
        raise NeedsLock
    content = content._replace(
        context_hash=encoded.digest,
        snapshot=snapshot.beside_context(encoded.digest).details if snapshot else None,
        context_base=encoded.base,
        context_delta=encoded.delta,
    )
    entry = plan.append(RECORDED, decision_id, content, id_given=id_given, will_read=will_read)
    plan.contexts.stored(plan.transaction, entry, encoded)


def record_outcome(plan: CachedPlan, decision_id: str, content: Content) -> Decision:
    if plan.decision(decision_id).outcome is not None:
        raise BusinessRuleViolation(f"decision {decision_id} already has an outcome", decision_id)
    plan.append(OUTCOME, decision_id, content)
    return plan.decision(decision_id)


def supersede(plan: CachedPlan, decision_id: str, successor_id: str) -> Decision:
    decision = plan.decision(decision_id)
    if decision.superseded_by == successor_id:
        return decision
    try:
        later = plan.decision(successor_id, "new_decision_id").superseded_by
    except ValidationError as error:
        raise BusinessRuleViolation(str(error), successor_id) from None
    if successor_id == decision_id:
        raise BusinessRuleViolation(f"decision {decision_id} cannot supersede itself", decision_id)
    check_standing(decision)
    passed = set()
    while later is not None:
        if later == decision_id or later in passed:
            raise BusinessRuleViolation(
                f"decision {decision_id} already supersedes {successor_id}, so this would make a cycle",
                decision_id,
            )
        passed.add(later)
        later = plan.node(later).superseded_by
    plan.append(SUPERSEDED, decision_id, Content(link=successor_id))
    return plan.decision(decision_id)


def replace_snapshot(plan: CachedPlan, decision_id: str, context_hash: bytes | None, snapshot: str | None) -> bool:
    """Returns whether the decision had one. Its context survives only under the same hash."""
    old = snapshot_entry(_undeleted_history(plan, decision_id))
    if old is None and context_hash is None:
        return False
    content = sharing_context(old if old and old.context_hash == context_hash else None)
    plan.append(SNAPSHOT, decision_id, content._replace(context_hash=context_hash, snapshot=snapshot))
    if old:
        _blank(plan, old, without_snapshot(old))
    return old is not None


def erase(plan: CachedPlan, decision_id: str) -> bool:
    history = _undeleted_history(plan, decision_id)
    plan.append(ERASED, decision_id, Content(body=_guard_of(plan, decision_id)))
    for entry in history:
        _blank(plan, entry, without_content(entry))
    return True


def erase_plan(plan: CachedPlan) -> int:
    count = plan.head.undeleted
    if plan.head == EMPTY and plan.transaction.labels.of(plan.plan_id):
        plan.relabelled = True
        remove_plans(plan.transaction, [plan.plan_id])
    elif plan.head != EMPTY:
        remove_plans(plan.transaction, [plan.plan_id])
    plan.reset()
    return count


def remove_plans(transaction: Transaction, plan_ids: Collection[str]) -> None:
    """The caller has locked them."""
    if plan_ids:
        transaction.search.forget_plans(plan_ids)
        transaction.chunks.release_plans(plan_ids)
        transaction.values.release_plans(plan_ids)
        transaction.labels.remove_plans(plan_ids)
        transaction.decisions.remove_plans(plan_ids)


def context_of(plan: CachedPlan, decision_id: str) -> Tip | None:
    entry = snapshot_entry(_undeleted_history(plan, decision_id))
    if entry is None or entry.context_delta is None:
        return None
    return plan.contexts.load(plan.transaction, entry.position, entry.context_hash)


def whole_context(plan: CachedPlan, context: Continuation, settings: Settings) -> bytes:
    """A continued context written out, for recording in another plan than the earlier decision's."""
    earlier = context_of(plan, context.decision_id)
    text = earlier and GrowingText.of(bytes(earlier.version.data))
    if text is None:
        raise _nothing_to_continue(context)
    return bytes(_within_limit(text.with_messages(context.messages), settings))


def _continued(plan: CachedPlan, context: Continuation, settings: Settings) -> Encoded:
    earlier = plan.contexts.tip_of(context.decision_id) or context_of(plan, context.decision_id)
    encoded = earlier and plan.contexts.encode_continued(earlier, plan.head.position + 1, context.messages)
    if encoded is None:
        raise _nothing_to_continue(context)
    if encoded.tip:
        _within_limit(encoded.tip.version.data, settings)
    return encoded


def _within_limit(context: Text, settings: Settings) -> Text:
    if len(context) > settings.max_context_bytes:
        raise too_large("context", settings.max_context_bytes)
    return context


def _nothing_to_continue(context: Continuation) -> ValidationError:
    return ValidationError(
        f"Continued: decision {context.decision_id} has no stored context that is a list, or that has a list "
        'under "messages"; pass the whole context',
        context.decision_id,
    )


def in_place_of(plan: CachedPlan, decision_id: str, own: Content) -> Content:
    """A new decision's own fields and metadata, with another's links and context."""
    history = plan.history(decision_id)
    return sharing_context(snapshot_entry(history))._replace(
        link=history[0].link, depends_on=history[0].depends_on, body=own.body, data=own.data
    )


def _guard_of(plan: CachedPlan, decision_id: str) -> str | None:
    """What must outlive an irreversible step's decision, so that the step does not run again."""
    try:
        decision = plan.decision(decision_id)
    except CorruptRecordError:
        return None  # A damaged decision must still be erasable.
    step = StepMetadata.from_metadata(decision.metadata)
    if step.fingerprint is None or not decision.is_effect:
        return None
    guard = {"irreversible": True, "key": step.fingerprint.key, "erased_key": step.erased_key}
    return write_body(guard, GUARD_FIELDS).decode()


def check_standing(decision: Decision) -> None:
    if decision.superseded_by is not None:
        raise BusinessRuleViolation(
            f"decision {decision.decision_id} is already superseded by {decision.superseded_by}; use that one instead",
            decision.decision_id,
        )


def _undeleted_history(plan: CachedPlan, decision_id: str) -> list[Entry]:
    # Not through the decision: one whose body is damaged must still be erasable.
    history = plan.history(decision_id)
    if history[-1].kind == ERASED:
        raise not_found(decision_id)
    return history


def snapshot_entry(history: list[Entry]) -> Entry | None:
    return next((entry for entry in reversed(history) if entry.context_hash is not None), None)


def sharing_context(entry: Entry | None) -> Content:
    if entry is None:
        return Content()
    content = Content(context_hash=entry.context_hash, snapshot=entry.snapshot)
    if entry.context_delta is None:
        return content
    holder = entry.position if entry.context_delta else entry.context_base
    return content._replace(context_base=holder, context_delta=b"")


def _blank(plan: CachedPlan, entry: Entry, blanked: Entry) -> None:
    if entry.context_delta is not None:
        plan.contexts.detach(plan.transaction, entry)
        plan.forget_contexts()
    if blanked is not entry:
        if entry.is_decision and not blanked.is_decision:
            plan.transaction.search.forget(entry)
        if entry.data is not None and blanked.data is None:
            plan.transaction.values.release(plan.plan_id, entry.position)
        plan.transaction.decisions.rewrite(entry, blanked)
