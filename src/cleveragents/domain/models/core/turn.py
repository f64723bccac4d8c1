"""A model's turn in no provider's terms, and how it is written to and read from its decisions' `metadata`.

A turn is one decision for each tool call, or one response. The first of them holds what belongs to the whole turn:
the model, its usage and its timing. The others name the first.
"""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    Field,
    InstanceOf,
    SkipValidation,
    StrictBool,
    StrictInt,
    model_validator,
)

from cleveragents.domain.messages import parse_arguments, text_of
from cleveragents.domain.models.core.base import FrozenModel, MetadataModel
from cleveragents.domain.models.core.step_metadata import STEP_KEYS
from cleveragents.domain.models.core.usage import Usage as Usage
from cleveragents.domain.texts import Redacted

# Validating as `str` would turn the marked texts of `domain.texts` into plain ones.
Text = InstanceOf[str]
# Some model servers number their calls.
CallId = Annotated[Text, BeforeValidator(lambda given: str(given) if type(given) is int else given)]
CorrectedPart = Literal["arguments", "result"]
EventKind = Literal["review", "guardrail", "failure", "paused", "resumed", "gap", "left_out", "compaction", "tokens"]

REJECTED = "not run: it was rejected"
"""The result of a call that a person refused."""
EDITED = "not run as asked: its arguments were changed"
"""The result of a call that another, with other arguments, took the place of."""
BLOCKED_BY = "blocked by the guardrail "
"""How the error of a blocked answer or call begins."""
NOT_STARTED = "not run: the re-run stopped first"
"""The result of a call that a model asked for in a re-run, and whose tool never began."""
STOPPED = "not finished: the re-run stopped inside it"
"""The result of a call in whose sub-agent a re-run was refused."""
NO_REPLY = "(no reply)"
"""The choice of a request that failed."""
INTERRUPTED = "interrupted"
"""The key in the native result of a tool that was cancelled or interrupted, and so may have taken effect."""

_MILLISECOND = timedelta(milliseconds=1)
_LONGEST_MS = timedelta(days=36_500) / _MILLISECOND


def was_not_run(result: object, error: str | None, *, has_started: bool) -> bool:
    """Whether a call's outcome says that its tool never began."""
    return result in (REJECTED, EDITED, NOT_STARTED) or (not has_started and (error or "").startswith(BLOCKED_BY))


class ToolCall(FrozenModel):
    """A model's request to run a tool."""

    name: Text = Field(description="The tool's name.")
    arguments: Any = Field(default=None, description="The arguments, as any JSON data.")
    id: CallId | None = Field(
        default=None, description="The id by which the model's provider matches a result to the call."
    )
    metadata: Mapping[str, Any] | None = Field(default=None, description="Further keys to record with this call.")

    def __init__(
        self,
        name: str,
        arguments: Any = None,
        id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        **unknown: Any,
    ) -> None:
        super().__init__(name=name, arguments=arguments, id=id, metadata=metadata, **unknown)


class Timing(FrozenModel):
    """When a model call ran, as far as that is known."""

    started_at: AwareDatetime | None = Field(default=None, strict=True, description="When the request was sent.")
    ended_at: AwareDatetime | None = Field(default=None, strict=True, description="When the reply was complete.")

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.duration is not None and self.duration < timedelta(0):
            raise ValueError("ended_at must not be before started_at")
        return self

    @property
    def duration(self) -> timedelta | None:
        """How long the call took, or None unless both times are known."""
        if self.started_at is None or self.ended_at is None:
            return None
        # Two times in one zone are subtracted as the clock shows them, which is wrong when the clocks change.
        return self.ended_at.astimezone(UTC) - self.started_at.astimezone(UTC)


class Reply(FrozenModel):
    """What a model answered in one turn."""

    text: Text = Field(default="", description="The answer, or the text beside the calls.")
    calls: Sequence[ToolCall] = Field(default=(), description="The tools that the model asked for, in order.")
    reasoning: Text | None = Field(default=None, description="The model's reasoning, where the provider shows it.")
    usage: SkipValidation[Usage | Mapping[str, Any] | None] = Field(
        default=None, description="The tokens used: a `Usage`, or the provider's own counts, which are stored as given."
    )
    timing: Timing | None = Field(default=None, description="When the model call ran.")
    finish_reason: Text | None = Field(
        default=None,
        description='Why it ended: "stop", "tool_calls", "length", "refusal", "content_filter", "abandoned" for a '
        "stream that was not read to its end, or else the provider's own word.",
    )
    served_by: Text | None = Field(default=None, description="The provider's name for the model that answered.")
    response_id: Text | None = Field(default=None, description="The provider's id for the reply.")
    from_cache: StrictBool = Field(
        default=False, description="Whether the program's own cache gave it. Its `usage` is then not recorded."
    )
    native: Any = Field(
        default=None, description="The reply in its provider's own form. It is stored apart from `metadata`."
    )

    def __init__(
        self,
        text: str = "",
        calls: Sequence[ToolCall] = (),
        reasoning: str | None = None,
        usage: Usage | Mapping[str, Any] | None = None,
        **others: Any,
    ) -> None:
        super().__init__(text=text, calls=calls, reasoning=reasoning, usage=usage, **others)

    @classmethod
    def from_chat(cls, message: Mapping[str, Any] | BaseModel, usage: Usage | Mapping[str, Any] | None = None) -> Self:
        """Read an assistant message in OpenAI's chat format.

        Args:
            message: The message, as a dict or as the client returns it.
            usage: The tokens used, which that format keeps outside the message.

        Returns:
            The reply.

        Raises:
            pydantic.ValidationError: A call's name or id is not text.
        """
        text, calls, reasoning = read_chat_message(message.model_dump() if isinstance(message, BaseModel) else message)
        return cls(text, calls, reasoning or None, usage)


def read_chat_message(fields: Mapping[str, Any]) -> tuple[str, list[ToolCall], str]:
    """The text, calls and reasoning of an assistant message in OpenAI's chat format."""
    calls = [_chat_call(call) for call in fields.get("tool_calls") or ()]
    if fields.get("function_call"):
        calls.append(_chat_call({"function": fields["function_call"]}))
    reasoning = text_of(fields.get("reasoning_content") or fields.get("reasoning"))
    audio = fields.get("audio")
    spoken = audio.get("transcript") if isinstance(audio, Mapping) else None
    return text_of(fields.get("content") or fields.get("refusal") or spoken), calls, reasoning


def _chat_call(call: Mapping[str, Any]) -> ToolCall:
    function = call.get("function") or call.get("custom") or call
    arguments = parse_arguments(function.get("arguments", function.get("input")))
    return ToolCall(function.get("name") or "", arguments, call.get("id"))


class TurnMetadata(MetadataModel):
    """The keys that the decisions of a conversation keep in `metadata`."""

    model: Text | None = Field(default=None, description="The name of the model that was asked.")
    usage: InstanceOf[dict[str, Any]] | None = Field(
        default=None, description="The token counts, under the names given."
    )
    timestamp: Any = Field(default=None, description="When the turn began. The library writes ISO 8601 text in UTC.")
    duration_ms: float | None = Field(
        default=None, strict=True, ge=0, le=_LONGEST_MS, description="How long the model call took, in milliseconds."
    )
    finish_reason: Text | None = Field(default=None, description="Why the reply ended, as in `Reply`.")
    served_by: Text | None = Field(default=None, description="The model that answered, if not the one that was asked.")
    response_id: Text | None = Field(default=None, description="The provider's id for the reply.")
    from_cache: StrictBool | None = Field(default=None, description="True if a cache answered, so nothing was paid.")
    same_turn_as: Text | None = Field(
        default=None, description="The id of the turn's first decision, on its other ones."
    )
    tool: Text | None = Field(default=None, description="The name of the tool that was called.")
    arguments: Any = Field(default=None, description="The call's exact arguments.")
    call_id: CallId | None = Field(default=None, description="The provider's id for the call.")
    corrected: CorrectedPart | None = Field(default=None, description="The part of a call that a correction replaced.")
    blank_text: Text | None = Field(
        default=None, description="What was said, if it was too blank to be a chosen option."
    )
    thread: Any = Field(default=None, description="On a task, the name that tells conversations in one plan apart.")
    handoff: StrictBool | None = Field(default=None, description="True if another agent takes over here.")
    event: EventKind | None = Field(default=None, description="What it records, if that is no prompt, turn or call.")
    waiting_calls: InstanceOf[list[Any]] | None = Field(
        default=None, description="On a pause, the sequence numbers of the calls that wait for its answer."
    )
    answers_pause: StrictInt | None = Field(
        default=None, description="On a resumption, the sequence number of the pause that it answers."
    )
    runs_again: StrictInt | None = Field(
        default=None, description="On a call, the sequence number of the one that it repeats, which ran or may have."
    )
    in_place_of: StrictInt | None = Field(
        default=None, description="On a call, the sequence number of the one that it replaces, which did not run."
    )
    altered: InstanceOf[list[Any]] | None = Field(
        default=None, description="What had to be replaced or left out before it could be stored, in words."
    )
    recorder: Text | None = Field(default=None, description="On a task, the framework whose recorder began it.")
    replayed_from: Text | None = Field(
        default=None, description="The decision that a re-run repeated here. No model or person was asked for it."
    )
    secrets: InstanceOf[list[Any]] | None = Field(
        default=None, description="Fingerprints of the texts in its choice or arguments that redaction changed."
    )
    request_secrets: InstanceOf[list[Any]] | None = Field(
        default=None, description="The same for those texts of its request that the request before did not have."
    )
    request_fingerprint: StrictInt | None = Field(
        default=None, description="One fingerprint for all that redaction changed in its request."
    )
    text_fingerprints: InstanceOf[list[Any]] | None = Field(
        default=None, description="Fingerprints by which replay checks what it puts back into a redacted reply."
    )
    under_redaction: StrictBool | None = Field(
        default=None, description="On a task, True if it was recorded with `Settings.redact`."
    )
    redacted_text: StrictBool | None = Field(
        default=None, description="True if redaction changed the reply's reasoning, or its text beside the calls."
    )
    erased_tool: StrictBool | None = Field(default=None, description="True if text was erased from the tool's name.")
    unanswered_messages: InstanceOf[list[Any]] | None = Field(
        default=None, description="On an imported task, the messages that no turn followed, and so no context holds."
    )
    partial_context: Text | None = Field(
        default=None, description="On an imported turn, why its context is not all that the model saw."
    )
    import_key: StrictInt | None = Field(
        default=None, description="On an imported decision, the hash by which it is found when its log has grown."
    )
    import_occasion: StrictInt | None = Field(
        default=None, description="On an imported response or late tokens, the hash of what led to the turn."
    )
    import_fingerprint: StrictInt | None = Field(
        default=None, description="On an imported task, the hash of the whole run."
    )

    @property
    def earlier_call(self) -> int | None:
        """The sequence number of the call that this one repeats or replaces."""
        return self.in_place_of if self.runs_again is None else self.runs_again

    @classmethod
    def of_model_call(cls, model: object, reply: Reply) -> Self:
        """Describe a model call, for the first decision of its turn.

        Args:
            model: The model that was asked. Anything but its name is left to the context.
            reply: What it answered.

        Returns:
            The model, usage and timing, and how the reply ended.
        """
        start, duration = (reply.timing.started_at, reply.timing.duration) if reply.timing else (None, None)
        described = cls(
            model=model if isinstance(model, str) else None,
            # A redactor that hides digits must not see a time that the library wrote.
            timestamp=Redacted(start.astimezone(UTC).isoformat()) if start else None,
            duration_ms=None if duration is None else duration / _MILLISECOND,
            finish_reason=reply.finish_reason,
            served_by=None if reply.served_by == model else reply.served_by,
            response_id=reply.response_id,
            from_cache=reply.from_cache or None,
        )
        if reply.usage is None or reply.from_cache:
            return described
        # A provider's own object is not a dict until it has been stored, so it is not validated here.
        usage = vars(reply.usage).copy() if type(reply.usage) is Usage else reply.usage
        return described.model_copy(update={"usage": usage})

    @classmethod
    def of_tool_call(cls, call: ToolCall) -> Self:
        """Describe a tool call, for its decision.

        Args:
            call: The call.

        Returns:
            The tool, arguments and call id.
        """
        return cls(tool=call.name, arguments=call.arguments, call_id=call.id)

    def tool_call(self, *, is_correction: bool) -> ToolCall | None:
        """Read back the tool call.

        Args:
            is_correction: Whether the decision is a correction. One in words is no call, whatever keys it inherited.

        Returns:
            The call, or None if the decision records none.
        """
        if self.tool is None or (is_correction and self.corrected is None):
            return None
        return ToolCall(self.tool, self.arguments, self.call_id)

    def not_inherited(self) -> "TurnMetadata":
        """Pick what is true of this decision alone, and so of no correction of it.

        Returns:
            What was measured of the model call, and what a correction replaces.
        """
        return TurnMetadata(
            usage=self.usage,
            timestamp=self.timestamp,
            duration_ms=self.duration_ms,
            finish_reason=self.finish_reason,
            served_by=self.served_by,
            response_id=self.response_id,
            from_cache=self.from_cache,
            arguments=None if self.tool is None else self.arguments,
            corrected=self.corrected,
            blank_text=self.blank_text,
            altered=self.altered,
            replayed_from=self.replayed_from,
            secrets=self.secrets,
            text_fingerprints=self.text_fingerprints,
            redacted_text=self.redacted_text,
            unanswered_messages=self.unanswered_messages,
            import_key=self.import_key,
            import_occasion=self.import_occasion,
        )


OWN_KEYS = frozenset(TurnMetadata.model_fields) | STEP_KEYS
"""The keys of `metadata` that the library reads back, for turns and steps. Redaction leaves their names alone."""


class TurnFacts(NamedTuple):
    """What a decision's `metadata` says that decisions are found and counted by. None means unknown.

    Attributes:
        tool: The name of the tool that was called.
        model: The name of the model that was asked.
        started_at: When the turn began, in UTC.
        duration: How long the model call took.
        usage: The tokens of the model call.
    """

    tool: str | None = None
    model: str | None = None
    started_at: datetime | None = None
    duration: timedelta | None = None
    usage: Usage | None = None

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any] | None, *, is_correction: bool = False) -> Self:
        """Read the facts, taking a value of the wrong type as unknown.

        Args:
            metadata: A decision's metadata, as it is stored.
            is_correction: Whether the decision is a correction. No model made one, though in format 1 it has all of
                the original's metadata.

        Returns:
            The facts.
        """
        if not metadata or OWN_KEYS.isdisjoint(metadata):
            return cls()
        turn = TurnMetadata.from_metadata(metadata)
        if is_correction:
            return cls(tool=turn.tool)
        duration = None if turn.duration_ms is None else turn.duration_ms * _MILLISECOND
        return cls(turn.tool, turn.model, _time_in(turn.timestamp), duration, Usage.from_counts(turn.usage))


def _time_in(timestamp: object) -> datetime | None:
    if not isinstance(timestamp, str):
        return None
    try:
        moment = datetime.fromisoformat(timestamp)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None  # The key holds the user's own data.
