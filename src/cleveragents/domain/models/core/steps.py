"""What goes into and comes out of the steps of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, StrictStr

from cleveragents.domain.frozen import NO_ITEMS
from cleveragents.domain.models.core.base import FrozenModel
from cleveragents.domain.models.core.decision import Confidence, Decision, NonBlank, ReadOnly
from cleveragents.domain.sharing import Shareable, copied_on_access

T_co = TypeVar("T_co", covariant=True)


@copied_on_access("alternatives")
class Choice(FrozenModel, Shareable):
    """What a `decide` function returns when it has more to say than the option."""

    option: NonBlank = Field(description="The option that was chosen.")
    alternatives: Annotated[list[StrictStr], ReadOnly, Field(description="The options that were not.")] = NO_ITEMS
    rationale: StrictStr = Field(default="", description="Why it was chosen.")
    confidence: Confidence | None = Field(default=None, description="How sure the choice is, from 0 to 1.")

    def __init__(
        self,
        option: str,
        alternatives: Sequence[str] = (),
        rationale: str = "",
        confidence: float | None = None,
        **unknown: Any,
    ) -> None:
        super().__init__(
            option=option, alternatives=alternatives, rationale=rationale, confidence=confidence, **unknown
        )


@dataclass(frozen=True, eq=False)
class Step(Generic[T_co]):
    """A finished step. Passing it to another passes its value and records the dependency.

    Attributes:
        value: The option that was chosen, or the result of the action.
        decision: The decision that records it.
        reused: Whether it comes from the record, without its function being called.
    """

    value: T_co
    decision: Decision
    reused: bool
