"""Make any text safe for a terminal, and fit it to a width."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len, chop_cells

from cleveragents.presentation.unsafe_characters import UNSAFE

_UNSAFE = re.compile(rf"[\t\n\r{UNSAFE}]")
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


@dataclass(frozen=True)
class Screen:
    """Where text goes. Colour is written directly: Rich's layout is too slow for a million lines."""

    width: int = 80
    colour: bool = False

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.colour and style and text else text


def escape(text: str) -> str:
    """Spell out every unsafe character, line breaks included, as Python would."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def cells(text: str) -> int:
    """The number of columns that escaped text takes."""
    return len(text) if text.isascii() else cell_len(text)


def pad(text: str, width: int) -> str:
    return text + " " * (width - cells(text))


def clip(text: str, width: int) -> str:
    """Escaped text on one line of at most `width` columns."""
    text = text.strip()
    # Only the start is read, so that a huge field costs no more than a short one.
    head = text[: 8 * width]
    line = head if head.isascii() and head.isprintable() else escape(" ".join(head.split()))
    if len(head) == len(text) and cells(line) <= width:
        return line
    return line[: _fitting(line, 0, width - 1)].rstrip() + "…"


def wrap(text: str, width: int) -> Iterator[str]:
    """All of the text, escaped, in lines of at most `width` columns. Its own line breaks are kept."""
    for paragraph in text.replace("\r\n", "\n").split("\n"):
        line, start = escape(paragraph.expandtabs(4)), 0
        while (end := max(_fitting(line, start, width), start + 1)) < len(line):
            space = line.rfind(" ", start + width // 4, end + 1)
            yield line[start : space if space > start else end]
            start = space + 1 if space > start else end
        if start < len(line) or not line:
            yield line[start:]


def clip_lines(text: str, width: int, most: int) -> list[str]:
    """Escaped text as one paragraph of at most `most` lines. Its own line breaks could pass for further rows."""
    # Only the start is read, so that a huge field costs no more than a short one.
    head = text[: 8 * width * most]
    rest = escape(" ".join(head.split())) + ("…" if len(head) < len(text) else "")
    lines: list[str] = []
    while len(lines) < most - 1 and cells(rest) > width:
        lines.append(next(wrap(rest[: 8 * width], width)))
        rest = rest[len(lines[-1]) :].lstrip()
    return [*lines, clip(rest, width)]


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _fitting(line: str, start: int, width: int) -> int:
    """Where the longest piece from `start` that fits in `width` columns ends."""
    # More characters than columns may fit, because combining marks take no column.
    piece = line[start : start + 4 * width]
    if piece.isascii():
        return start + min(len(piece), width)
    # Rich gives no line at all for a piece that takes no column.
    lines = chop_cells(piece, max(width, 1)) or [piece]
    return start + len(lines[0])
