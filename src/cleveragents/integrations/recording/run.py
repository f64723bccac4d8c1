"""One run of an agent and its sub-agents."""

import threading
from dataclasses import dataclass, field

from cleveragents.application.conversation.waiting import may_have_run
from cleveragents.application.replay.session import Session
from cleveragents.application.services.decision_service import DecisionService
from cleveragents.domain.models.core.decision import Decision
from cleveragents.integrations.recording.labels import USER, label_plan, person_named


@dataclass
class AgentRun:
    """What the tracks of one run share."""

    svc: DecisionService
    plan_id: str
    stops_on_error: bool
    labels: dict[str, str]
    session: Session | None = None  # The `replay` or `rerun` block that it is in. `svc` is then that block's rehearsal.
    recorder_target: tuple[DecisionService, str] | None = None  # Where it would be recorded, if not diverted.
    failure: Exception | None = None
    gaps: list[str] = field(default_factory=list)  # The causes of failures to record, until the plan says so.
    # Parallel tools and sub-agents report from several threads, and read each other's conversations.
    lock: threading.RLock = field(default_factory=threading.RLock)
    _has_labelled: bool = False
    _first_answer: int | None = None  # The sequence number of its first review or resumption.

    @property
    def person(self) -> str:
        """The actor of the verdicts and answers that the run brings."""
        return person_named(self.labels.get(USER))

    @property
    def has_answered(self) -> bool:
        """Whether it has recorded a review or a resumption."""
        return self._first_answer is not None

    def fail(self, error: Exception) -> None:
        """The run stops at its next step. A block that it is in fails too, whatever the framework makes of that."""
        self.failure = self.failure or (self.session.stop(error) if self.session else error)

    def label_once(self, *, carries_on: bool) -> None:
        if not self._has_labelled:
            self._has_labelled = True
            label_plan(self.svc, self.plan_id, self.labels, carries_on=carries_on)

    def note_answer(self, answer: Decision) -> None:
        if self._first_answer is None:
            self._first_answer = answer.sequence_number

    def may_have_run(self, call: Decision) -> bool:
        """Whether an earlier run may have begun this call, which it recorded and gave no outcome."""
        return may_have_run(self.svc, call, first_answer=self._first_answer)

    def is_before(self, review: Decision) -> bool:
        """Whether an earlier run recorded this review."""
        return self._first_answer is None or review.sequence_number < self._first_answer
