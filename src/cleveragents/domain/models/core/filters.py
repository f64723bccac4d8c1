"""What plans and decisions are found and counted by."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Self, TypedDict

from pydantic import AfterValidator, Field

from cleveragents.domain.arguments import check_non_blank, check_plan_id, check_text, check_type
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.frozen import NO_KEYS, freeze
from cleveragents.domain.labels import check_label, check_label_count
from cleveragents.domain.models.core.base import FrozenModel
from cleveragents.domain.models.core.decision import DecisionType
from cleveragents.domain.settings import Settings
from cleveragents.domain.times import When, end_of, start_of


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

    @classmethod
    def checked(cls, keywords: Mapping[str, Any], settings: Settings) -> Self:
        """Read a caller's keywords.

        Args:
            keywords: The filters by name. One that is None is left out. `since` and `until` may be times, days or
                ages, also as text: "2027-01-05", "7d", "tuesday". Without a zone they are local.
            settings: The limits on a plan's id.

        Returns:
            The filters.

        Raises:
            ValidationError: A name is no filter's, or a value cannot be used as given.
        """
        if unknown := sorted(keywords.keys() - cls.model_fields.keys()):
            raise ValidationError(f"{unknown[0]} is not a filter; use one of: {', '.join(cls.model_fields)}")
        return cls(**{name: _checked(name, value, settings) for name, value in keywords.items() if value is not None})


def _checked(name: str, value: object, settings: Settings) -> object:
    match name:
        case "plan_id":
            return check_plan_id(value, settings)
        case "labels":
            if not isinstance(value, Mapping):
                raise ValidationError('labels must map names to values, such as {"user": "ada"}; a tag\'s value is ""')
            check_label_count(len(value))
            return dict(check_label(*label) for label in value.items())
        case "since":
            return start_of(value, name)
        case "until":
            return end_of(value, name)
        case "decision_type":
            return check_type(value)
        case "failed":
            if not isinstance(value, bool):
                raise ValidationError("failed must be True, False or None")
            return value
        case "containing":
            return check_non_blank(value, name)
    return check_text(value, name)
