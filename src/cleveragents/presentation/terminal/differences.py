"""What changed between two contexts."""

import json
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from cleveragents.domain.patience import gaps
from cleveragents.presentation.terminal.outline import compact_json, outline, speaker
from cleveragents.presentation.terminal.text import Screen, clip, wrap

_NEARBY_CHARACTERS = 40


@dataclass(frozen=True)
class Change:
    """A removed item's path has its place in the first context; any other has its place in the second."""

    path: str
    change: Literal["added", "removed", "changed", "reordered"]
    before: Any = None
    after: Any = None


def changes(before: Any, after: Any, path: str = "context") -> Iterator[Change]:
    if isinstance(before, dict) and isinstance(after, dict):
        yield from _dict_changes(before, after, path)
    elif isinstance(before, list) and isinstance(after, list):
        yield from _list_changes(before, after, path)
    # The JSON is compared, because Python finds 1, 1.0 and True equal.
    elif compact_json(before) != compact_json(after):
        yield Change(path, "changed", before, after)


def changes_by_field(before: Any, after: Any, path: str) -> list[Change]:
    """Tools often return JSON as text, in which one changed field would be hard to find."""
    found = [each for each in changes(_parsed(before), _parsed(after), path) if each.change != "reordered"]
    return found or list(changes(before, after, path))


def _parsed(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("{", "[")):
        from pydantic_core import from_json  # `--help` must not load it.

        with suppress(ValueError, RecursionError):
            return from_json(value)
    return value


def change_lines(change: Change, screen: Screen) -> Iterator[str]:
    yield from (screen.paint(line, "cyan") for line in wrap(f"{change.change} {change.path}", screen.width))
    plain = Screen(screen.width - 2)
    if isinstance(change.before, str) and isinstance(change.after, str):
        yield from _text_changes(change.before.split("\n"), change.after.split("\n"), screen)
        return
    if change.change != "added":
        yield from (screen.paint(f"- {line}", "red") for line in outline(change.before, plain))
    if change.change != "removed":
        yield from (screen.paint(f"+ {line}", "green") for line in outline(change.after, plain))


def _dict_changes(before: dict[str, Any], after: dict[str, Any], path: str) -> Iterator[Change]:
    for key in before | after:
        place = f"{path}.{key}" if key.isidentifier() else f"{path}[{json.dumps(key, ensure_ascii=False)}]"
        if key not in after:
            yield Change(place, "removed", before=before[key])
        elif key not in before:
            yield Change(place, "added", after=after[key])
        else:
            yield from changes(before[key], after[key], place)
    old_order, new_order = [key for key in before if key in after], [key for key in after if key in before]
    if old_order != new_order:
        yield Change(path, "reordered", old_order, new_order)


def _list_changes(before: list[Any], after: list[Any], path: str) -> Iterator[Change]:
    for old, new in gaps(list(map(compact_json, before)), list(map(compact_json, after))):
        edited = 0
        for was, now in zip(old, new, strict=False):
            # A message from another role is a new message, not an edit of the old one.
            if speaker(before[was]) != speaker(after[now]):
                break
            yield from changes(before[was], after[now], f"{path}[{now}]")
            edited += 1
        yield from (Change(f"{path}[{was}]", "removed", before=before[was]) for was in old[edited:])
        yield from (Change(f"{path}[{now}]", "added", after=after[now]) for now in new[edited:])


def _text_changes(before: list[str], after: list[str], screen: Screen) -> Iterator[str]:
    for old, new in gaps(before, after):
        removed, added = before[old.start : old.stop], after[new.start : new.stop]
        if removed and added:
            removed, added = _without_shared_ends(removed, added)
        if len(before) > 1 or len(after) > 1:
            previous = f", after: {after[new.start - 1][:200]}" if new.start and after[new.start - 1].strip() else ""
            yield screen.paint(clip(f"@ line {new.start + 1}{previous}", screen.width), "dim")
        for sign, style, lines in (("-", "red", removed), ("+", "green", added)):
            for line in lines:
                yield from (screen.paint(f"{sign} {piece}", style) for piece in wrap(line, screen.width - 2))


def _without_shared_ends(removed: list[str], added: list[str]) -> tuple[list[str], list[str]]:
    """A small edit in a very long line would be lost in it."""
    start = _shared_start(removed[0], added[0]) - _NEARBY_CHARACTERS
    if start > _NEARBY_CHARACTERS:
        removed[0], added[0] = "…" + removed[0][start:], "…" + added[0][start:]
    end = _shared_start(removed[-1][::-1], added[-1][::-1]) - _NEARBY_CHARACTERS
    if end > 2 * _NEARBY_CHARACTERS:
        removed[-1], added[-1] = removed[-1][:-end] + "…", added[-1][:-end] + "…"
    return removed, added


def _shared_start(one: str, other: str) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])
