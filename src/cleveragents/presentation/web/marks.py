"""The cells of a row that only the whole plan can tell. assets/marks.js and assets/history.js read them."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from cleveragents.application.conversation.mapping import is_event, is_subagent
from cleveragents.application.finding.endings import ending_of
from cleveragents.domain.facts import Ending
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.presentation import steps
from cleveragents.presentation.redos import Redos
from cleveragents.presentation.speech import Speech
from cleveragents.presentation.web.agents import agents_in
from cleveragents.presentation.web.approvals import approvals_in
from cleveragents.presentation.web.reading import Reading
from cleveragents.presentation.web.repeats import repeats_in
from cleveragents.presentation.web.times import milliseconds_in

_AGENT_COLOURS = 6


class PlanMarks:
    """All cells are numbers or the library's own words, so none needs masking.

    Attributes:
        agents: By id, the agent of each decision in a run that has several.
    """

    def __init__(self, reading: Reading, places: Mapping[str, int]) -> None:
        decisions = reading.decisions
        self._places, self._decisions = places, decisions
        self._redos = Redos(decisions)
        self._repeats = repeats_in(reading.listing, self._redos)
        self._approvals = approvals_in(decisions, reading.times)
        self.agents = agents_in(decisions)
        self._colours = {name: at % _AGENT_COLOURS for at, name in enumerate(dict.fromkeys(self.agents.values()))}
        reviewed = (decisions[place].decision_id for place in chain(*self._approvals))
        self._involved = {*reviewed, *self._repeats, *self.agents}

    def cells(self, decision: Decision) -> dict[str, Any]:
        """Those that can change while the decision does not. Most decisions of most plans have none."""
        own, redos = decision.decision_id, self._redos
        if not (redos.has_any or own in self._involved):
            return {}
        place, repeat = self._places[own], self._repeats.get(own)
        outlasted = redos.last_rerun if redos.still_stands(decision) else None
        cells = {
            "anew": 1 if redos.ran_anew(decision) and not outlasted else None,
            "outlasts": self._place(outlasted),
            "wasRerun": 1 if decision is redos.last_rerun else None,
            "inPlaceOf": self._approvals.originals.get(place),
            "redo": self._place(redos.redo_of(decision)),
            "redoes": self._place(redos.redone_by(decision)),
            "cause": self._place(redos.cause_of(decision)),
            "repeats": self._place(repeat.first) if repeat else None,
            "differs": repeat.differs if repeat else None,
            "answers": self._approvals.answers.get(place),
            "waited": milliseconds_in(self._approvals.waits.get(place)),
            "colour": self._colours.get(self.agents.get(own, "")),
        }
        return {name: cell for name, cell in cells.items() if cell is not None}

    def can_be_corrected(self, decision: Decision) -> bool:
        return not decision.is_superseded or self._awaits_its_redo(decision)

    def _place(self, decision: Decision | None) -> int | None:
        return self._places[decision.decision_id] if decision else None

    def _awaits_its_redo(self, step: Decision) -> bool:
        """The next run may reuse a step that another's correction superseded, so it can still be corrected."""
        successor = self._places.get(step.superseded_by or "")
        is_reverted = successor is not None and self._decisions[successor].is_correction
        return is_reverted and steps.is_step(step) and self._redos.redo_of(step) is None


def own_marks(decision: Decision) -> dict[str, Any]:
    """The marks that a decision has whatever the rest of its plan does."""
    ending, outcome = ending_of(decision), decision.outcome
    return {
        "failed": 1 if ending == Ending.FAILED else None,
        "unknown": 1 if ending == Ending.UNKNOWN else None,
        "mayHaveRun": 1 if outcome is None and decision.is_effect else None,
        "kept": 1 if outcome and outcome.has_other_arguments else None,
    }


def changeable(decision: Decision, speech: Speech | None) -> str | None:
    """What kind of thing `cleveragents correct` would change there, or None if it would refuse or do nothing."""
    if steps.is_question(decision) or (speech and (is_event(decision) or is_subagent(decision))):
        return None
    if decision.decision_type == DecisionType.TOOL_INVOCATION:
        if "tool" in decision.metadata:
            return "call"
        if steps.is_step(decision):
            return "action"
    if speech is None:
        return "choice"
    return {"prompt": "turn", "reply": "reply"}.get(speech.kind)
