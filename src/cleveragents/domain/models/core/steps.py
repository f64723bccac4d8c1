"""What goes into and comes out of the steps of a run."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Generic, NamedTuple, Self, TypeVar

from pydantic import Field, StrictStr
from pydantic_core import CoreSchema, core_schema

from cleveragents.domain.errors import BusinessRuleViolation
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


class Unavailable(NamedTuple):
    """Stands in for a reused step's value when only a masked or partial form of it is stored."""

    key: str
    decision_id: str


class Step(Generic[T_co]):
    """A finished step. Passing it to another passes its value and records the dependency. A run makes these.

    Args:
        value: The option that was chosen, or the result of the action.
        decision: The decision that records it.
        reused: Whether it comes from the record, without its function being called.
        on_read: Called whenever `value` is read.

    Attributes:
        decision: The decision that records it.
        reused: Whether it comes from the record, without its function being called.
    """

    __slots__ = ("_on_read", "_value", "decision", "reused")

    def __init__(
        self, value: T_co, decision: Decision, reused: bool, on_read: Callable[[], object] | None = None
    ) -> None:
        self._value, self.decision, self.reused, self._on_read = value, decision, reused, on_read

    @property
    def value(self) -> T_co:
        """The option that was chosen, or the result of the action. Steps begun after it is read rest on this one.

        Raises:
            BusinessRuleViolation: The step cannot run again, and only a masked form of its value was stored.
        """
        if self._on_read:
            self._on_read()
        return self.peek()

    def peek(self) -> T_co:
        """Read the value without making later steps rest on it, as for a log line.

        Returns:
            The same as `value`.

        Raises:
            BusinessRuleViolation: The step cannot run again, and only a masked form of its value was stored.
        """
        if isinstance(self._value, Unavailable):
            key, decision_id = self._value
            raise BusinessRuleViolation(
                f"the value of step {key!r} cannot be used: only a redacted, masked or partial form of it is stored "
                f"in decision {decision_id}, and the step is irreversible or a person gave the value. Have it give "
                "something that can be stored, such as an id, and look up the rest in a reversible step; "
                "correct_decision sets the value of this one",
                decision_id,
            )
        return self._value

    def __repr__(self) -> str:
        return f"Step(value={self._value!r}, decision={self.decision!r}, reused={self.reused})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Step, (self._value, self.decision, self.reused)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        return core_schema.is_instance_schema(cls)
