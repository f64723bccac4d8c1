"""Finds secrets that are already known where they appear again, with no name beside them."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, takewhile
from typing import NamedTuple
from urllib.parse import quote, unquote

from cleveragents.presentation.web.masking.findings import Finding, unescaped

_SHORTEST = 4
_LONGEST_PIECE = 256
_CUT = re.compile(r"…|\.\.\.")
_WORDLIKE = re.compile(r"[A-Z]?[a-z]{1,10}|[A-Z]{1,11}|[a-z]+(?:[_ ][a-z]+)")
# A secret that is an everyday word is not masked elsewhere: that would spoil the page and give the word away.
_EVERYDAY = re.compile(
    r"[a-z]{1,5}|\d{1,5}|password|passwd|secret|postgres(?:ql)?|mariadb|mongodb|rabbitmq|docker|django|oracle|ubuntu"
    r"|default|example|testing|database|localhost|development|production|required|optional|string|masked|credential"
    r"|private|public|python|server|system|username|welcome|enabled|disabled|missing|invalid|unknown|expired"
    r"|assistant|content|function|arguments|messages?|response|result|output|source|request",
    re.IGNORECASE,
)


def is_wordlike(secret: str) -> bool:
    """Whether the secret could be an ordinary word of the page."""
    return bool(_WORDLIKE.fullmatch(secret))


class _Match(NamedTuple):
    """How many characters of a text agree with a piece of a known secret."""

    length: int
    piece: str


class Echoes:
    """An index of known secrets. The time of a search does not grow with their number."""

    def __init__(self, known: Iterable[Finding]) -> None:
        self._sources = {piece: each for each in known for piece in _pieces(each)}
        self._pieces = sorted(self._sources)
        starts = sorted({piece[:_SHORTEST] for piece in self._pieces})
        self._start = re.compile(_tree_pattern(starts) if starts else "(?!)")

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def find(self, text: str) -> Iterator[Finding]:
        """Each known secret in the text, whole or cut short."""
        place = 0
        while candidate := self._start.search(text, place):
            start = candidate.start()
            window = text[start : start + _LONGEST_PIECE + 3]
            length, piece = max(self._whole(window), self._cut_short(window))
            if length and not _inside_word(text, start, start + length, piece):
                yield replace(self._sources[piece], start=start, end=start + length)
                place = start + length
            else:
                place = start + 1

    def _whole(self, window: str) -> _Match:
        """The longest piece that the window starts with."""
        while index := bisect_right(self._pieces, window):
            piece = self._pieces[index - 1]
            if window.startswith(piece):
                return _Match(len(piece), piece)
            window = window[: sum(takewhile(bool, map(str.__eq__, window, piece)))]
        return _Match(0, "")

    def _cut_short(self, window: str) -> _Match:
        if cut := _CUT.search(window, _SHORTEST):
            start = window[: cut.start()]
            index = bisect_left(self._pieces, start)
            if index < len(self._pieces) and self._pieces[index].startswith(start):
                return _Match(len(start), self._pieces[index])
        return _Match(0, "")


def _pieces(known: Finding) -> Iterator[str]:
    """The secret's spellings, line by line and in parts of bounded length."""
    secret = known.secret
    if known.cut_short and len(secret) < 2 * _SHORTEST:
        return
    for spelling in {secret, unescaped(secret), unquote(secret), quote(secret, safe="", errors="replace")}:
        for line in map(str.strip, spelling.splitlines()):
            if len(line) >= _SHORTEST and not _EVERYDAY.fullmatch(line):
                parts = -(-len(line) // _LONGEST_PIECE)
                yield from (line[len(line) * at // parts : len(line) * (at + 1) // parts] for at in range(parts))


def _inside_word(text: str, start: int, end: int, piece: str) -> bool:
    """A short secret can be a part of a longer word or number by chance."""
    if not (is_wordlike(piece) or piece.isdigit() or end - start < 6):
        return False
    return text[max(0, start - 1) : start].isalnum() or text[end : end + 1].isalnum()


def _tree_pattern(words: list[str]) -> str:
    """A pattern for sorted words of one length that looks at each character once."""
    if not words[0]:
        return ""
    groups = groupby(words, key=lambda word: word[0])
    branches = (re.escape(first) + _tree_pattern([word[1:] for word in group]) for first, group in groups)
    return f"(?:{'|'.join(branches)})"
