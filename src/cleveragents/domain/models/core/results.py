"""What calls about a whole plan return."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field

from cleveragents.domain.frozen import NO_KEYS, FrozenDict, freeze
from cleveragents.domain.models.core.base import FrozenModel
from cleveragents.domain.models.core.usage import Usage

UsageByModel = Annotated[dict[str, Usage], AfterValidator(lambda usage: FrozenDict(usage))]


class Totals(FrozenModel):
    """What is added up over some decisions."""

    failures: int = Field(default=0, description="How many ran and failed.")
    unknown_outcomes: int = Field(default=0, description="How many ran, or may have, with no word on their success.")
    input_tokens: int = Field(default=0, description="The tokens sent. A turn's count for its first decision.")
    output_tokens: int = Field(default=0, description="The tokens that models wrote.")
    usage_by_model: UsageByModel = Field(
        default=NO_KEYS, description='The tokens by model, read-only. Those of an unnamed model are under "".'
    )
    cost: float | None = Field(
        default=None, description="Of its model calls, in US dollars at list prices. None unless each one's is known."
    )
    known_cost: float = Field(default=0.0, description="The part of the cost that is known, in US dollars.")
    unpriced_calls: int = Field(default=0, description="How many of its model calls have no known cost.")


class PlanSummary(Totals):
    """One plan in the list of plans."""

    plan_id: str = Field(description="The plan's name.")
    count: int = Field(description="How many decisions it has, without the deleted ones.")
    damaged: int = Field(
        default=0, description="How many of them cannot be read whole, and so are missing from its sums."
    )
    first_at: datetime = Field(description="When its first decision was recorded, in UTC.")
    last_at: datetime = Field(description="When it last changed in any way but its labels, in UTC.")
    labels: Annotated[dict[str, str], AfterValidator(freeze)] = Field(
        default=NO_KEYS, description="What `label_plan` gave it, read-only. A tag has an empty value."
    )
    task: str | None = Field(default=None, description="Its first prompt, as last corrected, or None if it has none.")
    started_at: datetime = Field(description="When the first thing in it happened, in UTC: an imported run's own time.")
    ended_at: datetime = Field(description="When the last decision, model call or timed tool call in it ended, in UTC.")


class StatsRow(Totals):
    """The sums for one tool, model, day or value of a label."""

    key: str = Field(description='The tool, the model, the label\'s value, or the day in UTC, such as "2027-01-05".')
    decisions: int = Field(
        description="How many decisions. A model's row leaves out corrections and replayed turns, and a tool's "
        "those for which the tool did not run."
    )
    plans: int = Field(default=0, description="How many plans have a matching decision with this key.")
    successes: int = Field(default=0, description="How many ran and are known to have worked.")
    median_duration: timedelta | None = Field(
        default=None, description="Of the tool's runs in a tool's row, and else of the model calls. None if untimed."
    )
    p95_duration: timedelta | None = Field(default=None, description="The 95th percentile of the same durations.")


class VerificationReport(FrozenModel):
    """What a check of a plan's stored history found."""

    ok: bool = Field(description="Whether no problem was found.")
    problems: list[str] = Field(description="What is wrong, in words.")
    head: str | None = Field(description="The plan's head, or None if nothing of it is stored.")
    entries: int = Field(description="How many entries its journal has.")
    rewritten: list[str] = Field(
        default=[], description="The decisions that `erase_text` has changed. No head proves what they said before."
    )
    replacements: dict[str, list[str]] = Field(
        default={}, description="For each of those, what its erasures are on record as having put in, oldest first."
    )
    rewritten_since_head: list[str] = Field(
        default=[], description="Those changed after the given head, which therefore does not cover their content."
    )
    deleted_since_head: list[str] = Field(
        default=[], description="The given head's decisions that were deleted after it, or lost their context."
    )


class TextInPlan(FrozenModel):
    """What erasing a text would change in one plan."""

    plan_id: str = Field(description="The plan's name.")
    decision_ids: list[str] = Field(description="The decisions that hold it, in order. Labels may hold it too.")
    words: list[str] = Field(description='The distinct words, ids and addresses that it is part of, such as "Miami".')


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


Origin = Literal["user", "tool", "prompt", "model"]


class Source(NamedTuple):
    """Where a value in a call or a reply first reached the model.

    Attributes:
        value: The value, as text.
        origin: "user", "tool" for a tool's result, "prompt" for the system prompt or a tool's definition, or "model"
            if nobody gave it.
        decision_id: The user's turn, the call, or the first decision in which the model used it. It is None for the
            prompt, and for a message that has no decision of its own.
    """

    value: str
    origin: Origin
    decision_id: str | None
