"""What a recorder tells a track, in no framework's terms."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any, NamedTuple, Self, TypeAlias

from cleveragents.application.replay.tickets import Ticket
from cleveragents.codec.conversions import Conversions
from cleveragents.codec.dialects import last_user_text
from cleveragents.domain.models.core.usage import Usage, usage_to_record
from cleveragents.domain.texts import join_text
from cleveragents.integrations.recording.raised import description_of


def now() -> datetime:
    return datetime.now(UTC)


class Result(NamedTuple):
    """What came of a tool call."""

    value: Any = None
    success: bool | None = None
    error: str | None = None
    native: Any = None
    """The result in the framework's own form, where that has more than `value`."""

    @classmethod
    def raised(cls, error: BaseException) -> Self:
        # A cancellation's message is left out, since it describes the event loop and not the tool.
        message = str(error) if isinstance(error, Exception) else ""
        return cls(None, False, join_text(": ", filter(None, [type(error).__name__, message])), description_of(error))


Results: TypeAlias = Iterable[tuple[str | None, Result]]
"""Call ids with their results, in the order of the messages. Ids may be empty or repeated."""


@dataclass(frozen=True)
class LastSent:
    """The parts of an agent's latest request that its next one mostly repeats."""

    messages: Conversions = field(default_factory=Conversions)
    tools: Conversions = field(default_factory=Conversions)


@dataclass
class Request:
    """One request to a model."""

    context: dict[str, Any]
    """The keywords for ``Conversation.turn``."""
    actor: str | None = None
    user_text: str = ""
    """The last thing that the user said."""
    user_spoke: bool = False
    """Whether the user said it after the model's last message."""
    has_history: bool = False
    """Whether the model has spoken before."""
    results: Callable[[], Results] = list
    """Gives the tool results after the model's last message."""
    started_at: datetime = field(default_factory=now)
    ticket: Ticket | None = None
    """Inside a `replay` or `rerun` block, what that said to it."""

    @classmethod
    def from_chat(cls, context: dict[str, Any], actor: str | None, results: Callable[[], Results]) -> Self:
        """For a context whose messages have roles."""
        messages = context["messages"]
        latest = list(takewhile(lambda message: message.get("role") != "assistant", reversed(messages)))
        user_spoke = any(message.get("role") == "user" for message in latest)
        return cls(context, actor, last_user_text(messages), user_spoke, len(latest) < len(messages), results)


def token_usage(given: Usage | Mapping[str, Any] | None) -> dict[str, int] | None:
    """Token counts under the names that every recorder uses; None if the model gave none."""
    counts = dict(given if isinstance(given, Usage) else usage_to_record(given) or {})
    kept = {name: count for name, count in counts.items() if count or name in ("input_tokens", "output_tokens")}
    return kept if any(kept.values()) else None
