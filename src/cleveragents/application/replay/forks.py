"""Where a re-run has left a path that still stands. Which of the two is the run is settled when the block ends."""

from collections.abc import Collection, Container

from cleveragents.application.replay.tape import Tape
from cleveragents.domain.models.core.decision import Decision


class Forks:
    """All ids here are the plan's own.

    Attributes:
        successors: By the id of a standing step, its repetition beyond a fork, which has not superseded it yet.
    """

    def __init__(self, tape: Tape, taken: Container[str]) -> None:
        self._tape, self._taken = tape, taken
        self.successors: dict[str, str] = {}
        self._left: dict[str, frozenset[str]] = {}  # For each step beyond a fork, the steps that were not taken there.

    def rivals(self, parent_id: str | None, depends_on: Collection[str]) -> list[Decision]:
        """The steps with which the recorded run went on from this very point, and which this run has not taken."""
        return [
            each
            for each in self._tape.children[parent_id]
            if not (each.is_superseded or each.decision_id in self._taken or self._tape.is_aside(each))
            and set(depends_on) <= set(each.depends_on)
        ]

    def note(self, written: Decision, source: Decision | None) -> bool:
        """Returns whether it lies beyond a fork. `source` is the decision that it repeats."""
        links = [written.parent_decision_id, *written.depends_on, source and source.decision_id]
        left = frozenset[str]().union(*(self._left.get(link or "", ()) for link in links))
        may_fork = "event" not in written.metadata and not self._tape.is_aside(written)
        if not left and may_fork and (source is None or source.is_superseded):
            left = frozenset(each.decision_id for each in self.rivals(written.parent_decision_id, written.depends_on))
        if left:
            self._left[written.decision_id] = left
        return bool(left)

    def attempt(self) -> set[str]:
        """The steps that stand beside a recorded path, which the run has not taken in the meantime either."""
        steps = (each for each in self._left if each in self._taken)
        return {each for each in steps if any(rival not in self._taken for rival in self._left[each])}
