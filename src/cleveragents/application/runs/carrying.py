"""Carries a step's value over to a new decision, when the step is reused but the record around it has changed.

The old decision may be superseded, or rest on attempts that are. The new one stands and has today's links, so
`list_active` and `get_impact` stay true. Nothing runs for it, and its `reused_from` names the one that ran.
"""

from collections.abc import Iterator, Sequence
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
from cleveragents.domain.models.core.step_metadata import StepMetadata, asks_a_person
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
        if not (known.is_deleted or known.decision_id == decision_id or plan.decision(known.decision_id).is_superseded):
            plan.append(SUPERSEDED, known.decision_id, Content(link=decision_id))


def withdraw_questions(history: StepHistory, plan: CachedPlan, key: int, decision_id: str) -> None:
    """Nobody should be asked what rests on a step that is now other work. If the run gets there, it asks anew."""
    for known in history.attempts(key) if history.has_questions else ():
        if not known.is_deleted and not (earlier := plan.decision(known.decision_id)).is_superseded:
            for dependent in plan.impact_of(earlier):
                if asks_a_person(dependent.metadata):
                    plan.append(SUPERSEDED, dependent.decision_id, Content(link=decision_id))


def carry(
    state: RunState, plan: CachedPlan, old: StoredAttempt, links: Links, step: StepMetadata, footprint: Footprint
) -> Decision:
    """`step` has the keys that the new decision is recognised by. Its inner steps are carried over with it."""
    outer_id = links.parent if step.nested_step else None
    if not old.is_action:  # A choice is recorded after its inner steps, and rests on them.
        inner = _carry_inner(state, plan, footprint, outer_id, links.depends_on)
        links = links._replace(depends_on=links.depends_on + inner)
    new = _copy(state, plan, old, links, step, footprint)
    if old.is_action:
        _carry_inner(state, plan, footprint, new.decision_id, [])
    return new


def is_in_place(state: RunState, plan: CachedPlan, attempt: StoredAttempt, place: Place) -> bool:
    """Whether the decision can be handed out as it is: it has this place, and each step inside it has its own."""
    if not place.holds(attempt):
        return False
    decision = attempt.decision
    outer_id = decision.decision_id if attempt.is_action else place.outer_id
    return all(
        (attempt.is_action or inner.decision.decision_id in decision.depends_on)
        and is_in_place(state, plan, inner, Place(outer_id, sources, []))
        for inner, sources in _inner_steps(state.history, plan, attempt.footprint)
    )


def _carry_inner(
    state: RunState, plan: CachedPlan, footprint: Footprint, outer_id: str | None, inherited: Sequence[str]
) -> list[str]:
    carried = []
    for inner, sources in _inner_steps(state.history, plan, footprint):
        place = Place(outer_id, sources, inherited)
        if is_in_place(state, plan, inner, place):
            carried.append(inner.decision.decision_id)
            continue
        links = Links(outer_id or next(reversed(sources), None), place.depends_on)
        step = inner.step.model_copy(update={"nested_step": bool(outer_id) or None})
        carried.append(carry(state, plan, inner, links, step, inner.footprint).decision_id)
    return carried


def _inner_steps(
    history: StepHistory, plan: CachedPlan, footprint: Footprint
) -> Iterator[tuple[StoredAttempt, list[str]]]:
    """Each inner step as it stands when its turn comes, with what stands for the steps that it rests on."""
    for inner_id in footprint.inner:
        if (inner := history.latest(plan, inner_id)) and inner.has_value:
            own_inner = {history.key_of(each) for each in inner.footprint.inner}
            earlier = [each for each in inner.decision.depends_on if history.key_of(each) not in own_inner]
            yield inner, [latest.decision.decision_id for each in earlier if (latest := history.latest(plan, each))]


def _copy(
    state: RunState, plan: CachedPlan, old: StoredAttempt, links: Links, step: StepMetadata, footprint: Footprint
) -> Decision:
    assert step.fingerprint
    entries, decision_id = plan.history(old.decision.decision_id), new_id()
    own = {
        "step": old.step.step,
        "reused_from": old.origin,
        "choice_redacted": old.step.choice_redacted,
        "option_number": old.step.option_number,
    }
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
