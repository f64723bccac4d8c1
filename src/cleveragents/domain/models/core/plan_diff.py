"""Two runs side by side."""

from typing import Literal

from pydantic import Field

from cleveragents.domain.models.core.base import FrozenModel
from cleveragents.domain.models.core.decision import Decision

Aspect = Literal["user_said", "arguments", "text", "result"]


class StepPair(FrozenModel):
    """One row of a comparison: a step of the first run, of the second, or of both."""

    change: Literal["same", "changed", "added", "removed"] = Field(
        description='"added" is a step of the second run alone, and "removed" one of the first alone.'
    )
    first: Decision | None = Field(description="The step in the first run, or None if it is added.")
    second: Decision | None = Field(description="The step in the second run, or None if it is removed.")
    differs_in: tuple[Aspect, ...] = Field(
        default=(), description='For a changed step, what differs. "text" is what was said or chosen.'
    )
    first_user_said: str | None = Field(
        default=None, description="What the user said just before `first`, if no decision records it, as in an import."
    )
    second_user_said: str | None = Field(default=None, description="The same for `second`.")
    depth: int = Field(default=0, description="How many calls, sub-agents and outer steps it lies inside.")


class PlanDiff(FrozenModel):
    """The standing steps of two runs, aligned."""

    first_plan_id: str = Field(description="The plan that is compared from.")
    second_plan_id: str = Field(description="The plan that is compared to.")
    steps: list[StepPair] = Field(description="Every standing step of both, once, in the order of the first run.")
    parts_at: int | None = Field(description="The index in `steps` at which the runs first part, or None if nowhere.")
    calls_part_at: int | None = Field(
        description="The same, counting tool calls alone. Two runs seldom word their messages alike."
    )

    @property
    def first_difference(self) -> StepPair | None:
        """The step at which the runs first part, or None if they did the same."""
        return None if self.parts_at is None else self.steps[self.parts_at]
