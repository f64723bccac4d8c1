"""From a caller's keywords to `Filters`."""

from collections.abc import Mapping
from typing import Any

from cleveragents.domain.arguments import check_non_blank, check_plan_id, check_text, check_type
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.labels import check_label, check_label_count
from cleveragents.domain.models.core.filters import Filters
from cleveragents.domain.settings import Settings
from cleveragents.domain.times import end_of, start_of


def check_filters(keywords: Mapping[str, Any], settings: Settings) -> Filters:
    """A filter that is None is left out."""
    if unknown := sorted(keywords.keys() - Filters.model_fields.keys()):
        raise ValidationError(f"{unknown[0]} is not a filter; use one of: {', '.join(Filters.model_fields)}")
    return Filters(**{name: _checked(name, value, settings) for name, value in keywords.items() if value is not None})


def _checked(name: str, value: object, settings: Settings) -> Any:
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
