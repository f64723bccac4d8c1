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
    grouper = _Grouper(inherited)
    for line in lines:
        grouper.add(line)
    return grouper.steps


class _Grouper:
    def __init__(self, inherited: set[str]) -> None:
        self.steps: list[Line | LoggedReply] = []
        self._inherited, self._counter = inherited, _Counter()
        self._latest: LoggedReply | None = None
        self._is_open = False
        self._early: dict[str, int] | None = None
        self._counts_first: bool | None = None

    def add(self, line: Line) -> None:
        if is_models(line):
            self._open_reply().lines.append(line)
            return
        self.steps.append(line)
        item = payload(line)
        if kind(item) == "token_count":
            usage = self._counter.new_in(item)
            if usage and not (item.get("info") and identity(line) in self._inherited):
                self._count(usage)
        elif line.kind == "response_item" and kind(item).endswith("_output"):
            # The versions that count first write each parallel call together with its result.
            self._is_open &= bool(self._latest and self._latest.is_counted_first)
        elif line.kind in ("turn_context", "compacted") or item.get("role") == "user" or kind(item) in _ENDINGS:
            self._is_open = False
            if kind(item) == "task_started":
                self._counts_first = False  # No version that writes this event counts first.

    def _open_reply(self) -> LoggedReply:
        if self._latest is None or not self._is_open:
            self._latest = LoggedReply([], self._early, is_counted_first=bool(self._early and self._counts_first))
            self._early, self._is_open = None, True
            self.steps.append(self._latest)
        return self._latest

    def _count(self, usage: dict[str, int]) -> None:
        """A request that left no items, such as a compaction, is counted with a neighbouring reply."""
        if self._counts_first is None:
            self._counts_first = self._latest is None
        if self._latest is None or (self._counts_first and not (self._is_open and self._latest.usage is None)):
            self._early = _sum(self._early, usage)
        else:
            self._latest.usage = _sum(self._latest.usage, usage)
        self._is_open = False


def _sum(earlier: dict[str, int] | None, usage: dict[str, int]) -> dict[str, int]:
    earlier = earlier or {}
    return earlier | {key: earlier.get(key, 0) + count for key, count in usage.items()}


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
