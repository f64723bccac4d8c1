"""One recorded attempt at a step, with what is kept beside it so that it can be reused."""

from functools import cached_property
from typing import Any

import orjson
import pydantic
from pydantic import Field

from cleveragents.application.cached_plan import CachedPlan
from cleveragents.codec import native
from cleveragents.codec.typed_values import TypeNote
from cleveragents.domain.journal import OUTCOME
from cleveragents.domain.models.core.base import FrozenModel
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.step_metadata import NEVER_STARTED, StepMetadata
from cleveragents.domain.texts import RedactedJson


class Footprint(FrozenModel):
    """What is known of an attempt only once its function has run. It is the native data of its outcome or choice."""

    inner: list[str] = Field(default=[], description="The steps that the function took itself.")
    used: list[str] = Field(default=[], description="Other steps whose values it read, or passed to those.")
    read: list[str] = Field(default=[], description="Those of `used` that it read itself, and is linked to.")
    types: list[TypeNote] = Field(default=[], description="How to get the result back from its JSON form.")

    def as_native(self) -> RedactedJson | None:
        """A redactor would only spoil it: it holds ids, and keys of a result that redaction has left unchanged."""
        fields = self.model_dump(mode="json", exclude_defaults=True)
        return RedactedJson(orjson.dumps({"step": fields})) if fields else None


class StoredAttempt:
    """It may be used only while its plan is."""

    def __init__(self, plan: CachedPlan, decision_id: str, step: StepMetadata) -> None:
        self._plan = plan
        self.decision: Decision = plan.decision(decision_id)
        self.step = step

    @property
    def origin(self) -> str:
        """The decision that first gave its value."""
        return self.step.reused_from or self.decision.decision_id

    @property
    def is_action(self) -> bool:
        return self.decision.decision_type is DecisionType.TOOL_INVOCATION

    @property
    def never_started(self) -> bool:
        return self.decision.outcome is not None and self.decision.outcome.error == NEVER_STARTED

    @property
    def has_result(self) -> bool:
        """Whether its value is its outcome's result. Otherwise it is its choice, if it has a value at all."""
        return self.is_action and self.decision.outcome is not None and self.decision.outcome.success is True

    @property
    def has_value(self) -> bool:
        outcome = self.decision.outcome
        if self.step.awaits_answer or (outcome is not None and outcome.success is False):
            return False
        return self.has_result or not self.is_action or self.decision.is_correction

    @property
    def data(self) -> Any:
        outcome = self.decision.outcome
        return outcome.result if outcome and self.has_result else self.decision.chosen_option

    @property
    def is_whole(self) -> bool:
        outcome = self.decision.outcome
        return not (outcome.is_altered if outcome and self.has_result else self.step.choice_redacted)

    @cached_property
    def footprint(self) -> Footprint:
        history = self._plan.history(self.decision.decision_id)
        holders = [entry for entry in history if entry.kind == OUTCOME] if self.is_action else history[:1]
        data = native.read(holders[0]) if holders else None
        try:
            return Footprint.model_validate(data.get("step") if isinstance(data, dict) else None)
        except pydantic.ValidationError:
            return Footprint()  # It has none, or the outcome was recorded by hand with native data of its own.

    def has_same_value(self, other: "StoredAttempt") -> bool:
        if not (self.has_value and other.has_value):
            return False
        if self.origin == other.origin:
            return True
        # Two masked values may look alike and differ.
        are_whole = self.is_whole and other.is_whole
        return are_whole and (repr(self.data), self.footprint.types) == (repr(other.data), other.footprint.types)
