"""The corrections that no re-run has carried out yet. A re-run that would pass one by is stopped."""

from collections.abc import Iterable

from cleveragents.application import guard
from cleveragents.application.replay.tape import Tape, Turn
from cleveragents.domain.errors import DivergenceError
from cleveragents.domain.models.core.decision import Decision


class OpenCorrections:
    """Those that this block has still to reach, each with all the steps that it rests on."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._footings = {
            each.decision_id: self._footing(each) for each in tape.decisions.values() if self._is_open(each)
        }

    def ids(self) -> list[str]:
        return list(self._footings)

    def reach(self, decision: Decision) -> None:
        self._footings.pop(decision.decision_id, None)

    def resting_on(self, steps: Iterable[Decision]) -> str | None:
        """The id of one that comes after all these recorded steps."""
        ids = {self._tape.latest(step).decision_id for step in steps}
        return next((each for each, footing in self._footings.items() if ids <= footing), None)

    def needs(self, turn: Turn) -> bool:
        """Whether one would be lost if the model were asked for this reply again."""
        return any(part.decision_id in self._footings or self.resting_on([part]) for part in turn.parts)

    def passed_by(self, turn: Turn) -> str | None:
        """The id of one that outdated this reply, to which the run has come all the same."""
        own = {part.decision_id for part in turn.parts}
        causes = (part.superseded_by for part in turn.parts if part.superseded_by not in own)
        return next((cause for cause in causes if cause in self._footings), None)

    def refusal(self, correction_id: str, problem: str, diff: str = "") -> DivergenceError:
        name = guard.named(self._tape.decisions[correction_id])
        return DivergenceError(
            f"the re-run was stopped, since it would lose the correction in {name}: {problem}. "
            "To withdraw the correction, correct it back to what it replaced",
            correction_id,
            diff,
        )

    def _is_open(self, decision: Decision) -> bool:
        tape = self._tape
        if not decision.is_correction or decision.is_superseded or not tape.is_latest(decision):
            return False
        if tape.about(decision).corrected == "arguments":
            is_done = decision.outcome is not None
        else:
            is_done = tape.was_carried_on_from(decision) or bool(tape.about(decision).replayed_from)
        return not (is_done or self._is_withdrawn(decision))

    def _is_withdrawn(self, correction: Decision) -> bool:
        """Whether it says what an earlier version said, which the model gave or a re-run carried out."""
        earlier = correction
        while earlier.corrects_decision_id in self._tape.decisions:
            earlier = self._tape.decisions[earlier.corrects_decision_id]
            has_run = earlier.outcome is not None and self._tape.about(earlier).corrected != "result"
            if (has_run or not earlier.is_correction) and self._says_the_same(correction, earlier):
                return True
        return False

    def _says_the_same(self, correction: Decision, earlier: Decision) -> bool:
        now, then = self._tape.about(correction), self._tape.about(earlier)
        if (correction.call or correction.chosen_option, now.secrets) != (
            earlier.call or earlier.chosen_option,
            then.secrets,
        ):
            return False
        given, found = correction.outcome, earlier.outcome
        return now.corrected != "result" or bool(given and found and given.result == found.result)

    def _footing(self, correction: Decision) -> set[str]:
        found: dict[str, Decision] = {}
        ahead = [correction]
        while ahead:
            step = ahead.pop()
            for link in (step.parent_decision_id or "", *step.depends_on):
                if link not in found and link in self._tape.decisions:
                    found[link] = self._tape.decisions[link]
                    ahead.append(found[link])
        return {self._tape.latest(step).decision_id for step in found.values()}
