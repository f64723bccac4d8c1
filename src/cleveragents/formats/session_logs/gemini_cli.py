"""Read a session of Gemini CLI, which is one object in older versions and a line for each change in newer ones."""

from collections.abc import Iterator
from typing import Any

from cleveragents.codec.dialects.fields import Data, blocks, first, kind, mapping, mappings, string
from cleveragents.domain.errors import ValidationError
from cleveragents.formats.documents import utc_time_or_none
from cleveragents.formats.format import FileFormat, Source
from cleveragents.formats.session_logs.lines import Line, Oddities, first_objects, read_lines
from cleveragents.formats.session_logs.restated import restated_runs, spoken
from cleveragents.formats.transcript import Run

_NOTICES = ("info", "warning", "error")


def _recognises(head: list[Any]) -> bool:
    return any({"sessionId", "projectHash"} <= line.keys() or kind(line) == "gemini" for line in first_objects(head))


def _read(source: Source) -> Iterator[Run]:
    oddities, name = Oddities(), ""
    # A message is written again, under the same id, when its results or tokens arrive.
    messages: dict[str, Line] = {}
    for line in read_lines(source.documents(), oddities):
        if "$rewindTo" in line.data:
            raise ValidationError(f"{line.place}: $rewindTo is not understood; import the lines before it")
        name = name or string(line.data.get("sessionId"))
        listed = mappings(mapping(line.data.get("$set", line.data)).get("messages"))
        held = [
            Line(f"{line.place}: messages[{index}]", dict(each), utc_time_or_none(each.get("timestamp")))
            for index, each in enumerate(listed)
        ]
        for each in held if "$set" in line.data or "projectHash" in line.data else [line]:
            messages[string(each.data.get("id")) or each.place] = each
    lines = [each for line in messages.values() for each in _restate(line, oddities)]
    return restated_runs("gemini-cli", name, lines, oddities)


def _restate(line: Line, oddities: Oddities) -> Iterator[Line]:
    data = line.data
    parts = [part for part in blocks(data.get("content")) if part.get("text") != ""]
    content = [{"type": "text", **part} if "text" in part else part for part in parts]
    if line.kind == "user":
        # The results of calls are taken from the reply that made them.
        if said := [part for part in content if "functionResponse" not in part]:
            yield spoken(line, "user", {"content": said})
    elif line.kind == "gemini":
        calls = mappings(data.get("toolCalls"))
        thoughts = [{"type": "thinking", "thinking": _thought(each)} for each in mappings(data.get("thoughts"))]
        uses = [{"type": "tool_use", "id": c.get("id"), "name": c.get("name"), "input": c.get("args")} for c in calls]
        reply = {"content": [*thoughts, *content, *uses], "model": data.get("model"), "usage": _usage(data)}
        yield spoken(line, "assistant", reply)
        if results := [_result(call) for call in calls if call.get("result") is not None]:
            yield spoken(line._replace(time=None), "user", {"content": results})
    elif line.kind not in _NOTICES:
        oddities.unknown(line.place, "a message", line.kind)


def _thought(thought: Data) -> str:
    return "\n".join(filter(None, (string(thought.get("subject")), string(thought.get("description")))))


def _usage(message: Data) -> dict[str, int]:
    counts = {name: count for name, count in mapping(message.get("tokens")).items() if isinstance(count, int)}
    if not counts:
        return {}
    # Gemini leaves its thoughts out of its output tokens.
    return {
        "input_tokens": counts.get("input", 0),
        "output_tokens": counts.get("output", 0) + counts.get("thoughts", 0),
        "cached_tokens": counts.get("cached", 0),
        "reasoning_tokens": counts.get("thoughts", 0),
    }


def _result(call: Data) -> Data:
    parts = mappings(call["result"])
    response = mapping(mapping(parts[0].get("functionResponse")).get("response")) if len(parts) == 1 else {}
    content = first(response, "output", "error") if len(response) == 1 else None
    return {
        "type": "tool_result",
        "tool_use_id": call.get("id"),
        "content": call["result"] if content is None else content,
        "is_error": {"success": False, "error": True, "cancelled": True}.get(string(call.get("status"))),
    }


GEMINI_CLI = FileFormat("a Gemini CLI session", _recognises, _read)
