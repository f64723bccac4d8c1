"""What goes into and comes out of the steps of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from pydantic import StrictStr

from cleveragents.domain.frozen import NO_ITEMS
from cleveragents.domain.models.core.base import FrozenModel
from cleveragents.domain.models.core.decision import Confidence, Decision, NonBlank, ReadOnly
from cleveragents.domain.sharing import Shareable, copied_on_access

T_co = TypeVar("T_co", covariant=True)


@copied_on_access("alternatives")
class Choice(FrozenModel, Shareable):
    """What a `decide` function returns when it has more to say than the option."""

    option: NonBlank
    alternatives: Annotated[list[StrictStr], ReadOnly] = NO_ITEMS
    rationale: StrictStr = ""
    confidence: Confidence | None = None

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
    """A finished step. Passing it to another passes its value and records the dependency."""

    value: T_co
    decision: Decision
    reused: bool
