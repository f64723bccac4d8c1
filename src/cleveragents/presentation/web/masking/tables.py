"""Finds the cells that a telling name heads or stands beside, in CSV, Markdown and a database client's tables."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from cleveragents.presentation.web.masking.code import is_code
from cleveragents.presentation.web.masking.findings import Finding
from cleveragents.presentation.web.masking.names import (
    HINT,
    MARGIN,
    fits_column,
    inherits,
    judged,
    secret_columns,
    telling,
)

_BARS = "|│"
_CELL = {
    delimiter: re.compile(
        rf""" *+(?:"((?:[^"]|"")*)"|`([^`]++)`|((?:\\\||[^{delimiter}"]|"(?![}}\],]|$))*+)) *+([{delimiter}])?"""
    )
    for delimiter in _BARS + "\t,;"
}
# A table may start and end in the middle of a line, as a text inside JSON.
_OPENING = re.compile(rf"""(?:.*(?:": ?|\[)")?{MARGIN}""")
_CLOSING = re.compile(r"""(?<=[|│])"[}\],].*""")
_RULE = re.compile(rf"{MARGIN}(?=.*[|+┼┬┴])[|+:├┌└ ]*+[-─][-─|+:┼┬┴┤┐┘ ]*+\s*")


class _Cell(NamedTuple):
    text: str
    start: int


class _Header(NamedTuple):
    delimiter: str
    names: list[str]
    secret_columns: list[int]
    has_margin: bool
    is_framed: bool


def find_in_tables(text: str) -> Iterator[Finding]:
    """The cells under a telling heading, and those that follow a telling cell in a row between bars."""
    header, end = None, 0
    for line, below in pairwise([*text.splitlines(keepends=True), ""]):
        start, end = end, end + len(line)
        # A table with escaped line breaks is read once they are undone.
        if _RULE.fullmatch(line) or (not header and "\\n" in line):
            continue
        if not (header and header.delimiter in line):
            if header := _header(line, is_ruled=bool(_RULE.fullmatch(below))):
                continue
            if "|" not in line or not line.startswith("|", _content_start(line)):
                continue
        for name, cell in _named_cells(line, header):
            yield from judged(text, name, start + cell.start, start + cell.start + len(cell.text))


def table_delimiter(line: str) -> str | None:
    """What parts the cells of the rows below, if the line is a table's rule or a header with a telling name."""
    if _RULE.fullmatch(line):
        return "│" if "─" in line else "|"
    header = _header(line, is_ruled=False)
    return header.delimiter if header else None


def _header(line: str, *, is_ruled: bool) -> _Header | None:
    if not (is_ruled or HINT.search(line.lower())):
        return None
    start = _content_start(line)
    if not (delimiter := next((each for each in _CELL if each in line[start:]), None)):
        return None
    is_framed = delimiter in _BARS and line.startswith(delimiter, start)
    names = [cell.text for cell in _cells(line, start, delimiter, is_framed=is_framed)]
    columns = secret_columns(names, is_header=is_ruled)
    if not is_ruled:
        # Sentences, code and pipelines also put a space after a comma or a bar.
        is_prose = not is_framed and f"{delimiter} " in line and (line[0].isspace() or " " in "".join(names))
        is_row = is_framed and 0 in columns
        if is_prose or is_row or not columns:
            return None
    return _Header(delimiter, names, columns, has_margin=bool(re.match(r" *\d|\+", line)), is_framed=is_framed)


def _named_cells(line: str, header: _Header | None) -> Iterator[tuple[str, _Cell]]:
    delimiter = header.delimiter if header else "|"
    start = 0 if header and not header.has_margin else _content_start(line)
    cells = _cells(line, start, delimiter, is_framed=not header or header.is_framed)
    if header and (len(cells) == len(header.names) or delimiter in _BARS):
        named = (
            (header.names[place], cells[place])
            for place in takewhile(lambda place: place < len(cells), header.secret_columns)
        )
        yield from ((name, cell) for name, cell in named if fits_column(name, cell.text))
    if delimiter in _BARS and cells and telling(name := cells[0].text) and len(name.split()) <= 3:
        headings = header.names[1:] if header else ["value"]
        cell = next((cell for cell, heading in zip(cells[1:], headings, strict=False) if inherits(name, heading)), None)
        if cell and not is_code(name, ": ", "", cell.text[:200]):
            yield name, cell


def _cells(line: str, start: int, delimiter: str, *, is_framed: bool) -> list[_Cell]:
    line, cells = _CLOSING.sub("", line.rstrip("\r\n")), []
    while match := _CELL[delimiter].match(line, start):
        group = next(group for group in (1, 2, 3) if match[group] is not None)
        cells.append(_Cell(match[group].rstrip(), match.start(group)))
        if not match[4]:
            break
        start = match.end()
    return cells[1 : None if cells[-1].text else -1] if is_framed else cells


def _content_start(line: str) -> int:
    opening = _OPENING.match(line)
    return opening.end() if opening else 0
