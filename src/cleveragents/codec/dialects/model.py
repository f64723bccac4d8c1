"""What every dialect is read into."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

from cleveragents.codec.dialects.fields import Data, string
from cleveragents.domain.models.core.turn import REJECTED, Reply, ToolCall
from cleveragents.domain.models.core.usage import usage_to_record
from cleveragents.domain.texts import join_text

Role = Literal["system", "user", "assistant", "tool", "other"]


class ToolResult(NamedTuple):
    """What a model was told of a tool call.

    Attributes:
        call_id: The id of the call, if the result gives one.
        value: The content, of a failure too.
        success: Whether the tool succeeded. None if the dialect does not say.
        error: What went wrong, in words.
        name: The tool's name, if the result gives it.
        was_denied: Whether a person refused the call.
    """

    call_id: str | None
    value: Any = None
    success: bool | None = None
    error: str | None = None
    name: str | None = None
    was_denied: bool = False

    def as_outcome(self) -> Self:
        """What came of the call. One that a person refused never ran, so it neither failed nor had an effect."""
        return self._replace(value=REJECTED, success=None, error=None) if self.was_denied else self


class Approval(NamedTuple):
    """A person's answer to a call that the provider runs only with their consent."""

    call_id: str | None
    approved: bool
    reason: str = ""


@dataclass(frozen=True)
class Message:
    """One item of a list of messages.

    Attributes:
        role: Who speaks. It is "tool" for results and approvals alone, even where the dialect gives them to the user.
        text: What is said, less reasoning, calls and results. A picture is named, as in `[image]`.
        calls: The tools that the model asks for. Their `metadata` may have `namespace`, `server` and `needs_approval`.
        results: The tool results. In the model's own message they are of tools that the provider ran.
        reasoning: The model's reasoning, where it can be read.
        refused: Whether the text is the model's refusal.
        approvals: A person's answers to calls that need approval.
        instructions: A system prompt that the dialect keeps in the same message as the user's words or results.
    """

    role: Role
    text: str = ""
    calls: Sequence[ToolCall] = ()
    results: Sequence[ToolResult] = ()
    reasoning: str = ""
    refused: bool = False
    approvals: Sequence[Approval] = ()
    instructions: str = ""

    @classmethod
    def from_pieces(cls, pieces: Iterable["Message"], separator: str = "") -> Self:
        """Join the pieces of one reply, with `separator` between their texts."""
        pieces = list(pieces)
        return cls(
            "assistant",
            join_text(separator, (piece.text for piece in pieces if piece.text)),
            [call for piece in pieces for call in piece.calls],
            [result for piece in pieces for result in piece.results],
            join_text("\n\n", (piece.reasoning for piece in pieces if piece.reasoning)),
            any(piece.refused for piece in pieces),
        )

    @classmethod
    def spoken_by(cls, speaker: object, pieces: Iterable["Message"]) -> "Message":
        """Join the pieces of anyone's message. `speaker` is the dialect's word for the role."""
        role = role_named(speaker)
        whole = cls.from_pieces(pieces, "" if role == "assistant" else "\n")
        return replace(whole, role="tool" if role != "assistant" and whole.results and not whole.text else role)


class Answer(NamedTuple):
    """A whole reply.

    Attributes:
        reply: What the model answered. Its `native` is the data that was read.
        results: The results of the tools that the provider ran itself, by the call's index in `reply.calls`.
        earlier_results: Such results for calls of an earlier reply, which was paused or waited for an approval.
    """

    reply: Reply
    results: Mapping[int, ToolResult]
    earlier_results: Sequence[ToolResult]

    @classmethod
    def from_message(
        cls, message: Message, native: Data, *, usage: object, ending: object, served_by: object, response_id: object
    ) -> Self:
        """Put together the model's message and what its provider says of it, under any provider's names."""
        results, earlier = match_results(message.calls, message.results)
        finish_reason = _FINISH_REASONS.get(string(ending), string(ending)) or None
        if message.refused and finish_reason in (None, "stop"):
            finish_reason = "refusal"
        elif finish_reason == "stop" and len(results) < len(message.calls):
            finish_reason = "tool_calls"
        reply = Reply(
            message.text,
            message.calls,
            message.reasoning or None,
            usage_to_record(usage),
            finish_reason=finish_reason,
            served_by=string(served_by) or None,
            response_id=string(response_id) or None,
            native=native,
        )
        return cls(reply, results, earlier)


# The frameworks pass on the words of whichever provider they asked, so all dialects share one table.
_FINISH_REASONS = {
    word: common
    for common, words in {
        "stop": ("end_turn", "stop_sequence", "completed", "STOP"),
        "tool_calls": ("tool_use", "tool_call", "function_call"),
        "length": ("max_tokens", "max_output_tokens", "model_context_window_exceeded", "MAX_TOKENS"),
        "content_filter": ("content_filtered", "SAFETY"),
    }.items()
    for word in words
}


@dataclass(frozen=True)
class Dialect:
    """The reader of one dialect. It takes a field of the wrong type as absent, since a context may hold anything.

    Attributes:
        name: What users call the dialect.
        is_reply: Tells whether data is a whole reply.
        read_reply: Reads a whole reply.
        marks: Tells whether a message has something that only this dialect has.
        read_message: Reads one message.
    """

    name: str
    is_reply: Callable[[Data], bool]
    read_reply: Callable[[Data], Answer]
    marks: Callable[[Data], bool]
    read_message: Callable[[Data], Message]

    @classmethod
    def of_messages(cls, name: str, marks: Callable[[Data], bool], read_message: Callable[[Data], Message]) -> Self:
        """A dialect that has no form for a whole reply, so that a reply is just the model's message."""

        def read_reply(data: Data) -> Answer:
            said = read_message(data)
            return Answer.from_message(said, data, usage=None, ending=None, served_by=None, response_id=None)

        return cls(name, lambda _: False, read_reply, marks, read_message)


def match_results(
    calls: Sequence[ToolCall], results: Iterable[ToolResult]
) -> tuple[dict[int, ToolResult], list[ToolResult]]:
    """Give each result to its call. Calls that share an id, or have none, get theirs by tool name and then in order.

    Args:
        calls: The calls of one turn.
        results: The results, in the order in which the model was told them.

    Returns:
        The results by their call's index, and those that belong to none of these calls.
    """
    queues: dict[tuple[str | None, str | None], deque[int]] = defaultdict(deque)
    for index, call in enumerate(calls):
        for key in {(call.id or None, call.name), (call.id or None, None), (None, call.name)}:
            queues[key].append(index)
    matched: dict[int, ToolResult] = {}
    others = []
    for result in results:
        call_id = result.call_id or None
        for queue in (queues[call_id, result.name], queues[call_id, None]):
            while queue and queue[0] in matched:
                queue.popleft()
            if queue:
                matched[queue.popleft()] = result
                break
        else:
            others.append(result)
    return matched, others


def role_named(name: object) -> Role:
    """The role that any dialect's word stands for."""
    return _ROLES.get(string(name), "other")


_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "AIMessageChunk": "assistant",
    "tool": "tool",
    "function": "tool",
}
