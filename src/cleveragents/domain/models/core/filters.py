"""What plans and decisions are found and counted by."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, TypedDict

from pydantic import AfterValidator, Field

from cleveragents.domain.frozen import NO_KEYS, freeze
from cleveragents.domain.models.core.base import FrozenModel
from cleveragents.domain.models.core.decision import DecisionType
from cleveragents.domain.times import When


class FilterKeywords(TypedDict, total=False):
    """The fields of `Filters` as keywords, for editors and type checkers."""

    plan_id: str | None
    labels: Mapping[str, str] | None
    since: When | None
    until: When | None
    tool: str | None
    model: str | None
    actor: str | None
    decision_type: DecisionType | str | None
    failed: bool | None
    containing: str | None


class Filters(FrozenModel):
    """Conditions that one decision must all meet. Pass them on as `svc.find_plans(**dict(filters))`."""

    plan_id: str | None = Field(default=None, description="It is in this plan.")
    labels: Annotated[dict[str, str], AfterValidator(freeze)] = Field(
        default=NO_KEYS, description="Its plan has each of these labels. An empty value matches a tag, and only a tag."
    )
    since: datetime | None = Field(default=None, description="It happened at this time or later.")
    until: datetime | None = Field(default=None, description="It happened before this time.")
    tool: str | None = Field(default=None, description="It calls this tool.")
    model: str | None = Field(default=None, description="It is part of a turn of this model.")
    actor: str | None = Field(default=None, description="This agent or person decided.")
    decision_type: DecisionType | None = Field(default=None, description="It is of this type.")
    failed: bool | None = Field(
        default=None,
        description="True: it ran and failed. False: it ran and is known to have worked. "
        "Neither matches an unknown outcome, a call that was not run, or a reused result.",
    )
    containing: str | None = Field(default=None, description="This exact text is in a field, result, label or context.")
