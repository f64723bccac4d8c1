"""A plan's labels, and their limits. They describe the plan and are no part of its journal."""

from collections.abc import Mapping
from typing import NamedTuple

from cleveragents.domain.arguments import check_non_blank, check_text
from cleveragents.domain.errors import ValidationError

MOST_LABELS = 256
# At four bytes a character, a longer name and value would overflow a PostgreSQL index entry.
LONGEST_NAME, LONGEST_VALUE = 128, 512
USER = "user"


class Label(NamedTuple):
    position: int  # Among its plan's labels, in the order that their names were first given.
    value: str
    given_at: int  # When it got this value, in microseconds since 1970.


def check_label(name: object, value: object) -> tuple[str, str]:
    name = check_non_blank(name, "a label's name")
    if len(name) > LONGEST_NAME:
        raise ValidationError(f"a label's name is longer than {LONGEST_NAME} characters; shorten it")
    value = check_text(value, f"labels[{name!r}]")
    if len(value) > LONGEST_VALUE:
        raise ValidationError(
            f"labels[{name!r}] is longer than {LONGEST_VALUE} characters; put long text in a decision's metadata"
        )
    return name, value


def check_label_count(count: int) -> None:
    if count > MOST_LABELS:
        raise ValidationError(f"a plan holds at most {MOST_LABELS} labels; put the rest in a decision's metadata")


def values_of(labels: Mapping[str, Label]) -> dict[str, str]:
    return {name: label.value for name, label in labels.items()}
