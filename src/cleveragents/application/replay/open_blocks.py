"""Which block a request or a tool call belongs to, and the interceptors that are in place while any is open."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from cleveragents.application.replay.session import Session
from cleveragents.domain.errors import BusinessRuleViolation, DivergenceError

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

Interceptor = Callable[[], AbstractContextManager[object]]

_current: ContextVar[Session | None] = ContextVar("cleveragents_replay", default=None)
_mutex = threading.Lock()
_open: list[Session] = []
_interceptors: list[Interceptor] = []
_in_place = ExitStack()


def intercept_with(interceptor: Interceptor) -> None:
    """Have a framework's wrappers in place for as long as any block of this process is open."""
    with _mutex:
        _interceptors.append(interceptor)
        if _open:
            _in_place.enter_context(interceptor())


def current() -> Session | None:
    """The block that this code runs in. A tool that really runs is outside it, and may do what it likes."""
    return _current.get()


def session_for(svc: DecisionService, plan_id: str) -> Session | None:
    """The block that a new run belongs to, given where its recorder would otherwise record."""
    if session := current():
        return session
    with _mutex:
        namesakes = [each for each in _open if each.plan_id == plan_id]
    if escaped := next((each for each in namesakes if _holds_plan_of(svc, each)), None):
        raise escaped.stop(
            DivergenceError(
                f"plan {plan_id!r} is being replayed, and a run of it began outside that block, as in a thread of the "
                "program's own. It was stopped; start such a thread with contextvars.copy_context().run"
            )
        )
    return None


def _holds_plan_of(svc: DecisionService, session: Session) -> bool:
    """A worker may open its own service on the same database, whose schemas may each have a plan of one name."""
    if svc is session.svc:
        return True
    here, there = (getattr(each._backend.store, "location", None) for each in (svc, session.svc))
    first = svc.list_decisions(session.plan_id, limit=1) if here and here == there else []
    return bool(first) and first == session.svc.list_decisions(session.plan_id, limit=1)


def refuse_unrecorded(what: str, remedy: str) -> None:
    """Call this for a request or a tool that no recorder follows. Inside a block it must not go live."""
    if session := current():
        raise escape(session, what, remedy)


def escape(session: Session, what: str, remedy: str) -> Exception:
    """Fail the block for something that it cannot answer in the model's or the tool's place."""
    return session.stop(DivergenceError(f"{what} cannot be replayed from plan {session.plan_id!r}; {remedy}"))


@contextmanager
def really_running() -> Iterator[None]:
    """Put this around a tool that really runs, or a model that is really asked."""
    token = _current.set(None)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def opened(session: Session) -> Iterator[None]:
    with _mutex:
        rivals = (each for each in _open if each.plan_id == session.plan_id and each.svc is session.svc)
        if current() or any(each.may_go_live or session.may_go_live for each in rivals):
            problem = "blocks do not nest" if current() else f"plan {session.plan_id!r} is in another block"
            raise BusinessRuleViolation(f"{problem}; let that replay() or rerun() end first")
        if not _open:
            with ExitStack() as entering:
                for interceptor in _interceptors:
                    entering.enter_context(interceptor())
                _in_place.push(entering.pop_all())
        _open.append(session)
    token = _current.set(session)
    try:
        yield
    finally:
        with _mutex:
            _open.remove(session)
            if not _open:
                _in_place.close()
        _current.reset(token)
