"""Carries a step's value over to a new decision, when the step is reused but the record around it has changed.

The old decision may be superseded, or rest on attempts that are. The new one stands and has today's links, so
`list_active` and `get_impact` stay true. Nothing runs for it, and its `reused_from` names the one that ran.
"""

from collections.abc import Sequence
from typing import NamedTuple

from cleveragents.application import commands
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.runs.history import StepHistory
from cleveragents.application.runs.state import RunState
from cleveragents.application.runs.stored import Footprint, StoredAttempt
from cleveragents.codec import json_data, native
from cleveragents.codec.bodies import OUTCOME_FIELDS, read_body, write_body
from cleveragents.domain.ids import new_id
from cleveragents.domain.journal import OUTCOME, RECORDED, SUPERSEDED, Content
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.step_metadata import StepMetadata
from cleveragents.domain.settings import Settings


class Place(NamedTuple):
    """Where a step's decision goes in the plan."""

    outer_id: str | None  # The action in whose function it is taken.
    sources: Sequence[str]  # The steps that it is passed.
    reads: Sequence[str]  # The steps whose values were read before it.

    @property
    def depends_on(self) -> list[str]:
        return list(dict.fromkeys([*self.sources, *self.reads]))

    def holds(self, attempt: StoredAttempt) -> bool:
        """Whether the decision stands, and has these links already."""
        decision = attempt.decision
        outer_id = decision.parent_decision_id if attempt.step.nested_step else None
        return (
            not decision.is_superseded and outer_id == self.outer_id and set(self.depends_on) <= {*decision.depends_on}
        )


class Links(NamedTuple):
    parent: str | None
    depends_on: list[str]


def checked_links(state: RunState, plan: CachedPlan, key: str, place: Place) -> Links:
    """Raises `BusinessRuleViolation` if one of them has been corrected during the run."""
    usable = state.usable_links(plan, key, filter(None, [place.outer_id, *place.depends_on]))
    sources = [each for each in usable if each.decision_id in place.sources]
    latest = max(sources, key=lambda source: source.sequence_number, default=None)
    depends_on = [each.decision_id for each in usable if each.decision_id != place.outer_id]
    has_outer = len(depends_on) < len(usable)
    latest_id = latest.decision_id if latest else None
    return Links(place.outer_id if has_outer else latest_id, depends_on)


def supersede_earlier(history: StepHistory, plan: CachedPlan, key: int, decision_id: str) -> None:
    for known in history.attempts(key):
        if known.step and known.decision_id != decision_id and not plan.decision(known.decision_id).is_superseded:
            plan.append(SUPERSEDED, known.decision_id, Content(link=decision_id))


def carry(
    state: RunState, plan: CachedPlan, old: StoredAttempt, links: Links, step: StepMetadata, footprint: Footprint
) -> Decision:
    """`step` has the keys that the new decision is recognised by. Its inner steps are carried over with it."""
    outer_id = links.parent if step.nested_step else None
    if not old.is_action:  # A choice is recorded after its inner steps, and rests on them.
        links = links._replace(depends_on=links.depends_on + _carry_inner(state, plan, footprint, outer_id, links))
    new = _copy(state, plan, old, links, step, footprint)
    if old.is_action:
        _carry_inner(state, plan, footprint, new.decision_id, Links(None, []))
    return new


def _carry_inner(
    state: RunState, plan: CachedPlan, footprint: Footprint, outer_id: str | None, inherited: Links
) -> list[str]:
    history, carried = state.history, []
    for inner_id in footprint.inner:
        if (inner := history.latest(plan, inner_id)) is None or not inner.has_value:
            continue
        own_inner = {history.key_of(each) for each in inner.footprint.inner}
        earlier = [each for each in inner.decision.depends_on if history.key_of(each) not in own_inner]
        now = [latest.decision.decision_id for each in earlier if (latest := history.latest(plan, each))]
        place = Place(outer_id, now, inherited.depends_on)
        if place.holds(inner):
            carried.append(inner.decision.decision_id)
            continue
        links = Links(outer_id or next(reversed(now), None), place.depends_on)
        step = inner.step.model_copy(update={"nested_step": bool(outer_id) or None})
        carried.append(carry(state, plan, inner, links, step, inner.footprint).decision_id)
    return carried


def _copy(
    state: RunState, plan: CachedPlan, old: StoredAttempt, links: Links, step: StepMetadata, footprint: Footprint
) -> Decision:
    assert step.fingerprint
    entries, decision_id = plan.history(old.decision.decision_id), new_id()
    own = {"step": old.step.step, "reused_from": old.origin, "choice_redacted": old.step.choice_redacted}
    metadata = step.for_successor().model_copy(update=own).to_metadata()
    limit = state.settings.max_decision_bytes
    # The context stays the old one: those are the arguments that the function really got.
    content = commands.sharing_context(commands.snapshot_entry(entries))._replace(
        link=links.parent,
        depends_on=" ".join(dict.fromkeys(links.depends_on)) or None,
        body=entries[0].body,
        data=json_data.encode(metadata, "metadata", Settings(), limit).decode(),
    )
    plan.append(RECORDED, decision_id, content if old.is_action else _with(footprint, content))
    for entry in entries:
        if entry.kind == OUTCOME and entry.body is not None:
            fields = read_body(entry.body, OUTCOME_FIELDS) | {"started_at": None, "ended_at": None}
            outcome = Content(body=write_body(fields, OUTCOME_FIELDS).decode(), data=entry.data)
            plan.append(OUTCOME, decision_id, _with(footprint, outcome) if old.is_action else outcome)
    supersede_earlier(state.history, plan, step.fingerprint.key, decision_id)
    state.history.catch_up(plan)
    return plan.decision(decision_id)


def _with(footprint: Footprint, content: Content) -> Content:
    data = footprint.as_native()
    return content if data is None else content._replace(native=native.pack(data, content))
