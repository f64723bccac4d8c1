"""What this process knows of whether a plain loop's calls have begun. Their starts are not in the plan."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

from cleveragents.application.conversation import waiting
from cleveragents.application.recent import Recent
from cleveragents.domain.models.core.decision import Decision

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService


class _Known(NamedTuple):
    process: int  # A forked process inherits these, but not what its parent or siblings do next.
    idle_at: int | None  # The sequence number at which the call had not begun, or None once it has.


_known: Recent[_Known] = Recent()


def note_idle(call: Decision, at: Decision) -> None:
    _known.put(call.decision_id, _Known(os.getpid(), at.sequence_number))


def note_begun(call: Decision) -> None:
    _known.put(call.decision_id, _Known(os.getpid(), None))


def forget(call: Decision) -> None:
    """The plan now says all that is known."""
    _known.take(call.decision_id)


def may_have_begun(
    svc: DecisionService, call: Decision, answer: Decision | None = None, *, has_events: bool = True
) -> bool:
    """Whether a call with no outcome may have begun, as things stood before this process recorded `answer`.

    A caller that has just seen that no event follows the call says so in `has_events`, which saves a read.
    """
    known, first_answer = _known.get(call.decision_id), answer.sequence_number if answer else None
    if known and known.process == os.getpid():
        if known.idle_at is None:
            return True
        # Another process that took the call up has left a review, or else a further decision in its place.
        reviews = waiting.reviews_of(svc, call) if has_events else []
        if max({review.sequence_number for review in reviews} - {first_answer}, default=0) <= known.idle_at:
            return False
    return waiting.may_have_run(svc, call, first_answer=first_answer)
