"""What `replay` and `rerun` return."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from cleveragents.application import guard
from cleveragents.application.replay import open_blocks
from cleveragents.application.replay.session import Session
from cleveragents.application.replay.tape import Tape
from cleveragents.application.replay.tool_names import check_tool_names
from cleveragents.domain.arguments import check_plan_id
from cleveragents.domain.errors import BusinessRuleViolation, ValidationError
from cleveragents.domain.models.core.decision import Decision

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService


class Replay:
    """A block in which an agent runs against its record. Use it once, in `with` or in `async with`.

    Get one from `DecisionService.replay` or `DecisionService.rerun`.

    Args:
        svc: The service that holds the plan.
        new_rehearsal: Makes an empty service in memory, with the same settings.
        plan_id: The plan. It is kept as an attribute.
        may_go_live: Whether it is a re-run.
        keep: The tools whose earlier result stands.
        repeat: The tools that may run again.
        ignore: Regular expressions for text that may differ from the record.

    Raises:
        ValidationError: An argument cannot be used as given.
    """

    def __init__(
        self,
        svc: DecisionService,
        new_rehearsal: Callable[[], DecisionService],
        plan_id: str,
        *,
        may_go_live: bool,
        keep: Collection[str],
        repeat: Collection[str],
        ignore: Iterable[str | re.Pattern[str]],
    ) -> None:
        self.plan_id = check_plan_id(plan_id, svc.settings)
        self._svc, self._new_rehearsal, self._may_go_live = svc, new_rehearsal, may_go_live
        self._repeat, self._keep = guard.repeat_and_keep(repeat, keep, "tool")
        self._ignore = _patterns(ignore)
        self._session: Session | None = None
        self._exits = ExitStack()
        self._when_it_ended: dict[bool, list[Decision]] = {}

    @property
    def user_turns(self) -> list[str]:
        """What the user said, in order, with corrections applied."""
        return self._begun().tape.user_turns()

    @property
    def reused(self) -> list[Decision]:
        """The calls whose tool did not run, and the replies for which no model was asked."""
        return self._decisions(ran=False)

    @property
    def ran(self) -> list[Decision]:
        """The calls whose tool really ran, and the replies that a model really gave."""
        return self._decisions(ran=True)

    def __enter__(self) -> Self:
        self._check_may_begin()
        return self._begin(self._read())

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        with self._exits:
            self._end(error)

    async def __aenter__(self) -> Self:
        self._check_may_begin()
        return self._begin(await asyncio.to_thread(self._read))

    async def __aexit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        with self._exits:
            await asyncio.shield(asyncio.to_thread(self._end, error))

    def _check_may_begin(self) -> None:
        if self._session:
            raise BusinessRuleViolation("this block has been used; call replay() or rerun() again for another")
        if self._svc.in_transaction:
            raise BusinessRuleViolation("a block cannot begin inside transaction(): recorders use other threads")

    def _read(self) -> Session:
        backend = self._svc._backend
        if self._may_go_live:
            backend.held_outcomes.flush()
        tape = backend.read.plan(self.plan_id, Tape)
        rehearsal, options = self._new_rehearsal(), {"keep": self._keep, "repeat": self._repeat}
        check_tool_names(tape, options, self._svc.get_context)
        return Session(self._svc, rehearsal, tape, self._ignore, may_go_live=self._may_go_live, **options)

    def _begin(self, session: Session) -> Self:
        self._exits.enter_context(open_blocks.opened(session))
        self._session = session
        return self

    def _end(self, error: BaseException | None) -> None:
        session = self._begun()
        try:
            session.close(is_complete=error is None)
        finally:
            self._when_it_ended = {ran: session.decisions(ran=ran) for ran in (False, True)}
        # A framework may have wrapped the refusal, or shown it to the model. An interruption is left as it is.
        if session.failure and session.failure is not error and isinstance(error, Exception | None):
            raise session.failure from None

    def _decisions(self, *, ran: bool) -> list[Decision]:
        return list(self._when_it_ended[ran]) if self._when_it_ended else self._begun().decisions(ran=ran)

    def _begun(self) -> Session:
        if self._session is None:
            raise BusinessRuleViolation("this block has not begun; use it in a with statement")
        return self._session


def _patterns(ignore: Iterable[str | re.Pattern[str]]) -> list[re.Pattern[str]]:
    if isinstance(ignore, str | re.Pattern) or not isinstance(ignore, Iterable):
        raise ValidationError(r'ignore must be a list of regular expressions, such as [r"\d\d:\d\d"]')
    patterns = []
    for at, given in enumerate(ignore):
        try:
            patterns.append(pattern := re.compile(given))
            pattern.search("")
        except (re.error, TypeError) as error:
            raise ValidationError(f"ignore[{at}] is not a regular expression for text: {error}") from None
    return patterns
