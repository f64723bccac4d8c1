"""The service's methods that run an agent against its record."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from re import Pattern
from typing import TYPE_CHECKING, cast

from cleveragents.application.replay.block import Replay

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService


class ReplayingMethods:
    """Part of `DecisionService`."""

    def replay(self, plan_id: str, *, ignore: Iterable[str | Pattern[str]] = ()) -> Replay:
        """Run a recorded agent offline. Inside the block it calls no model, runs no tool and writes nothing.

        Args:
            plan_id: The plan. The agent's recorder uses it, whatever the thread's id.
            ignore: Regular expressions for text that may differ from the record, such as a clock.

        Returns:
            A block for `with` or `async with`.

        Raises:
            DivergenceError: From the block, if a request or call is not as recorded, or recorded turns are left unused.
            ResourceNotFoundError: From the block, if there is no such plan.
            BusinessRuleViolation: From the block, if the plan lacks what replay needs.
            ValidationError: An argument cannot be used as given.
        """
        return self._block(plan_id, (), (), ignore, may_go_live=False)

    def rerun(
        self,
        plan_id: str,
        *,
        keep: Collection[str] = (),
        repeat: Collection[str] = (),
        ignore: Iterable[str | Pattern[str]] = (),
    ) -> Replay:
        """Run a recorded agent again, doing anew only what a correction changed or a crash left undone.

        Afterwards `list_active` is the run as it now went.

        Args:
            plan_id: The plan. The agent's recorder uses it, whatever the thread's id.
            keep: The tools whose earlier result stands although they are now called with other arguments.
            repeat: The tools that may run again, once the run has left the recorded path.
            ignore: Regular expressions for text that may differ from the record, such as a clock.

        Returns:
            A block for `with` or `async with`.

        Raises:
            RepeatedEffectError: From the block, if a tool would run again that is in neither `keep` nor `repeat`.
            DivergenceError: From the block, if a request or a tool would escape it, or a correction be lost.
            ResourceNotFoundError: From the block, if there is no such plan.
            BusinessRuleViolation: From the block, if the plan lacks what replay needs.
            ValidationError: An argument cannot be used as given, such as a name that is no tool of the plan.
        """
        return self._block(plan_id, keep, repeat, ignore, may_go_live=True)

    def _block(
        self,
        plan_id: str,
        keep: Collection[str],
        repeat: Collection[str],
        ignore: Iterable[str | Pattern[str]],
        *,
        may_go_live: bool,
    ) -> Replay:
        svc = cast("DecisionService", self)
        return Replay(svc, svc._in_memory, plan_id, may_go_live=may_go_live, keep=keep, repeat=repeat, ignore=ignore)
