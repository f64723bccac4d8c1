"""Checks on what callers pass, made before any lock is taken."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypeVar

import pydantic

from cleveragents.domain.errors import ValidationError
from cleveragents.domain.models.core.decision import DecisionType
from cleveragents.domain.settings import Settings

Model = TypeVar("Model", bound=pydantic.BaseModel)

# More than any plan holds, and still a 64-bit integer for the database.
NO_LIMIT = 2**62
_SURROGATE = "has a lone surrogate, which UTF-8 cannot hold; replace it"
_PLAINER = {
    "string_pattern_mismatch": "must not be blank",
    "string_unicode": _SURROGATE,
    "extra_forbidden": "is not a known field",
    "missing": "is missing",
}


def validated(model: type[Model], fields: Mapping[str, Any]) -> Model:
    try:
        instance: Model = model.__pydantic_validator__.validate_python(fields)
    except pydantic.ValidationError as error:
        raise explained(error) from None
    return instance


def explained(error: pydantic.ValidationError, subject: str = "") -> ValidationError:
    problems = []
    for problem in error.errors(include_input=False)[:5]:
        steps = problem["loc"]
        place = subject + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
        message = _PLAINER.get(problem["type"]) or problem["msg"].replace("Input should", "must", 1)
        problems.append(f"{place.removeprefix('.')} {message}")
    return ValidationError("; ".join(problems))


def check_text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise ValidationError(f"{name} must be text, not {type(value).__name__}")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise ValidationError(f"{name} {_SURROGATE}") from None
    return str.__str__(value)


def check_non_blank(value: object, name: str) -> str:
    text = check_text(value, name)
    if not text or text.isspace():
        raise ValidationError(f"{name} must not be blank")
    return text


def check_plan_id(value: object, settings: Settings) -> str:
    plan_id = check_non_blank(value, "plan_id")
    if len(plan_id) > settings.max_plan_id_length:
        raise ValidationError(f"plan_id is longer than {settings.max_plan_id_length} characters")
    return plan_id


def check_number(value: object, name: str, least: int = 0) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise ValidationError(f"{name} must be a whole number, {least} or more")
    return min(int(value), NO_LIMIT)


def check_time(value: object, name: str) -> datetime:
    if not isinstance(value, datetime) or value.utcoffset() is None:
        raise ValidationError(f"{name} must be a datetime with a time zone, such as datetime.now(UTC)")
    return value


def check_limit(value: object) -> int:
    return NO_LIMIT if value is None else check_number(value, "limit")


def check_type(value: Any) -> DecisionType:
    try:
        return DecisionType(value)
    except ValueError:
        raise ValidationError(f"decision_type must be one of: {', '.join(DecisionType)}") from None
