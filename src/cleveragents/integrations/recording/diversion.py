"""Steers every recorder during a test: to one plan while it is recorded anew, and to a stop outside its replay."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cleveragents.application.services.decision_service import DecisionService
from cleveragents.domain.errors import BusinessRuleViolation, DivergenceError

_target: ContextVar[tuple[DecisionService, str] | None] = ContextVar("cleveragents_diversion", default=None)
_offline: list[None] = []  # It holds for every thread, since it is there for those that lack the block's context.


@contextmanager
def offline() -> Iterator[None]:
    """Refuse every run that is outside a `replay` block."""
    _offline.append(None)
    try:
        yield
    finally:
        _offline.pop()


def is_offline() -> bool:
    return bool(_offline)


@contextmanager
def diverted_to(svc: DecisionService, plan_id: str) -> Iterator[None]:
    token = _target.set((svc, plan_id))
    try:
        yield
    finally:
        _target.reset(token)


def destination(svc: DecisionService, plan_id: str) -> tuple[DecisionService, str]:
    """Where a run is recorded whose recorder names this service and plan.

    Raises:
        BusinessRuleViolation: What the recorder's own service would redact would be stored whole.
        DivergenceError: No run may go live now.
    """
    if is_offline():
        raise DivergenceError(
            "an agent began outside the replay of this test, and was stopped before it went live. Run it in the "
            "test's own body and not in a fixture, and start any thread with contextvars.copy_context().run"
        )
    target, target_plan_id = _target.get() or (svc, plan_id)
    if svc.settings.redact and not target.settings.redact:
        raise BusinessRuleViolation(
            "the agent's own service redacts what it stores, and the recording would not. Override the "
            "decision_service fixture with a DecisionService that has the same Settings"
        )
    return target, target_plan_id
