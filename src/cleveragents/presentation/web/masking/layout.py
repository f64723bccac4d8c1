"""Which lines of a text belong together: indented blocks, and passages that can be masked one at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import compress, count
from typing import NamedTuple

from cleveragents.presentation.web.masking.names import HINT, LONGEST_NAME, MARGIN, NAMING_FIELD, name_in, telling
from cleveragents.presentation.web.masking.tables import table_delimiter

_MARGIN = re.compile(MARGIN)
_LINE = re.compile(rf"(?P<margin>{MARGIN})(?P<text>.*?)\r?(?:\n|\Z)")
_OPEN_ENDING = re.compile(r"""(?<![\w.-])([\w.-]++)[\s"',:=\[({\\]*+(?:[|>][+\d-]{0,2})?\s*+(?:#.*\s*)?\Z""")
_NETRC_LINE = re.compile(rf"{MARGIN}(?:login \S+ +)?password[ \t]+\S+\s*")
_LINES_AFTER = 2
_LONGEST_QUOTATION = 200


class Line(NamedTuple):
    """Where a line's content starts and ends, and the width of its margin."""

    start: int
    end: int
    depth: int


def indented_block(text: str, start: int) -> Iterator[Line]:
    """The lines from ``start`` on that belong to the line before it. Blank ones are passed over."""
    opening = text.rfind("\n", 0, start - 1) + 1
    if text.count('"', opening, start) % 2:
        opening = text.rfind('"', opening, start) + 1  # The block lies in a text that opens on that line.
    above = _LINE.match(text, opening)
    is_item = bool(above and above["text"].startswith("- "))
    outer = (len(above["margin"]) if above else 0) + 2 * is_item
    for line in _LINE.finditer(text, start):
        if line["text"]:
            # YAML lets a list stand at the depth of its name.
            if len(line["margin"]) + line["text"].startswith("- ") <= outer:
                return
            yield Line(*line.span("text"), depth=len(line["margin"]))


class Passages:
    """Cuts texts into lines, but keeps a telling name with the lines that may hold its value."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._open_lines: set[str] = set()

    def split(self, text: str) -> list[str]:
        """The passages, which joined give the text. Each short line is examined only the first time it is met."""
        lines = text.splitlines(keepends=True)
        if len(lines) < 2:
            return lines
        fresh = set(lines) - self._seen
        self._open_lines.update(filter(_is_open, fresh))
        self._seen.update(line for line in fresh if len(line) < 1000)
        if self._open_lines.isdisjoint(lines):
            return lines
        stretches: list[tuple[int, int]] = []
        block_end = 0
        for place in compress(count(), map(self._open_lines.__contains__, lines)):
            block_end = max(block_end, _block_end(lines, place, block_end))
            start = max(0, place - 1)
            if stretches and start < stretches[-1][1]:
                start = stretches.pop()[0]
            stretches.append((start, block_end + _LINES_AFTER))
        passages: list[str] = []
        done = 0
        for start, end in stretches:
            passages += *lines[done:start], "".join(lines[start:end])
            done = end
        return passages + lines[done:]


def _is_open(line: str) -> bool:
    """Whether the line ends in a telling name that still lacks its value, or opens a table or a netrc entry."""
    if table_delimiter(line):
        return True
    ending = line[-2 * LONGEST_NAME :]
    if not HINT.search(ending.lower()):
        return False
    if any(map(name_in, NAMING_FIELD.findall(ending))):
        return True
    name = _OPEN_ENDING.search(ending)
    return bool((name and telling(name[1])) or _NETRC_LINE.fullmatch(ending))


def _block_end(lines: list[str], place: int, known_end: int) -> int:
    if (quotes := lines[place].rstrip()[-3:]) in ('"""', "'''"):
        following = enumerate(lines[place + 1 : place + _LONGEST_QUOTATION], place + 1)
        return next((number for number, line in following if quotes in line), place)
    depth, end = _depth(lines[place]), max(place + 1, known_end)
    if delimiter := table_delimiter(lines[place]):
        while end < len(lines) and (delimiter in lines[end] or table_delimiter(lines[end]) == delimiter):
            end += 1
        return end
    if depth and "name:" in lines[place]:
        depth -= 1  # The value is the name's sibling, and may have a block of its own.
    while end < len(lines) and (
        not lines[end].strip() or _depth(lines[end]) > depth or "- " in lines[end][: depth + 2]
    ):
        end += 1
    return end


def _depth(line: str) -> int:
    margin = _MARGIN.match(line)
    return margin.end() if margin else 0
