"""Finds the recorded step that the program repeats: a user's turn, an event, or a call that no model asked for."""

from collections import defaultdict

from cleveragents.application.replay.canonical import Canonicaliser
from cleveragents.application.replay.safeguards import Safeguards
from cleveragents.application.replay.tape import Tape
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import TurnMetadata


class ProgramSteps:
    """The decisions that are no part of a model's reply. Each is repeated once."""

    def __init__(self, tape: Tape, canonical: Canonicaliser, safeguards: Safeguards) -> None:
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

    def likeness(self, decision: Decision) -> bytes:
        """Equal for decisions that say the same."""
        if call := decision.call:
            return self._canonical.call(call.name, call.arguments)
        # A user's turn is the same whether it begins a conversation or carries one on.
        is_users = decision.decision_type in (DecisionType.PROMPT_DEFINITION, DecisionType.USER_INTERVENTION)
        kind = decision.metadata.get("event") or ("user" if is_users else decision.decision_type)
        return self._canonical.call("", [kind, decision.chosen_option])
