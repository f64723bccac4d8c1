"""Join the items of a Codex log into replies, and give each its usage once."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from cleveragents.codec.dialects.fields import Data, kind, mapping
from cleveragents.formats.session_logs.lines import Line

_COUNTS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cached_input_tokens": "cached_tokens",
    "reasoning_output_tokens": "reasoning_tokens",
    "cache_write_input_tokens": "cache_write_tokens",
}
_ENDINGS = ("task_started", "task_complete", "turn_started", "turn_complete", "turn_aborted", "thread_rolled_back")


@dataclass
class LoggedReply:
    """The items of one reply. `is_counted_first` means that its usage was written before them."""

    lines: list[Line] = field(default_factory=list)
    usage: dict[str, int] | None = None
    is_counted_first: bool = False


def payload(line: Line) -> dict[str, Any]:
    """What a line holds."""
    given = line.data.get("payload")
    return given if isinstance(given, dict) else {}


def is_models(line: Line) -> bool:
    """Whether the line is an item that the model wrote."""
    item = payload(line)
    is_own = item.get("role") == "assistant" or kind(item) == "reasoning" or kind(item).endswith("_call")
    return line.kind == "response_item" and is_own


def identity(line: Line) -> str:
    """What is the same in a line and in a fork's copy of it, which has a new time."""
    item = payload(line)
    if kind(item) == "token_count":
        return json.dumps(mapping(item.get("info")).get("total_token_usage"), sort_keys=True)
    return json.dumps([item.get(key) for key in ("type", "call_id", "content", "encrypted_content", "action")])


def group_replies(lines: Iterable[Line], inherited: set[str]) -> list[Line | LoggedReply]:
    """The lines, with a reply in the place of its items. Counts whose `identity` is inherited are another log's.

    Depending on the version, a reply's count comes before its items, after them, or after their results.
    """
    steps: list[Line | LoggedReply] = []
    counter = _Counter()
    latest: LoggedReply | None = None
    early: dict[str, int] | None = None
    is_open = False
    for line in lines:
        item = payload(line)
        if is_models(line):
            if latest is None or not is_open:
                latest, early, is_open = LoggedReply([], early, is_counted_first=early is not None), None, True
                steps.append(latest)
            latest.lines.append(line)
            continue
        steps.append(line)
        if line.kind == "event_msg" and kind(item) == "token_count":
            usage = counter.new_in(item)
            if usage and not (item.get("info") and identity(line) in inherited):
                if latest and latest.usage is None:
                    latest.usage = usage
                else:
                    early = {key: (early or {}).get(key, 0) + usage.get(key, 0) for key in usage | (early or {})}
                is_open = False
        elif line.kind == "response_item" and kind(item).endswith("_output"):
            # The versions that count first write each parallel call together with its result.
            is_open = is_open and latest is not None and latest.is_counted_first
        elif line.kind in ("turn_context", "compacted") or item.get("role") == "user" or kind(item) in _ENDINGS:
            is_open = False
            if latest and (latest.usage or line.kind != "turn_context"):
                latest = None
    return steps


class _Counter:
    """Codex repeats its running total whenever the rate limits change."""

    def __init__(self) -> None:
        self._total: Data = {}

    def new_in(self, event: Data) -> dict[str, int] | None:
        info = mapping(event.get("info"))
        total, before = mapping(info.get("total_token_usage")), self._total
        if total and total == before:
            return None
        self._total = total or before
        if last := mapping(info.get("last_token_usage")) or ({} if total else event):
            usage = _named(last)
        else:
            earlier = _named(before)
            usage = {key: max(count - earlier.get(key, 0), 0) for key, count in _named(total).items()}
        return usage if any(usage.values()) else None


def _named(counts: Data) -> dict[str, int]:
    return {ours: counts[theirs] for theirs, ours in _COUNTS.items() if type(counts.get(theirs)) is int}
