"""Writes what a re-run repeats: a decision in a new place, and a result for which nothing ran."""

from collections.abc import Mapping, Sequence
from typing import Any

from cleveragents.application import commands
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.codec import encoding, native
from cleveragents.codec.bodies import DECISION_FIELDS, OUTCOME_FIELDS, read_body
from cleveragents.domain.ids import new_id
from cleveragents.domain.journal import OUTCOME, RECORDED, SUPERSEDED, Content
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import TurnMetadata
from cleveragents.domain.settings import Settings
from cleveragents.domain.texts import Redacted


def as_repetition(metadata: Mapping[str, Any], source: Decision) -> dict[str, Any]:
    """A repetition took no tokens and no time. What its source says of a correction or of redaction still holds."""
    about, known = TurnMetadata.from_metadata(metadata), TurnMetadata.from_metadata(source.metadata)
    measured = TurnMetadata(usage=about.usage, duration_ms=about.duration_ms, from_cache=about.from_cache)
    marks = TurnMetadata(
        replayed_from=source.decision_id,
        corrected=known.corrected,
        secrets=known.secrets,
        text_fingerprints=about.text_fingerprints or known.text_fingerprints,
        request_secrets=about.request_secrets or known.request_secrets,
        request_fingerprint=known.request_fingerprint,
        redacted_text=known.redacted_text,
    )
    stored = {name: Redacted(mark) if isinstance(mark, str) else mark for name, mark in marks.to_metadata().items()}
    return measured.removed_from(metadata) | stored


def authorship(source: Decision) -> dict[str, Any]:
    """The fields by which the repetition of a correction is still that person's correction."""
    texts = {"actor": source.actor, "correction_reason": source.correction_reason}
    stored = {name: text and Redacted(text) for name, text in texts.items()}
    return stored | {"corrects_decision_id": source.corrects_decision_id} if source.is_correction else {}


def copy_decision(
    plan: CachedPlan,
    source: Decision,
    parent_id: str | None,
    depends_on: Sequence[str],
    links: Mapping[str, Any],
    native_reply: Any,
    settings: Settings,
) -> Decision:
    """Record it again, with these links in its metadata."""
    history = plan.history(source.decision_id)
    fields = {name: getattr(source, name) for name in DECISION_FIELDS}
    metadata = as_repetition(source.metadata, source) | dict(links)
    metadata = {name: value for name, value in metadata.items() if value is not None or name not in links}
    content = encoding.draft(
        fields,
        _as_it_is(settings),
        parent=parent_id,
        depends_on=depends_on,
        metadata=metadata,
        native_reply=native_reply,
    ).content
    context = commands.sharing_context(commands.snapshot_entry(history))
    own = {name: getattr(content, name) for name in ("link", "depends_on", "body", "data", "native")}
    plan.append(RECORDED, copy_id := new_id(), context._replace(**own))
    return plan.decision(copy_id)


def copy_outcome(plan: CachedPlan, source: Decision, decision_id: str, settings: Settings) -> Decision:
    if not (outcome := source.outcome):
        return plan.decision(decision_id)
    stored = next(entry for entry in plan.history(source.decision_id) if entry.kind == OUTCOME)
    origin_id, call = outcome.reused_from or source.decision_id, plan.decision(decision_id)
    origin = plan.node(origin_id)
    content = encoding.outcome_content(
        outcome.success,
        outcome.result,
        outcome.error,
        _as_it_is(settings),
        native_result=native.read(stored),
        is_altered=outcome.is_altered,
        reused_from=origin_id,
        has_other_arguments=_arguments(origin if isinstance(origin, Decision) else source) != _arguments(call),
        text_fingerprints=read_body(stored.body or "", OUTCOME_FIELDS).get("text_fingerprints"),
    )
    return commands.record_outcome(plan, decision_id, content)


def supersede(plan: CachedPlan, decision_id: str, successor_id: str) -> None:
    """Unless it has been superseded or deleted already."""
    node = plan.node(decision_id)
    if isinstance(node, Decision) and not node.is_superseded:
        plan.append(SUPERSEDED, decision_id, Content(link=successor_id))


def _arguments(call: Decision) -> tuple[object, ...]:
    about = TurnMetadata.from_metadata(call.metadata)
    return (about.arguments, about.secrets) if call.call else ()


def _as_it_is(settings: Settings) -> Settings:
    # It has been redacted once, and a redactor that hashes would spoil it a second time.
    return settings.model_copy(update={"redact": None})
