"""A decision and its parts."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, Field, StrictStr, computed_field

from cleveragents.domain import display
from cleveragents.domain.frozen import NO_ITEMS, NO_KEYS, FrozenList, freeze
from cleveragents.domain.models.core.base import FrozenModel
from cleveragents.domain.models.core.step_metadata import StepMetadata
from cleveragents.domain.models.core.turn import ToolCall, TurnFacts, TurnMetadata, Usage
from cleveragents.domain.sharing import Shareable, copied_on_access

NonBlank = Annotated[StrictStr, Field(pattern=r"\S")]
Confidence = Annotated[float, Field(strict=True, ge=0, le=1, allow_inf_nan=False)]
ReadOnly = AfterValidator(lambda items: FrozenList(items))


class DecisionType(StrEnum):
    """What kind of choice was made. Strings match in any letter case."""

    PROMPT_DEFINITION = "prompt_definition"
    INVARIANT_ENFORCED = "invariant_enforced"
    STRATEGY_CHOICE = "strategy_choice"
    IMPLEMENTATION_CHOICE = "implementation_choice"
    RESOURCE_SELECTION = "resource_selection"
    SUBPLAN_SPAWN = "subplan_spawn"
    SUBPLAN_PARALLEL_SPAWN = "subplan_parallel_spawn"
    TOOL_INVOCATION = "tool_invocation"
    ERROR_RECOVERY = "error_recovery"
    VALIDATION_RESPONSE = "validation_response"
    USER_INTERVENTION = "user_intervention"
    RESPONSE = "response"

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return cls.__members__.get(value.upper()) if isinstance(value, str) else None


class ArtifactRef(FrozenModel, Shareable):
    """Something that a decision produced, kept elsewhere."""

    artifact_path: NonBlank
    artifact_type: StrictStr = "file"
    content_hash: StrictStr | None = None

    def __init__(
        self,
        artifact_path: str = "",
        artifact_type: str = "file",
        content_hash: str | None = None,
        **unknown: Any,
    ) -> None:
        super().__init__(artifact_path=artifact_path, artifact_type=artifact_type, content_hash=content_hash, **unknown)


@copied_on_access("relevant_resources")
class ContextSnapshot(FrozenModel, Shareable):
    """Identifies what the agent saw. Equal contexts have equal hashes."""

    hot_context_hash: StrictStr = ""
    hot_context_ref: StrictStr = ""
    relevant_resources: Annotated[list[StrictStr], ReadOnly] = NO_ITEMS
    actor_state_ref: StrictStr = ""

    def __init__(
        self,
        hot_context_hash: str = "",
        hot_context_ref: str = "",
        relevant_resources: Sequence[str] = (),
        actor_state_ref: str = "",
        **unknown: Any,
    ) -> None:
        super().__init__(
            hot_context_hash=hot_context_hash,
            hot_context_ref=hot_context_ref,
            relevant_resources=relevant_resources,
            actor_state_ref=actor_state_ref,
            **unknown,
        )


@copied_on_access("result")
class Outcome(FrozenModel, Shareable):
    """How a decision turned out. `success` is None when that is unknown."""

    success: bool | None
    result: Annotated[Any, AfterValidator(freeze)] = None
    error: str | None = None
    recorded_at: datetime


@copied_on_access("alternatives_considered", "depends_on", "artifacts_produced", "metadata")
class Decision(FrozenModel, Shareable):
    """One recorded choice. It is deeply read-only, so it is safe to share between threads."""

    # A dump holds the computed fields, and must load again.
    model_config = ConfigDict(extra="ignore")

    decision_id: str
    plan_id: str
    sequence_number: int
    decision_type: DecisionType
    question: NonBlank
    chosen_option: NonBlank
    alternatives_considered: Annotated[list[StrictStr], ReadOnly] = NO_ITEMS
    confidence_score: Confidence | None = None
    rationale: StrictStr = ""
    actor: StrictStr | None = None
    actor_reasoning: StrictStr | None = None
    parent_decision_id: str | None = None
    depends_on: Annotated[list[str], ReadOnly] = NO_ITEMS
    context_snapshot: ContextSnapshot | None = None
    artifacts_produced: Annotated[list[ArtifactRef], ReadOnly] = NO_ITEMS
    metadata: Annotated[dict[str, Any], AfterValidator(freeze)] = NO_KEYS
    is_correction: bool = False
    corrects_decision_id: str | None = None
    correction_reason: StrictStr | None = None
    created_at: datetime
    superseded_by: str | None = None
    outcome: Outcome | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def is_superseded(self) -> bool:
        return self.superseded_by is not None

    @property
    def is_irreversible(self) -> bool:
        """Whether this is a step that must not run a second time unasked."""
        return StepMetadata.from_metadata(vars(self)["metadata"]).irreversible is True

    @property
    def call(self) -> ToolCall | None:
        """The tool call that this decision records, or None. A correction in words records none."""
        if self.decision_type != DecisionType.TOOL_INVOCATION:
            return None
        return TurnMetadata.from_metadata(self.metadata).tool_call(is_correction=self.is_correction)

    @property
    def usage(self) -> Usage | None:
        """The tokens of the model call, or None. Only a turn's first decision has them, and no correction does."""
        return self._turn_facts().usage

    @property
    def duration(self) -> timedelta | None:
        """How long the tool ran for a call, and otherwise the model. None if unknown, and for a correction."""
        if self.decision_type != DecisionType.TOOL_INVOCATION:
            return self._turn_facts().duration
        return None

    def _turn_facts(self) -> TurnFacts:
        return TurnFacts.from_metadata(vars(self)["metadata"], is_correction=self.is_correction)

    def _repr_html_(self) -> str:
        return display.render_card(self)
