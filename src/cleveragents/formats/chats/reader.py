"""Make a run of a saved chat."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from cleveragents.codec import dialects
from cleveragents.codec.dialects import ToolResult
from cleveragents.codec.dialects.fields import first, kind, mapping, string
from cleveragents.codec.dialects.langchain import unwrapped
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.models.core.turn import REJECTED, Reply
from cleveragents.domain.models.core.usage import Usage, usage_to_record
from cleveragents.formats.chats.layout import Layout, holds_messages, is_chat, is_message, is_reply, lay_out
from cleveragents.formats.chats.steps import Step, read_steps
from cleveragents.formats.chats.times import result_times, time_in, time_of, timing_of
from cleveragents.formats.chats.unread import Warnings, described, named
from cleveragents.formats.documents import Document, at, keyword
from cleveragents.formats.format import FileFormat, Source, ValueFormat
from cleveragents.formats.transcript import Action, ActionResult, Message, Run, Transcript, Turn

_NAME_KEYS = ("name", "id", "session_id", "conversation_id", "thread_id")
_ANSWER_KEYS = ("response", "completion", "reply", "output", "outputs", "choices")
_MAPPED = (
    "role", "content", "name", "timestamp", "reasoning", "reasoning_content", "tool_calls", "function_call",
    "tool_call_id", "is_error",
)  # fmt: skip
_NO_TOKENS = Usage()
_HELD_BY_PROVIDER = "the provider kept earlier messages, which the file lacks"


def read_chat(place: str, chat: Message) -> Run:
    """Read an object that `is_chat`."""
    warnings = Warnings()
    with at(place):
        layout = lay_out(chat)
        steps = _read_steps(layout, warnings)
    about = {"source": layout.rest} if layout.rest else {}
    transcript = Transcript(place, about, partial=_why_partial(layout, steps))
    for step in steps:
        _add(transcript, step, layout.request, warnings)
    _note_unshown(layout, steps, warnings)
    if unseen := _unseen_fields(steps):
        transcript.metadata["unseen_fields"] = unseen
    names = (str(chat[key]) for key in _NAME_KEYS if isinstance(chat.get(key), str | int))
    source = {key: [*map(_canonical, value)] if holds_messages(value) else value for key, value in chat.items()}
    return Run("chat", next(filter(str.strip, names), None), transcript, source, warnings.told(place))


def _read_steps(layout: Layout, warnings: Warnings) -> list[Step]:
    items = [*layout.items, *layout.response]
    if not items:
        raise ValidationError("the chat has no messages")
    if not any(is_message(value) or isinstance(value, list) for _, value in items):
        raise ValidationError(f"it has no messages; {items[0].path} is {described(items[0].value)}")
    steps, answer = read_steps(layout.items, warnings), read_steps(layout.response, warnings)
    for key, value in layout.rest.items():
        has_talk = holds_messages(value) or is_message(value) or is_chat(value)
        if has_talk or (key in _ANSWER_KEYS and value and not answer):
            warnings.add(named(key), "is not read as part of the chat; it is kept with the task")
    # A program may save its messages after it has added the response to them, or the response may repeat them.
    if steps and answer and steps[-1].is_turn and steps[-1].said.text == answer[0].said.text:
        steps = steps[:-1] if steps[-1].said.calls == answer[0].said.calls else steps
    is_repeated = [step.said for step in answer[: len(steps)]] == [step.said for step in steps] if answer else False
    return answer if is_repeated else steps + answer


def _note_unshown(layout: Layout, steps: list[Step], warnings: Warnings) -> None:
    turns, last = [step for step in steps if step.is_turn], steps[-1]
    if turns and last.said.role == "user" and last.said.text.strip() and not last.said.results:
        warnings.add(last.path, "has no turn after it, so it is only in the task's unanswered_messages")
    has_usage = any(
        (step.whole and step.whole.usage) or any("usage" in each for each in step.messages) for step in turns
    )
    if any(mapping(mapping(layout.rest.get("info")).get("model_stats")).values()) and not has_usage:
        warnings.add(
            "info.model_stats", "has totals that belong to no turn; they are kept with the task, and in no sum"
        )


def _why_partial(layout: Layout, steps: list[Step]) -> str | None:
    if steps[0].whole:
        return "the file has the response without its request"
    return _HELD_BY_PROVIDER if first(layout.request, "previous_response_id", "conversation") else None


def _add(transcript: Transcript, step: Step, request: Message, warnings: Warnings) -> None:
    said = step.said
    if any(kind(message) == "item_reference" for message in step.messages):
        transcript.partial = _HELD_BY_PROVIDER
    if step.is_turn:
        transcript.say(step.messages, _turn(transcript.place, step, said, request))
        if not (said.text.strip() or said.calls or said.results):
            warnings.add(step.path, "is a turn with no text and no call")
    rejections = [ToolResult(each.call_id, REJECTED) for each in said.approvals if not each.approved]
    ends = {} if step.is_turn else result_times(step.messages[0])
    claimed = [
        _settle(transcript, result, ends.get(result.call_id, ends.get(None))) for result in (*said.results, *rejections)
    ]
    if not all(claimed):
        warnings.add(step.path, "has a result that answers no call; it is kept only as a message")
    # The reason for a refusal is in no outcome, so its message is kept even if no turn follows.
    if said.role == "tool" and all(claimed) and not any(result.was_denied for result in said.results):
        transcript.pass_on(step.messages[0])
    elif not step.is_turn:
        transcript.hear(step.messages[0])
        if said.role == "user" and not transcript.events:
            transcript.timestamp = time_of(step.messages[0]) or transcript.timestamp


def _turn(place: str, step: Step, said: dialects.Message, request: Message) -> Turn:
    message = step.messages[0] if step.messages else {}
    whole = step.whole or Reply(
        usage=usage_to_record(message.get("usage")),
        served_by=string(message.get("model")) or None,
        finish_reason="refusal" if said.refused else None,
    )
    native = mapping(whole.native)
    # The name of an item of the Responses API is its tool's.
    speaker = unwrapped(message).get("name") if "content" in unwrapped(message) or "role" in message else None
    found = {
        "text": said.text,
        "calls": tuple(said.calls),
        "reasoning": said.reasoning or whole.reasoning or string(message.get("thinking")) or None,
        "timing": timing_of(native) if native else None,
        # Frameworks write zeros where the provider gave no counts.
        "usage": None if whole.usage == _NO_TOKENS else whole.usage,
    }
    return Turn(
        place=f"{place}: {step.path}",
        reply=whole.model_copy(update=found),
        request={"model": whole.served_by, **request} if whole.served_by else request,
        timestamp=(time_of(native) if native else None) or time_of(message),
        actor=string(speaker) or None,
    )


def _settle(transcript: Transcript, result: ToolResult, ended_at: datetime | None) -> bool:
    """Give a result to its call, and tell whether there was one."""
    call = transcript.claim(result.call_id, result.name) or _claim_by_name(transcript, result)
    if call:
        came = result.as_outcome()
        transcript.finish(call, ActionResult(came.value, came.success, came.error, ended_at=ended_at))
    return call is not None


def _claim_by_name(transcript: Transcript, result: ToolResult) -> Action | None:
    """A result without an id answers the last turn's call, if only one that waits can be meant."""
    turn = transcript.events[-1] if transcript.events else None
    if result.call_id or not isinstance(turn, Turn):
        return None
    waiting = [
        call
        for position, call in enumerate(turn.reply.calls)
        if position not in turn.results and result.name in (None, call.name)
    ]
    return transcript.claim(waiting[0].id, result.name) if len(waiting) == 1 else None


def _unseen_fields(steps: list[Step]) -> list[Message]:
    """What no decision would keep of the last turn and its results, which no later context holds."""
    last_turn = max((index for index, step in enumerate(steps) if step.is_turn), default=len(steps))
    found = []
    for step in steps[last_turn:]:
        is_kept_whole = step.whole is not None and not any("extra" in message for message in step.messages)
        for message in step.messages if step.said.role in ("assistant", "tool") and not is_kept_whole else ():
            rest = {key: value for key, value in message.items() if key not in _MAPPED and value not in (None, [], {})}
            if message.get("timestamp") is not None and not time_in(message, "timestamp"):
                rest["timestamp"] = message["timestamp"]
            if step.is_turn and not isinstance(message.get("content") or "", str):
                rest["content"] = message["content"]
            if rest:
                found.append({key: message[key] for key in ("role", "tool_call_id") if key in message} | rest)
    return found


def _canonical(message: Any) -> Any:
    """A message with its role and time in one spelling, by which a chat is recognised when it comes again."""
    if not isinstance(message, dict) or "role" not in message:
        return message
    time = time_in(message, "timestamp")
    return {**message, "role": keyword(message["role"])} | ({"timestamp": time} if time else {})


def _is_value(value: Any) -> bool:
    return holds_messages(value) or is_chat(value)


def _read_value(document: Document, _: Source) -> Run:
    place, value = document
    return read_chat(place, {"messages": value} if isinstance(value, list) else value)


def _has_message_lines(head: list[Any]) -> bool:
    if not is_message(head[0]) or is_chat(head[0]) or not head[0].keys().isdisjoint(("steps", "schema_version")):
        return False
    # A log of another format may begin with a line that looks like a framework's message.
    return "role" in head[0] or all(map(is_message, head))


def _read_lines(source: Source) -> list[Run]:
    return [read_chat(str(source.path), {"messages": [message for _, message in source.documents()]})]


def _is_exchange(values: list[Any]) -> bool:
    """Whether they begin with a request and its response."""
    match values:
        case [request, dict(response), *_] if is_reply(response):
            return is_chat(request) and not is_reply(request)
    return False


def _has_exchanges(head: list[Any]) -> bool:
    return _is_exchange(head[0] if isinstance(head[0], list) else head)


def _read_exchanges(source: Source) -> Iterator[Run]:
    waiting: Document | None = None
    for place, whole in source.documents():
        for value in whole if isinstance(whole, list) else [whole]:
            if waiting and _is_exchange([waiting.value, value]):
                yield read_chat(waiting.place, {"request": waiting.value, "response": value})
                waiting = None
                continue
            if waiting:
                yield read_chat(*waiting)
            if not is_chat(value):
                raise ValidationError(f"{place}: {described(value)} is neither a request nor the response to one")
            waiting = Document(place, value)
    if waiting:
        yield read_chat(*waiting)


EXCHANGES = FileFormat("requests that are each followed by a response", _has_exchanges, _read_exchanges)
MESSAGE_LINES = FileFormat("a list of messages", _has_message_lines, _read_lines)
CHAT_VALUE = ValueFormat("an object that holds messages or a response", _is_value, _read_value)
