"""A decision and its parts."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, Field, StrictStr, computed_field

from cleveragents.domain import display
from cleveragents.domain.frozen import NO_ITEMS, NO_KEYS, FrozenList, freeze
from cleveragents.domain.models.core.base import FrozenModel
from cleveragents.domain.models.core.step_metadata import NEVER_STARTED, StepMetadata
from cleveragents.domain.models.core.turn import ToolCall, TurnFacts, TurnMetadata, Usage, was_not_run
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

    artifact_path: NonBlank = Field(description="Where it is kept: a path, a URL or any other name.")
    artifact_type: StrictStr = Field(default="file", description="What kind of thing it is, in your own words.")
    content_hash: StrictStr | None = Field(
        default=None, description="A hash of its content. It is stored, not checked."
    )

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

    hot_context_hash: StrictStr = Field(default="", description='The hash of the context, such as "sha256:…".')
    hot_context_ref: StrictStr = Field(default="", description="Where the context can be found.")
    relevant_resources: Annotated[list[StrictStr], ReadOnly] = Field(
        default=NO_ITEMS, description="The files or other resources that bore on the decision."
    )
    actor_state_ref: StrictStr = Field(
        default="", description="Where the agent's own state can be found, such as a checkpoint."
    )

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
    """How a decision turned out."""

    success: bool | None = Field(description="Whether it worked, or None if that is unknown.")
    result: Annotated[Any, AfterValidator(freeze)] = Field(
        default=None, description="What came of it, as read-only JSON data."
    )
    error: str | None = Field(default=None, description="What went wrong.")
    recorded_at: datetime = Field(description="When the outcome was recorded, in UTC.")
    started_at: datetime | None = Field(default=None, description="When the work began, if the caller said.")
    ended_at: datetime | None = Field(default=None, description="When the work ended, if the caller said.")
    is_altered: bool = Field(
        default=False, description="Whether `result` differs from the real one, being redacted, masked or partial."
    )
    reused_from: str | None = Field(
        default=None, description="The call whose result a re-run gave to this one, for which no tool ran."
    )
    has_other_arguments: bool = Field(
        default=False,
        description="Whether the call in `reused_from` had other arguments, so that this one was never made.",
    )
    after_resume: bool = Field(
        default=False,
        description="Whether it came to a resumed `Conversation` that did not see the tool start, "
        "so that the record cannot say how often the tool ran.",
    )


@copied_on_access("alternatives_considered", "depends_on", "artifacts_produced", "metadata")
class Decision(FrozenModel, Shareable):
    """One recorded choice. It is deeply read-only, so it is safe to share between threads."""

    # A dump holds the computed fields, and must load again.
    model_config = ConfigDict(extra="ignore")

    decision_id: str = Field(description="A ULID that is unique across plans.")
    plan_id: str = Field(description="The plan, or run, that it belongs to.")
    sequence_number: int = Field(description="Its place in the plan, from 0. A number is never used again.")
    decision_type: DecisionType = Field(description="What kind of choice it was.")
    question: NonBlank = Field(description="What had to be decided.")
    chosen_option: NonBlank = Field(description="What was chosen.")
    alternatives_considered: Annotated[list[StrictStr], ReadOnly] = Field(
        default=NO_ITEMS, description="The options that were not chosen."
    )
    confidence_score: Confidence | None = Field(default=None, description="How sure the actor was, from 0 to 1.")
    rationale: StrictStr = Field(default="", description="Why this option was chosen.")
    actor: StrictStr | None = Field(default=None, description="The agent, model or person that decided.")
    actor_reasoning: StrictStr | None = Field(
        default=None, description="The actor's own reasoning, such as a model's thinking."
    )
    parent_decision_id: str | None = Field(
        default=None, description="The decision that this one is part of, or None for a root."
    )
    depends_on: Annotated[list[str], ReadOnly] = Field(
        default=NO_ITEMS, description="The ids of the other decisions that it rests on."
    )
    context_snapshot: ContextSnapshot | None = Field(
        default=None, description="Identifies what the actor saw. `get_context` gives the context itself."
    )
    artifacts_produced: Annotated[list[ArtifactRef], ReadOnly] = Field(
        default=NO_ITEMS, description="What it produced that is kept elsewhere."
    )
    metadata: Annotated[dict[str, Any], AfterValidator(freeze)] = Field(
        default=NO_KEYS, description="Any other facts, as read-only JSON data."
    )
    is_correction: bool = Field(default=False, description="Whether it corrects another decision.")
    corrects_decision_id: str | None = Field(default=None, description="The decision that it corrects.")
    correction_reason: StrictStr | None = Field(default=None, description="Why the correction was made.")
    created_at: datetime = Field(description="When it was recorded, in UTC.")
    superseded_by: str | None = Field(
        default=None, description="The decision that took its place, or None while it stands."
    )
    is_started: bool = Field(
        default=False, description="For a call that was corrected or had to wait, whether a re-run has begun it."
    )
    is_rewritten: bool = Field(
        default=False, description="Whether `erase_text` has changed it, its outcome or its context."
    )
    outcome: Outcome | None = Field(default=None, description="How it turned out, or None until that is recorded.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def is_superseded(self) -> bool:
        """Whether another decision has taken its place."""
        return self.superseded_by is not None

    @property
    def reused_from(self) -> str | None:
        """For a step, reply or result that was carried over from an earlier decision, that one's id. Nothing ran."""
        metadata = vars(self)["metadata"]
        if self.decision_type == DecisionType.TOOL_INVOCATION and "tool" in metadata:
            carried_over = self.outcome.reused_from if self.outcome else None
        else:
            carried_over = TurnMetadata.from_metadata(metadata).replayed_from if "replayed_from" in metadata else None
        return carried_over or (StepMetadata.from_metadata(metadata).reused_from if "reused_from" in metadata else None)

    @property
    def is_effect(self) -> bool:
        """Whether a tool or an irreversible step ran for it, or may have. Superseding it does not undo that."""
        outcome = self.outcome
        if self.call and not self.is_irreversible:
            if outcome is None:
                return self.is_started or not self.is_correction
            was_given = outcome.reused_from or self.metadata.get("corrected") == "result"
            return not (was_given or was_not_run(outcome.result, outcome.error, has_started=bool(outcome.started_at)))
        was_cancelled = outcome is not None and outcome.error == NEVER_STARTED
        return self.is_irreversible and not (self.is_correction or self.reused_from or was_cancelled)

    @property
    def is_irreversible(self) -> bool:
        """Whether this is a step that must not run a second time unasked."""
        return vars(self)["metadata"].get("irreversible") is True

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
        """How long the tool ran for a call, and otherwise the model. None unless the times were given."""
        if self.decision_type != DecisionType.TOOL_INVOCATION:
            return self._turn_facts().duration
        outcome = self.outcome
        return outcome.ended_at - outcome.started_at if outcome and outcome.started_at and outcome.ended_at else None

    def _turn_facts(self) -> TurnFacts:
        return TurnFacts.from_metadata(vars(self)["metadata"], is_correction=self.is_correction)

    def _repr_html_(self) -> str:
        return display.render_card(self)
