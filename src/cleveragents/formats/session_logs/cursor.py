"""Read a transcript of Cursor's agent, which has no times or usage, and mostly no results."""

from collections.abc import Iterator
from typing import Any

from cleveragents.codec.dialects.fields import blocks, mapping, string
from cleveragents.formats.format import FileFormat, Source
from cleveragents.formats.session_logs.lines import Oddities, first_objects, read_lines
from cleveragents.formats.session_logs.restated import restated_runs, spoken
from cleveragents.formats.transcript import Run


def _recognises(head: list[Any]) -> bool:
    lines = first_objects(head)
    return bool(lines) and _is_message(lines[0]) and lines[0].keys().isdisjoint(("content", "type"))


def _is_message(line: dict[str, Any]) -> bool:
    return line.get("role") in ("user", "assistant") and "content" in mapping(line.get("message"))


def _read(source: Source) -> Iterator[Run]:
    oddities, lines = Oddities(), []
    for line in read_lines(source.documents(), oddities):
        if _is_message(line.data):
            lines.append(spoken(line, line.data["role"], line.data["message"]))
        elif line.kind != "turn_ended":
            oddities.unknown(line.place, "a line", line.kind or string(line.data.get("role")))
    kinds = {string(block.get("type")) for line in lines for block in blocks(line.data["message"]["content"])}
    if "tool_use" in kinds and "tool_result" not in kinds:
        oddities.note(str(source.path), "the log has no results, so its calls have no outcomes")
    return restated_runs("cursor", "", lines, oddities)


CURSOR = FileFormat("a Cursor transcript", _recognises, _read)
