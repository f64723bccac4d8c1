"""What calls about a whole plan return."""

from datetime import datetime
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field

from cleveragents.domain.frozen import NO_KEYS, freeze
from cleveragents.domain.models.core.base import FrozenModel


class PlanSummary(FrozenModel):
    """One plan in the list of plans."""

    plan_id: str = Field(description="The plan's name.")
    count: int = Field(description="How many decisions it has, without the deleted ones.")
    first_at: datetime = Field(description="When its first decision was recorded, in UTC.")
    last_at: datetime = Field(description="When it last changed in any way but its labels, in UTC.")
    labels: Annotated[dict[str, str], AfterValidator(freeze)] = Field(
        default=NO_KEYS, description="What `label_plan` gave it, read-only. A tag has an empty value."
    )


class VerificationReport(FrozenModel):
    """What a check of a plan's stored history found."""

    ok: bool = Field(description="Whether no problem was found.")
    problems: list[str] = Field(description="What is wrong, in words.")
    head: str | None = Field(description="The plan's head, or None if nothing of it is stored.")
    entries: int = Field(description="How many entries its journal has.")


class Links(NamedTuple):
    """What a decision directly rests on, with deleted decisions bridged.

    Attributes:
        parent: The id of its nearest ancestor that is not deleted, or None.
        depends_on: The ids of the other decisions that it rests on.
    """

    parent: str | None
    depends_on: tuple[str, ...]


class Native(NamedTuple):
    """A decision's reply and result in their framework's own form.

    Attributes:
        reply: What was passed to `record_decision` as `native`, or None.
        result: What was passed to `record_outcome` as `native`, or None.
    """

    reply: Any
    result: Any
