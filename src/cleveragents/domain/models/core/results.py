"""What calls about a whole plan return."""

from datetime import datetime
from typing import NamedTuple

from cleveragents.domain.models.core.base import FrozenModel


class PlanSummary(FrozenModel):
    """`count` leaves out deleted decisions. `last_at` is the time of the last change of any kind."""

    plan_id: str
    count: int
    first_at: datetime
    last_at: datetime


class VerificationReport(FrozenModel):
    """`head` is None, and `entries` 0, for a plan of which nothing is stored."""

    ok: bool
    problems: list[str]
    head: str | None
    entries: int


class Links(NamedTuple):
    """What a decision directly rests on, with deleted decisions bridged."""

    parent: str | None
    depends_on: tuple[str, ...]
