"""A decision in full, and as one step of an explanation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Any

from cleveragents.domain.errors import CorruptRecordError
from cleveragents.presentation.speech import facts, is_review, outcome_in_words, speech_of
from cleveragents.presentation.steps import is_marked_superseded, is_question, shown_choice
from cleveragents.presentation.terminal.amounts import cost_in_words
from cleveragents.presentation.terminal.outline import compact_json, outline
from cleveragents.presentation.terminal.rows import (
    MOST_LINES,
    linked_decision,
    marks_text,
    numbers_in,
    reference,
    speech_label,
    user_words,
)
from cleveragents.presentation.terminal.text import Screen, cells, clip, wrap

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision
    from cleveragents.presentation.redos import Redos

_LABEL_WIDTH = 13
_BRIEF_LINES = 4
_REVIEW_PAGE = 16
_EMPTY: tuple[Any, ...] = (None, "", [], {})

Field = tuple[str, Any]


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}"


def detail_lines(svc: DecisionService, decision: Decision, screen: Screen) -> Iterator[str]:
    snapshot = decision.context_snapshot
    fields = [
        ("id", decision.decision_id),
        ("recorded", f"{moment(decision.created_at)} UTC"),
        ("question", decision.question),
        ("user said", user_words(svc, decision)),
        *_reasons(svc, decision, redos_for(svc, [decision])),
        *facts(decision).items(),
        ("cost", cost_in_words([decision])),
        ("parent", _link(svc, decision.parent_decision_id)),
        *(("depends on", _link(svc, other)) for other in decision.depends_on if other != decision.parent_decision_id),
        *(
            ("artifact", f"{artifact.artifact_path} ({artifact.artifact_type}) {artifact.content_hash or ''}")
            for artifact in decision.artifacts_produced
        ),
    ]
    if snapshot:
        fields += [
            # The digest gets a line of its own, so that it is not wrapped.
            ("context", snapshot.hot_context_hash.replace("sha256:", "sha256:\n", 1)),
            ("kept at", snapshot.hot_context_ref),
            ("resources", list(snapshot.relevant_resources)),
            ("actor state", snapshot.actor_state_ref),
        ]
    yield from _heading(svc, decision, screen, reference(decision), decision.decision_type.value)
    yield from _field_lines([*fields, ("metadata", decision.metadata)], screen, None)


def redos_for(svc: DecisionService, shown: Sequence[Decision]) -> Redos | None:
    """The plan is read only if one of these decisions is superseded. None if none is, or if the plan is damaged."""
    from cleveragents.presentation.redos import Redos  # `--help` must not load the models.

    if not any(map(is_marked_superseded, shown)):
        return None
    try:
        return Redos(list(svc.iter_decisions(shown[0].plan_id, results=False)))
    except CorruptRecordError:
        return None  # The decision's own record still names what superseded it.


def step_lines(svc: DecisionService, decision: Decision, screen: Screen, redos: Redos | None) -> Iterator[str]:
    """The question, the choice and the reasons for it, with long text cut short."""
    label = f"#{decision.sequence_number}"
    speech = speech_of(decision)
    if said := user_words(svc, decision):
        yield screen.paint("user", "bold")
        yield from (*_field_lines([("said", said)], screen, MOST_LINES["prompt"]), "")
    title = speech.heading if speech else decision.question
    yield from _heading(svc, decision, screen, label, clip(title, 2 * screen.width))
    fields = list(_reasons(svc, decision, redos))
    if speech:
        # The heading names the actor, and says what an event's choice says.
        shown = [("chose", decision.chosen_option), ("because", speech.text), ("error", speech.text)]
        fields = [field for field in fields if field not in shown and (field[0] != "by" or decision.is_correction)]
        most = max(MOST_LINES[speech.kind], _BRIEF_LINES)
        yield from _field_lines([(speech_label(speech), speech.text)], screen, most)
    yield from _field_lines(fields, screen, _BRIEF_LINES)


def question_lines(svc: DecisionService, question: Decision, screen: Screen) -> Iterator[str]:
    """All that a person needs in order to answer. Nothing is cut short, since they answer for all of it."""
    context = svc.get_context(question.decision_id)
    subjects = context.get("args", []) if isinstance(context, dict) else []
    fields = [
        ("asked", f"{moment(question.created_at)} UTC"),
        # An empty field is left out, but an empty argument is part of what is decided on.
        *(("about", compact_json(subject) if subject in _EMPTY else subject) for subject in subjects),
        *_options(question),
    ]
    yield from _heading(svc, question, screen, reference(question), question.question)
    yield from _field_lines(fields, screen, None)


def waiting_call_lines(svc: DecisionService, call: Decision, screen: Screen) -> Iterator[str]:
    """A call that waits for a person, with its arguments whole."""
    speech = speech_of(call)
    fields = [("asked", f"{moment(call.created_at)} UTC")]
    if made := call.call:
        fields += [("tool", made.name), ("arguments", made.arguments)]
    yield from _heading(svc, call, screen, reference(call), speech.heading if speech else call.question)
    yield from _field_lines(fields, screen, None)


def _options(question: Decision) -> list[Field]:
    return [("answer", option) for option in question.alternatives_considered or ["(any text)"]]


def _heading(svc: DecisionService, decision: Decision, screen: Screen, label: str, title: str) -> Iterator[str]:
    titles = list(wrap(title, max(screen.width - cells(label) - 1, screen.width // 2)))
    margins = [screen.paint(label, "cyan"), *[" " * cells(label)] * (len(titles) - 1)]
    lines = [f"{margin} {screen.paint(text, 'bold')}" for margin, text in zip(margins, titles, strict=True)]
    tail, tail_width = marks_text(numbers_in(svc), decision, screen)
    if tail and cells(label + titles[-1]) + 1 + tail_width > screen.width:
        lines.append(" ")
    lines[-1] += tail
    return iter(lines)


def _reasons(svc: DecisionService, decision: Decision, redos: Redos | None) -> Iterator[Field]:
    if is_question(decision):
        yield from _options(decision)
    else:
        yield "chose", decision.chosen_option
        yield from (("instead of", option) for option in decision.alternatives_considered)
    yield "because", decision.rationale
    yield "reasoning", decision.actor_reasoning
    yield "confidence", decision.confidence_score
    yield "corrects", _link(svc, decision.corrects_decision_id)
    if decision.correction_reason != decision.rationale:
        yield "reason", decision.correction_reason
    yield "by", decision.actor
    if decision.call:
        for review in _reviews_of(svc, decision):
            yield review.chosen_option, f"by {review.actor}{': ' if review.rationale else ''}{review.rationale}"
    yield "reused from", _link(svc, decision.reused_from)
    if is_marked_superseded(decision):
        yield from _supersession(svc, decision, redos)
    outcome = decision.outcome
    # A failure is marked in the heading.
    yield "outcome", outcome_in_words(decision) or ("succeeded" if outcome and outcome.success else None)
    if outcome:
        yield "error", outcome.error
        if (result := outcome.result) is not None:
            yield "result", result if result and isinstance(result, str) else compact_json(result)


def _supersession(svc: DecisionService, decision: Decision, redos: Redos | None) -> Iterator[Field]:
    """What superseded it may answer another question, so only its own redo is quoted."""
    if redos is None:
        return
    redo, cause = redos.redo_of(decision), redos.cause_of(decision)
    if redo:
        yield "replaced by", _link(svc, redo.decision_id)
    else:
        yield "replaced by", "nothing; it was not redone"
    if cause and cause != redo:
        original = linked_decision(svc, cause.corrects_decision_id) if cause.corrects_decision_id else None
        of = f" of #{original.sequence_number}" if original else ""
        by = f" by {cause.actor}" if cause.actor else ""
        yield "caused by", f"#{cause.sequence_number}, the correction{of}{by}: {cause.correction_reason}"


def _reviews_of(svc: DecisionService, call: Decision) -> Iterator[Decision]:
    """They come after the call, so they are not in its basis, and before the next turn that rests on it."""
    from cleveragents.application.conversation.mapping import is_event  # `--help` must not load the models.

    after = call.sequence_number
    while page := svc.list_decisions(call.plan_id, after=after, limit=_REVIEW_PAGE):
        for later in page:
            if later.parent_decision_id == call.decision_id and is_review(later):
                yield later
            elif call.decision_id in later.depends_on and not is_event(later):
                return
        if page[-1].sequence_number <= after:
            return  # Only a damaged number can do this, and it must not make the loop endless.
        after = page[-1].sequence_number


def _link(svc: DecisionService, decision_id: str | None) -> str | None:
    if decision_id is None:
        return None
    other = linked_decision(svc, decision_id)
    return f"#{other.sequence_number} {clip(shown_choice(other), 50)}" if other else f"{decision_id} (deleted)"


def _field_lines(fields: Iterable[Field], screen: Screen, most_lines: int | None) -> Iterator[str]:
    room, previous = Screen(screen.width - _LABEL_WIDTH - 2, screen.colour), ""
    for label, value in fields:
        if value in _EMPTY:
            continue
        lines = (line for line in outline(value, room) if line.strip() or most_lines is None)
        for place, line in enumerate(islice(lines, most_lines)):
            shown = "" if place else "or" if label == previous and label in ("instead of", "answer") else label
            yield f"  {screen.paint(shown.ljust(_LABEL_WIDTH), 'dim')}{line}".rstrip()
        if next(lines, None) is not None:
            yield " " * (_LABEL_WIDTH + 2) + "…"
        previous = label
