"""Notice what no reader claims. What is plainly a call or a result refuses the chat, and the rest gives a warning."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from cleveragents.codec import dialects
from cleveragents.codec.dialects.fields import Data, blocks, kind, mapping, mappings, string
from cleveragents.codec.dialects.langchain import unwrapped
from cleveragents.domain.errors import ValidationError

_SAFE_WORD = re.compile(r"[A-Za-z_$][a-z_][A-Za-z_.-]{0,40}\d?")
_MOST_NAMED = 8
_TOOL_WORDS = re.compile(r"call|invo[ck]|(tool|function).?(use|re(quest|sult|sponse|turn)|output|$)", re.IGNORECASE)
_CALL_KEY = re.compile(r"(tool|function).?(call|use|invocation|request|result|response|output)s?$", re.IGNORECASE)
_TURN_KEY = re.compile(
    r"(^|_)(calls?|tool|actions?|attempts|results?|observations?|outputs?|responses?|repl(y|ies)|steps|messages?|parts)$"
)
_CALL_IN_TEXT = re.compile(r"<tool_call>|<functioncall>|<function=|<function_calls>|\[TOOL_CALLS\]")
_HOLDERS = ("extra", "additional_kwargs")
_READ_KEYS = ("content", "parts", "tool_calls", "function_call", "invalid_tool_calls", "tool_call_chunks", *_HOLDERS)
_NAMING_KEYS = ("role", "name", "tool_call_id")
# Agents often repeat their calls and results under these keys of their own.
_REPEATS = ("action", "actions", "raw_output", "toolInvocations", "tool_outputs")
# These parts hold no call and no result, so they may well give a reader nothing.
_PLAIN_PARTS = frozenset({
    "text", "input_text", "output_text", "text-plain", "refusal", "thinking", "redacted_thinking", "reasoning",
    "reasoningContent", "reasoning_content", "thought", "thoughtSignature", "thought_signature", "image", "image_url",
    "input_image", "audio", "audio_url", "input_audio", "video", "video_url", "file", "input_file", "document", "blob",
    "uri", "inlineData", "inline_data", "fileData", "file_data", "search_result", "container_upload", "source-url",
    "source-document", "step-start", "cachePoint", "guardContent", "citationsContent", "system-prompt", "user-prompt",
    "retry-prompt", "speech", "compaction", "mcp_list_tools", "tool-approval-request", "tool-approval-response",
    "retry-feedback", "instruction", "instruction-delta", "instruction-digest", "instruction-baseline",
    "tool-availability-delta", "capability-load-delta", "model-settings-delta",
})  # fmt: skip


@dataclass
class Warnings:
    """The warnings of one chat. Each cause is told once, with the first place that has it."""

    _places: dict[str, list[str]] = field(default_factory=dict)

    def add(self, path: str, cause: str) -> None:
        self._places.setdefault(cause, []).append(path)

    def told(self, place: str) -> list[str]:
        return [
            f"{place}: {paths[0]}{f' (and {len(paths) - 1} more)' if paths[1:] else ''} {cause}"
            for cause, paths in self._places.items()
        ]


def named(word: object) -> str:
    """A key, role or type as a message may quote it. Anything that could be someone's data is left out."""
    return repr(word) if isinstance(word, str) and _SAFE_WORD.fullmatch(word) else "'...'"


def listed(words: Iterable[object]) -> str:
    names = list(dict.fromkeys(map(named, words)))
    return ", ".join(names[:_MOST_NAMED]) + (" and more" if names[_MOST_NAMED:] else "")


def described(value: Any) -> str:
    """What an unknown value is, without its content."""
    if isinstance(value, list):
        inner = value[0] if value else None
        return (
            f"a list that begins with {'a list' if isinstance(inner, list) else described(inner)}"
            if value
            else "an empty list"
        )
    if not isinstance(value, dict):
        return {str: "text", bool: "a boolean", type(None): "null"}.get(type(value), "a number")
    if kind(value):
        return f"an object of type {named(kind(value))}"
    return f"an object with the keys {listed(value)}" if value else "an empty object"


def check_unknown_item(path: str, item: Any, warnings: Warnings) -> None:
    """Providers keep adding kinds of item, so one that has only a type and is no call may pass with a warning."""
    name = kind(mapping(item))
    is_talk = _TOOL_WORDS.search(name) or dialects.read_message(mapping(item).get("message"))
    if not name or is_talk:
        raise ValidationError(f"{path} is {described(item)}, which is no message in a form that is known")
    warnings.add(path, f"is {described(item)}, which is not understood; it is kept only as a message")


def check_message(
    path: str, given: Data, dialect: dialects.Dialect, said: dialects.Message, warnings: Warnings
) -> None:
    """Look through a message for the keys and parts that `said` owes nothing to."""
    message = unwrapped(given)
    if not all(call.name for call in said.calls):
        raise ValidationError(f"{path} has a tool_use that names no tool; give it a name")
    if said.role != "assistant" and (said.calls or message.get("tool_calls") or message.get("function_call")):
        raise ValidationError(f"{path} has tool calls, but is not the model's; give it the role 'assistant'")
    if said.role == "assistant" and not said.calls and _CALL_IN_TEXT.search(said.text):
        warnings.add(path, "seems to have a tool call in its text, which is kept as text")
    if dialect is dialects.RESPONSES and "role" not in message:
        return
    _check_keys(path, message, said, warnings)
    # A tool's own message may hold any data as its result.
    if not any(result.value is message.get("content") is not None for result in said.results):
        _check_parts(path, message, dialect, said, warnings)


def _check_keys(path: str, message: Data, said: dialects.Message, warnings: Warnings) -> None:
    was_read = bool(said.calls or said.results)
    beside = [each for holder in _HOLDERS for each in mapping(message.get(holder)).items()]
    if not was_read and any(key in ("tool_calls", "function_call") and value for key, value in beside):
        raise ValidationError(f"{path} has tool calls in a place that is not known; save them as its 'tool_calls'")
    for key, value in (*message.items(), *beside):
        if key in _READ_KEYS or (key in _NAMING_KEYS and isinstance(value, str)):
            continue
        if not value or isinstance(value, int | float) or dialects.dialect_of_reply(value):
            continue
        if _CALL_KEY.search(key) and not was_read and isinstance(value, list | dict):
            raise ValidationError(f"{path} has {named(key)}, which is not understood; save calls as 'tool_calls'")
        is_repeat = was_read and key in _REPEATS
        if not is_repeat and (_CALL_KEY.search(key) or _TURN_KEY.search(key) or _holds_talk(value)):
            warnings.add(path, f"has {named(key)}, which is not read as a call, a result or a turn")


def _holds_talk(value: Any) -> bool:
    """Whether it is, or lists, something with the fields of a message or a call."""
    return any(
        {"role", "content"} <= each.keys() or not each.keys().isdisjoint(("arguments", "args", "tool_calls"))
        for each in mappings(value if isinstance(value, list) else [value])
    )


def _check_parts(
    path: str, message: Data, dialect: dialects.Dialect, said: dialects.Message, warnings: Warnings
) -> None:
    if isinstance(message.get("content"), str | None) and "parts" not in message:
        return
    speaker = {key: message[key] for key in ("role", "type", "kind") if key in message}
    for body in ("content", "parts"):
        for part in blocks(message.get(body)):
            name = kind(part) or string(part.get("part_kind"))
            names = [name] if name else [key for key, value in part.items() if value is not None]
            if _PLAIN_PARTS.issuperset(names) or (name.endswith(("tool_call", "tool_call_chunk")) and said.calls):
                continue
            alone = dialect.read_message({**speaker, body: [part]})
            if alone.calls or alone.results or alone.reasoning or alone.approvals:
                continue
            if any(map(_TOOL_WORDS.search, names)):
                raise ValidationError(
                    f"{path} has a part {listed(names)}, a call or result in a form that is not known"
                )
            warnings.add(path, f"has a part {listed(names)}, which is not understood; it is kept only in its message")
