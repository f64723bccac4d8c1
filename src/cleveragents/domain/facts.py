"""What decisions are found, ordered and counted by. It is all derived from the journal. Times are in microseconds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from hashlib import sha256
from typing import Literal, NamedTuple

from cleveragents.domain.journal import microseconds
from cleveragents.domain.json_values import present
from cleveragents.domain.models.core.filters import Filters

DAY = 86_400_000_000
NO_LIMIT = 2**62  # Later than any time.
# A later call of a turn takes the turn's model only within so many entries, which bounds where copies of it are.
LONGEST_TURN = 1000
# Beside the longest plan id, a longer name would overflow a PostgreSQL index entry.
_LONGEST_NAME_BYTES = 400
_LONGEST_COMPARED = 500


class Ending(IntEnum):
    """What came of a decision. The numbers are stored."""

    NONE = 0  # Nothing ran for it, so far.
    NOT_RUN = 1  # It was rejected, blocked or cancelled first.
    GIVEN = 2  # Its result was reused, or supplied by a person.
    UNKNOWN = 3  # From here on, something ran or may have.
    SUCCEEDED = 4
    FAILED = 5
    DAMAGED = 6  # The decision or its outcome cannot be read.


class DecisionKey(NamedTuple):
    """Orders decisions by when they happened, with no ties."""

    happened_at: int
    plan_id: str
    position: int


class PlanKey(NamedTuple):
    """Orders plans by when they began, with no ties."""

    started_at: int
    plan_id: str


class Fact(NamedTuple):
    """One undeleted decision, with its outcome."""

    happened_at: int
    plan_id: str
    position: int
    decision_id: str
    decision_type: str | None  # None if the entry is damaged.
    actor: str | None = None
    tool: str | None = None
    model: str | None = None
    is_copy: int = 0  # 1 for a correction, or for what a later run repeated.
    ending: int = Ending.NONE
    model_time: int | None = None
    tool_time: int | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cost: int | None = 0  # In billionths of a dollar. None for a model call whose cost is unknown.

    @property
    def key(self) -> DecisionKey:
        return DecisionKey(self.happened_at, self.plan_id, self.position)

    @property
    def tokens(self) -> tuple[int, int, int, int]:
        return self.input_tokens, self.output_tokens, self.cached_tokens, self.reasoning_tokens


TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens")


def add_tokens(by_model: dict[str, list[int]], model: str | None, tokens: Iterable[int]) -> None:
    """Each model's counts are in the order of `TOKENS`. The empty name stands for an unknown model."""
    name = model or ""
    by_model[name] = [had + more for had, more in zip(by_model.pop(name, [0] * len(TOKENS)), tokens, strict=True)]
    if not any(by_model[name]):
        del by_model[name]


@dataclass
class PlanTotals:
    """A plan's sums up to one entry, and what it takes to go on from there."""

    position: int = -1
    started_at: int | None = None  # None while the plan has no decision.
    ended_at: int | None = None
    task_id: str | None = None
    failures: int = 0
    unknown_outcomes: int = 0
    damaged: int = 0
    tokens: dict[str, list[int]] = field(default_factory=dict)
    cost: int = 0
    unpriced_calls: int = 0
    previous_created_at: int = 0
    previous_happened_at: int = 0
    imported_at: int | None = None  # If the latest decision is part of an import, when that began.
    turn_position: int | None = None  # Where the turn began that the latest decision is part of.
    turn_model: str | None = None


class Criteria(NamedTuple):
    """`Filters` in the terms of a `Fact`, less `containing`."""

    equal: dict[str, str | int]  # By the name of the fact's field.
    labels: dict[str, str]
    since: int | None
    until: int | None

    @classmethod
    def of(cls, filters: Filters) -> "Criteria":
        equal: dict[str, str | int | None] = {
            "plan_id": filters.plan_id,
            "ending": {True: int(Ending.FAILED), False: int(Ending.SUCCEEDED), None: None}[filters.failed],
            "tool": short_name(filters.tool),
            "actor": short_name(filters.actor),
            "model": short_name(filters.model),
            "decision_type": filters.decision_type and filters.decision_type.value,
        }
        since, until = (None if time is None else microseconds(time) for time in (filters.since, filters.until))
        return cls(present(equal), dict(filters.labels), since, until)

    def admits(self, fact: Fact) -> bool:
        """Whether it meets all but the labels, which are its plan's."""
        return (
            (self.since is None or fact.happened_at >= self.since)
            and (self.until is None or fact.happened_at < self.until)
            and all(getattr(fact, name) == value for name, value in self.equal.items())
        )


class Grouping(NamedTuple):
    by: Literal["tool", "model", "day", "label"]
    label: str = ""


class Member(NamedTuple):
    """A plan that has a decision in a group."""

    key: str | int
    plan_id: str


class Tally(NamedTuple):
    """The sums of the decisions that share a group, a model and an ending, and are all copies or all not."""

    key: str | int  # For a day, its number since 1970.
    model: str | None
    is_copy: int
    ending: int
    decisions: int
    tokens: tuple[int, ...]
    durations: list[int]  # The tools' when grouped by tool, and otherwise the models'.
    cost: int
    unpriced_calls: int


def short_name(name: str | None) -> str | None:
    """A name that fits an index and PostgreSQL's text. Long ones stay distinct."""
    if name is None:
        return None
    name = name[:_LONGEST_COMPARED].replace("\0", "\ufffd")
    if len(whole := name.encode()) <= _LONGEST_NAME_BYTES:
        return name
    return f"{whole[:_LONGEST_NAME_BYTES].decode(errors='ignore')}…{sha256(whole).hexdigest()[:16]}"
