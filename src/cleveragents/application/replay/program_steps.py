"""Finds the recorded step that the program repeats: a user's turn, an event, or a call that no model asked for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING

from cleveragents.application.replay.canonical import Canonicaliser
from cleveragents.application.replay.safeguards import Safeguards
from cleveragents.application.replay.tape import Tape
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import TurnMetadata

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService


class ProgramSteps:
    """The decisions that are no part of a model's reply. Each is repeated once."""

    def __init__(
        self, tape: Tape, canonical: Canonicaliser, safeguards: Safeguards, rehearsal: DecisionService
    ) -> None:
        self._rehearsal = rehearsal
        self._numbered = {each.sequence_number: each for each in tape.decisions.values()}
        self._tape, self._canonical, self._safeguards = tape, canonical, safeguards
        self._unused: dict[bytes, list[Decision]] = defaultdict(list)
        for decision in sorted(tape.decisions.values(), key=lambda each: each.is_superseded):
            was_corrected = not decision.call and tape.latest(decision).is_correction
            if not tape.turn_of(decision) and (tape.is_latest(decision) or was_corrected):
                self._unused[self.likeness(decision)].append(decision)

    def use(self, source: Decision) -> None:
        self._unused[self.likeness(source)].remove(source)

    def source_of(self, rehearsed: Decision, parent: Decision | None) -> Decision | None:
        """`parent` is the recorded decision that its parent repeats.

        Raises:
            DivergenceError: It repeats what a person has since corrected.
        """
        tape, secrets = self._tape, set(TurnMetadata.from_metadata(rehearsed.metadata).secrets or ())
        alike = self._unused[self.likeness(rehearsed)]
        alike = [each for each in alike if secrets <= set(tape.about(each).secrets or ())]

        def has_same_parent(recorded: Decision) -> bool:
            above = tape.decisions.get(recorded.parent_decision_id or "")
            return (above and tape.latest(above)) is (parent and tape.latest(parent))

        # One that stands elsewhere is still to be reached, and a person's answer to another call is no repetition.
        may_move = "event" not in rehearsed.metadata
        alike = [each for each in alike if has_same_parent(each) or (may_move and each.is_superseded)]
        if alike and not may_move:
            above = self._rehearsal.get_decision(rehearsed.parent_decision_id) if rehearsed.parent_decision_id else None
            calls = self._calls_at_issue(rehearsed, above, self._rehearsed)
            alike = [
                each
                for each in alike
                if self._calls_at_issue(each, tape.decisions.get(each.parent_decision_id or ""), self._numbered.get)
                == calls
            ]
        source = min(alike, key=lambda each: (not tape.is_latest(each), not has_same_parent(each)), default=None)
        if source and not tape.is_latest(source):
            correction = tape.latest(source)
            is_due = not correction.is_superseded or correction in tape.pending_user_turns()
            if not (is_due and correction in self._unused[self.likeness(correction)]):
                return None
            raise self._safeguards.correction_ignored(correction)
        if source and not tape.is_aside(source):
            self._safeguards.note_prompt(source, secrets)
        return source

    def _calls_at_issue(
        self, event: Decision, parent: Decision | None, numbered: Callable[[int], Decision | None]
    ) -> set[bytes]:
        """What a person is asked about, or has answered. The same word about another call is a new answer."""
        about = TurnMetadata.from_metadata(event.metadata)
        pause = numbered(about.answers_pause) if about.answers_pause else event
        waiting = TurnMetadata.from_metadata(pause.metadata).waiting_calls if pause else None
        steps = [parent] if about.event == "review" else map(numbered, waiting or ())
        return {self.likeness(step) for step in steps if step and step.call}

    def _rehearsed(self, number: int) -> Decision | None:
        return next(iter(self._rehearsal.list_decisions(self._tape.plan_id, after=number - 1, limit=1)), None)

    def likeness(self, decision: Decision) -> bytes:
        """Equal for decisions that say the same."""
        if call := decision.call:
            return self._canonical.call(call.name, call.arguments)
        # A user's turn is the same whether it begins a conversation or carries one on.
        is_users = decision.decision_type in (DecisionType.PROMPT_DEFINITION, DecisionType.USER_INTERVENTION)
        kind = decision.metadata.get("event") or ("user" if is_users else decision.decision_type)
        return self._canonical.call("", [kind, decision.chosen_option])
