"""What differs between two versions of a step, down to the words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from cleveragents.domain.patience import gaps
from cleveragents.presentation.terminal.differences import changes_by_field
from cleveragents.presentation.terminal.outline import compact_json
from cleveragents.presentation.terminal.text import clip, escape

_WORD = re.compile(r"\w+|\s+|.")
_LINE_BREAK_OR_TAB = re.compile(r"(\r?\n|\t)")
_NEARBY_CHARACTERS, _MOST_CHARACTERS, _LONGEST_PATH = 120, 2000, 200
_MOST_UNMARKED = 800
# Marks on texts that have less than this in common would only be noise.
_LEAST_SHARED = 0.4


class Piece(NamedTuple):
    """A stretch of text. Its kind is "same", "differs", or "left-out" for a note on what is not shown."""

    kind: str
    text: str


class FieldChange(NamedTuple):
    """A place in a step's arguments or result, with what each run has there. None stands for nothing."""

    path: str
    first: list[Piece] | None
    second: list[Piece] | None


def field_changes(first: Any, second: Any, name: str) -> Iterator[FieldChange]:
    for change in changes_by_field(first, second, name):
        path, before, after = clip(change.path, _LONGEST_PATH), change.before, change.after
        if change.change == "added":
            yield FieldChange(path, None, plain(compact_json(after)))
        elif change.change == "removed":
            yield FieldChange(path, plain(compact_json(before)), None)
        elif isinstance(before, str) and isinstance(after, str) and before and after:
            yield FieldChange(path, *marked(before, after))
        else:
            # As JSON, "1" and 1 look different.
            yield FieldChange(path, *marked(compact_json(before), compact_json(after)))


def plain(text: str) -> list[Piece]:
    return _shortened([Piece("same", text)], _MOST_UNMARKED)


def marked(first: str, second: str) -> tuple[list[Piece], list[Piece]]:
    """Both texts, with the words that the other lacks set apart."""
    old, new = _WORD.findall(first), _WORD.findall(second)
    stretches = list(_joined(gaps(old, new), old))
    one, other = _pieces(old, [each[0] for each in stretches]), _pieces(new, [each[1] for each in stretches])
    shared = sum(len(piece.text) for piece in one if piece.kind == "same")
    is_rewritten = shared < _LEAST_SHARED * min(len(first), len(second))
    if is_rewritten and max(len(first), len(second)) > _NEARBY_CHARACTERS:
        return plain(first), plain(second)
    return _shortened(list(_around_differences(one))), _shortened(list(_around_differences(other)))


def _joined(stretches: Iterator[tuple[range, range]], words: list[str]) -> Iterator[tuple[range, range]]:
    """Differences with only a space between them read as one."""
    held: tuple[range, range] | None = None
    for old, new in stretches:
        if held and "".join(words[held[0].stop : old.start]).isspace():
            old, new = range(held[0].start, old.stop), range(held[1].start, new.stop)
        elif held:
            yield held
        held = old, new
    if held:
        yield held


def _pieces(words: list[str], differing: list[range]) -> list[Piece]:
    pieces, done = [], 0
    for stretch in differing:
        pieces.append(Piece("same", "".join(words[done : stretch.start])))
        pieces.append(Piece("differs", "".join(words[stretch.start : stretch.stop])))
        done = stretch.stop
    return [*pieces, Piece("same", "".join(words[done:]))]


def _around_differences(pieces: list[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        if piece.kind == "same" and len(piece.text) > 3 * _NEARBY_CHARACTERS:
            start, end = piece.text[:_NEARBY_CHARACTERS], piece.text[-_NEARBY_CHARACTERS:]
            # Cut between words, unless the text has no spaces.
            start, end = start.rpartition(" ")[0] or start, end.partition(" ")[2] or end
            yield Piece("same", start)
            yield Piece("left-out", f"{len(piece.text) - len(start) - len(end):,} equal characters")
            yield Piece("same", end)
        elif piece.text:
            yield piece


def _shortened(pieces: list[Piece], room: int = _MOST_CHARACTERS) -> list[Piece]:
    shown: list[Piece] = []
    for piece in pieces:
        if len(piece.text) > room and piece.kind != "left-out":
            return [*shown, Piece(piece.kind, _visible(piece.text[:room])), Piece("left-out", "the run has the rest")]
        shown.append(Piece(piece.kind, _visible(piece.text)))
        room = max(room - len(piece.text), 0)
    return shown


def _visible(text: str) -> str:
    parts = _LINE_BREAK_OR_TAB.split(text)
    return "".join(part if place % 2 else escape(part) for place, part in enumerate(parts))
