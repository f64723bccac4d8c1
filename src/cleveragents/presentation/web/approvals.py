"""What people answered to a run's calls, pauses and questions, and how long it waited for them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from cleveragents.application.conversation.mapping import is_event
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import TurnMetadata
from cleveragents.presentation import steps
from cleveragents.presentation.web.times import Times


class Approvals(NamedTuple):
    """All go by a decision's place.

    Attributes:
        answers: For a call, a pause or a question, the places of its reviews or its answer.
        waits: For each of those, how long the run waited for it, if that is known.
        originals: For a call that was made in place of another, as an edited one is, that one's place.
    """

    answers: dict[int, list[int]]
    waits: dict[int, timedelta]
    originals: dict[int, int]


def approvals_in(decisions: Sequence[Decision], times: Sequence[Times]) -> Approvals:
    found = Approvals(defaultdict(list), {}, {})
    places: dict[str | None, int] = {each.decision_id: place for place, each in enumerate(decisions)}
    numbered: dict[int | None, int] = {each.sequence_number: place for place, each in enumerate(decisions)}
    paused_at: dict[int, int] = {}

    def note(asked: int | None, answer: int | None) -> None:
        if asked is None or answer is None or answer <= asked:
            return
        found.answers[asked].append(answer)
        # Nobody was asked for an answer that a re-run repeated.
        if times and not decisions[answer].reused_from:
            wait = times[answer].made - times[paused_at.get(asked, asked)].made
            if wait > timedelta():
                found.waits[answer] = wait

    for place, decision in enumerate(decisions):
        if "in_place_of" in decision.metadata and not decision.is_correction:
            original = numbered.get(TurnMetadata.from_metadata(decision.metadata).in_place_of, place)
            if original < place:
                found.originals[place] = original
        if is_event(decision) and not decision.is_correction:
            about = TurnMetadata.from_metadata(decision.metadata)
            if about.event == "paused":
                held = (number for number in about.waiting_calls or () if isinstance(number, int))
                paused_at |= {numbered[number]: place for number in held if number in numbered}
            elif about.event == "review":
                note(places.get(decision.parent_decision_id), place)
            elif about.event == "resumed":
                note(numbered.get(about.answers_pause), place)
        elif (successor := places.get(decision.superseded_by)) and _answers(decisions[successor], decision):
            note(place, successor)
    return found


def _answers(successor: Decision, question: Decision) -> bool:
    """A question is also superseded when it is withdrawn, or asked anew."""
    is_said = successor.decision_type == DecisionType.USER_INTERVENTION and not steps.is_question(successor)
    is_own = successor.metadata.get("fingerprint") == question.metadata.get("fingerprint")
    return steps.is_question(question) and is_said and is_own and not successor.is_correction
