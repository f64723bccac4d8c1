"""Read a session of the pi coding agent."""

from collections.abc import Iterator
from typing import Any

from cleveragents.codec.dialects.fields import Data, blocks, kind, mapping, string
from cleveragents.formats.format import FileFormat, Source
from cleveragents.formats.session_logs.lines import Line, Oddities, first_objects, read_lines
from cleveragents.formats.session_logs.restated import restated_runs, spoken
from cleveragents.formats.transcript import Run

_BOOKKEEPING = ("session", "session_info", "model_change", "thinking_level_change", "label", "custom")
_COUNTS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cacheRead": "cache_read_input_tokens",
    "cacheWrite": "cache_creation_input_tokens",
}


def _recognises(head: list[Any]) -> bool:
    lines = first_objects(head)
    return bool(lines) and kind(lines[0]) == "session" and any("role" in mapping(each.get("message")) for each in lines)


def _read(source: Source) -> Iterator[Run]:
    oddities = Oddities()
    given = list(read_lines(source.documents(), oddities))
    lines = [each for line in given for each in _restate(line, oddities)]
    return restated_runs("pi", string(given[0].data.get("id")), lines, oddities)


def _restate(line: Line, oddities: Oddities) -> Iterator[Line]:
    data, message = line.data, mapping(line.data.get("message"))
    ids = {"uuid": data.get("id"), "parentUuid": data.get("parentId")}
    role = string(message.get("role")) if line.kind == "message" else None
    if role == "user":
        yield spoken(line, "user", {"content": message.get("content")}, **ids)
    elif role == "assistant" and message.get("stopReason") == "error":
        yield spoken(
            line, role, _reply(message) | {"content": message.get("errorMessage")}, isApiErrorMessage=True, **ids
        )
    elif role == "assistant":
        yield spoken(line, role, _reply(message), **ids)
    elif role == "toolResult":
        result = {"type": "tool_result", "tool_use_id": message.get("toolCallId"), "content": message.get("content")}
        yield spoken(line, "user", {"content": [result | {"is_error": message.get("isError")}]}, **ids)
    elif line.kind == "compaction":
        kept = {"preservedSegment": {"headUuid": data.get("firstKeptEntryId"), "tailUuid": data.get("parentId")}}
        yield spoken(line, "user", {"content": data.get("summary")}, isCompactSummary=True, compactMetadata=kept, **ids)
    elif role is not None or line.kind in ("branch_summary", "custom_message"):
        yield line._replace(data={"type": "attachment", "attachment": message or data, **ids})
    else:
        if line.kind not in _BOOKKEEPING:
            oddities.unknown(line.place, "a line", line.kind)
        # Later lines may name this one as their parent.
        yield line._replace(data={"type": "system", **ids})


def _reply(message: Data) -> dict[str, Any]:
    usage, ending = mapping(message.get("usage")), message.get("stopReason")
    return {
        "content": [_block(block) for block in blocks(message.get("content"))],
        "model": message.get("model"),
        "stop_reason": "tool_use" if ending == "toolUse" else ending,
        "usage": {ours: usage[theirs] for theirs, ours in _COUNTS.items() if theirs in usage},
    }


def _block(block: Data) -> Data:
    if kind(block) != "toolCall":
        return block
    return {"type": "tool_use", "id": block.get("id"), "name": block.get("name"), "input": block.get("arguments")}


PI = FileFormat("a pi session", _recognises, _read)
