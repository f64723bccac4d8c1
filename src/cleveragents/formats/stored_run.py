"""Compare a run with what a plan already holds of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from cleveragents.application.conversation.mapping import read_text
from cleveragents.application.redaction import Redactor
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import TurnMetadata
from cleveragents.domain.models.core.usage import Usage, cache_writes
from cleveragents.formats.steps import Step
from cleveragents.formats.transcript import Turn


class Added(NamedTuple):
    """A decision as this import recorded it. It is not read back, since only its id is news."""

    decision_id: str
    outcome: None = None
    superseded_by: None = None


@dataclass
class StoredRun:
    """The decisions of a run that are in its plan.

    Attributes:
        decisions: Those of each step. A turn may lack its later calls.
        unfinished: For a turn, the response that was recorded while only its start had been logged.
        counted: For a turn, the decisions that hold some of its tokens.
    """

    decisions: dict[Step, list[Decision | Added]] = field(default_factory=dict)
    unfinished: dict[Step, Decision] = field(default_factory=dict)
    counted: dict[Step, list[Decision]] = field(default_factory=dict)

    def lacks(self, step: Step) -> bool:
        """Whether a decision, a result or some tokens of the step are still to be recorded."""
        decisions, turn = self.decisions.get(step, ()), step.event
        if len(decisions) < len(step.keys):
            return True
        if not isinstance(turn, Turn):
            return False
        return any(not decisions[position].outcome for position in turn.results) or any(self.uncounted(step).values())

    def late_results(self) -> int:
        """How many of the recorded calls lack a result that the run has."""
        return sum(
            not decisions[position].outcome
            for step, decisions in self.decisions.items()
            if isinstance(step.event, Turn)
            for position in step.event.results
            if position < len(decisions)
        )

    def uncounted(self, step: Step) -> dict[str, int]:
        """The turn's tokens, less those that are recorded."""
        counts = _counts(step.event.reply.usage if isinstance(step.event, Turn) else None)
        if isinstance(step.event, Turn) and step.event.reply.from_cache:
            return {}
        for decision in self.counted.get(step, ()):
            for name, count in _counts(decision.metadata.get("usage")).items():
                counts[name] = counts.get(name, 0) - count
        return counts


def import_key(decision: Decision) -> int | None:
    """None unless an import recorded the decision. A re-run's copy of one does not count."""
    key = decision.metadata.get("import_key")
    return key if isinstance(key, int) and "replayed_from" not in decision.metadata else None


def match(steps: list[Step], plan: list[Decision], redactor: Redactor, *, is_same_run: bool) -> StoredRun | None:
    """What the plan holds of the steps, or None unless one of the two is the start of the other.

    `is_same_run` says that the plan was begun from this very run, though perhaps in another spelling.
    """
    by_key = {key: decision for decision in plan if (key := import_key(decision)) is not None}
    imported_ids = {decision.decision_id for decision in by_key.values()}
    if is_same_run:
        # Another spelling gives other keys, but the same decisions in the same order.
        keys = [key for step in steps for key in step.keys]
        if not (by_key.keys() <= set(keys) or by_key.keys() >= set(keys)):
            by_key = dict(zip(keys, by_key.values(), strict=False))
    stored = StoredRun()
    for step in steps:
        if found := [by_key.pop(key) for key in step.keys if key in by_key]:
            stored.decisions[step], stored.counted[step] = [*found], found
    for step, decision in list(_earlier_parts(steps, by_key, redactor)):
        del by_key[decision.metadata["import_key"]]
        stored.counted.setdefault(step, []).append(decision)
        if decision.decision_type == DecisionType.RESPONSE and not decision.is_superseded:
            stored.unfinished[step] = decision
    is_ahead = bool(by_key) or any(min(stored.uncounted(step).values(), default=0) < 0 for step in stored.counted)
    if is_ahead and any(len(stored.decisions.get(step, ())) < len(step.keys) for step in steps):
        return None
    if not is_ahead and any(_is_taken_up_again(step, stored, imported_ids) for step in stored.decisions):
        return None
    return stored if is_same_run or _results_agree(stored, redactor) else None


def _earlier_parts(
    steps: list[Step], unmatched: Mapping[int, Decision], redactor: Redactor
) -> Iterator[tuple[Step, Decision]]:
    """The decisions that hold an earlier state of a turn, or tokens that were logged after it."""
    turns = {step.occasion: step for step in steps if isinstance(step.event, Turn)}
    for decision in unmatched.values():
        about = TurnMetadata.from_metadata(decision.metadata)
        step = turns.get(about.import_occasion or 0)
        if step is None or not isinstance(step.event, Turn):
            continue
        reply = step.event.reply
        if about.event == "tokens" or (
            decision.decision_type == DecisionType.RESPONSE
            and redactor.text(reply.text).startswith(read_text(decision))
            and redactor.text(reply.reasoning or "").startswith(decision.actor_reasoning or "")
        ):
            yield step, decision


def _is_taken_up_again(step: Step, stored: StoredRun, imported_ids: set[str]) -> bool:
    """Whether the run has gone back to a branch that an earlier import superseded, which cannot be undone."""
    return not step.replaced_by and stored.decisions[step][0].superseded_by in imported_ids


def _results_agree(stored: StoredRun, redactor: Redactor) -> bool:
    """A result that a later turn saw is part of that turn's key, so only the others are compared."""
    followed = {step.after for step in stored.decisions if isinstance(step.event, Turn)}
    for step, decisions in stored.decisions.items():
        if isinstance(step.event, Turn) and step not in followed:
            for position, result in step.event.results.items():
                outcome = decisions[position].outcome if position < len(decisions) else None
                if outcome and outcome.result != redactor.data(result.content, "result"):
                    return False
    return True


def _counts(usage: object) -> dict[str, int]:
    if isinstance(usage, Usage):
        return usage.model_dump()
    if not isinstance(usage, Mapping) or not (known := Usage.from_counts(usage)):
        return {}
    return known.model_dump() | cache_writes(usage).to_counts()
