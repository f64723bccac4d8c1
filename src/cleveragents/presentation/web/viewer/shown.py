"""Runs and steps as the list and the comparison show them: masked, and with hidden characters spelled out."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from cleveragents.presentation import steps
from cleveragents.presentation.speech import setback, speech_of
from cleveragents.presentation.terminal.amounts import money, short_count, short_time
from cleveragents.presentation.terminal.tables import unpriced_note
from cleveragents.presentation.terminal.text import clip, escape
from cleveragents.presentation.web.viewer.run_filters import label_text

if TYPE_CHECKING:
    from cleveragents.domain.models.core.decision import Decision
    from cleveragents.domain.models.core.results import PlanSummary
    from cleveragents.presentation.web.masking import Masker

LONGEST_LINE = 400


class Label(NamedTuple):
    """A label. `given` is its name and value, or None if an address must not or cannot hold them."""

    text: str
    given: tuple[str, str] | None


class Model(NamedTuple):
    """A model's name. `given` is None if it is masked."""

    text: str
    given: str | None


class RunWords(NamedTuple):
    """The recorded texts in a run's summary."""

    name: str
    task: str
    labels: list[Label]
    models: list[Model]


class Figures(NamedTuple):
    """A run's amounts in few characters. One that nobody recorded is empty."""

    duration: str
    tokens: str
    cost: str
    cost_note: str


class Step(NamedTuple):
    """A decision in one line.

    Attributes:
        decision_id: Its id.
        number: Its sequence number.
        lead: Who spoke, or else the question.
        text: What was said, called or chosen, whole and with its line breaks.
        is_call: Whether the text is a call.
        mark: What kept it from working, or that its success is unknown.
        has_failed: Whether the mark is that of a failure.
        error: The error of its outcome.
    """

    decision_id: str
    number: int
    lead: str
    text: str
    is_call: bool
    mark: str
    has_failed: bool
    error: str

    @property
    def line(self) -> str:
        return clip(self.text, LONGEST_LINE)


def words_of(run: PlanSummary, masker: Masker) -> RunWords:
    labels = []
    for (name, value), hidden in zip(run.labels.items(), masker.mask_fields(dict(run.labels)).values(), strict=True):
        text = label_text(masker.mask(name), masker.mask_data(hidden))
        # The first "=" in an address's label ends its name.
        can_be_linked = text == label_text(name, value) and "=" not in name
        labels.append(Label(escape(text), (name, value) if can_be_linked else None))
    models = [(masker.mask(name), name) for name in run.usage_by_model if name]
    return RunWords(
        name=escape(masker.mask(run.plan_id)),
        task=clip(masker.mask(run.task or ""), LONGEST_LINE),
        labels=labels,
        models=[Model(escape(text), name if text == name else None) for text, name in models],
    )


def figures_of(run: PlanSummary) -> Figures:
    is_part = run.unpriced_calls and run.known_cost
    return Figures(
        duration=short_time(run.ended_at - run.started_at or None),
        tokens=short_count(run.input_tokens + run.output_tokens),
        cost=f"{money(run.known_cost)}+" if is_part else money(run.cost),
        cost_note=unpriced_note([run]),
    )


def step_of(decision: Decision, mask: Callable[[str], str]) -> Step:
    speech, outcome = speech_of(decision), decision.outcome
    is_unknown = outcome and outcome.success is None and not steps.has_given_result(decision)
    return Step(
        decision_id=decision.decision_id,
        number=decision.sequence_number,
        lead=clip(mask(speech.heading if speech else decision.question), LONGEST_LINE),
        text=mask(speech.text if speech else steps.shown_choice(decision)),
        is_call=speech is not None and speech.kind == "call",
        mark=setback(decision) or ("success unknown" if is_unknown else ""),
        has_failed=steps.is_new_failure(decision),
        error=clip(mask(outcome.error or ""), LONGEST_LINE) if outcome else "",
    )
