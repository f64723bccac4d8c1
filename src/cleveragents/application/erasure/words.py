"""Tells what word a match is part of, reading the escapes around it as the characters that they stand for."""

import html
import re
import unicodedata
from itertools import takewhile
from typing import NamedTuple, Self
from urllib.parse import unquote

_REACH = 96
_LONGEST_SIDE = 32
_JOINERS = "_-.@"
_BYTES = re.compile(r"(?:\\+x[0-9a-fA-F]{2})+")
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[bfnrt])")
_PERCENT_AGAIN = re.compile(r"%(?:25)+(?=[0-9a-fA-F]{2})")
_REFERENCE = re.compile(r"&(?:amp;)*(#?\w+;)")


class Surroundings(NamedTuple):
    before: str
    after: str

    @classmethod
    def of(cls, match: re.Match[str]) -> Self:
        text, (start, end) = match.string, match.span()
        before = text[max(0, start - _REACH) : start]
        # These backslashes belong to an escape with which the match begins.
        before = before.rstrip("\\") if match[0].startswith("\\") else before
        return cls(_unescaped(before), _unescaped(text[end : end + _REACH]))

    def continue_word(self, sought: str) -> bool:
        """Whether a letter or digit at either end of the text has another beside it."""
        return self.continue_before(sought) or (_is_letter(sought[-1]) and _is_letter(self.after[:1]))

    def continue_before(self, sought: str) -> bool:
        return _is_letter(self.before[-1:]) and _is_letter(sought[0])

    def word(self, sought: str) -> str:
        """It reaches over the signs that join an id or an address, since those tell whose it is."""
        return _run(self.before[::-1])[::-1] + sought + _run(self.after)


def _run(text: str) -> str:
    return "".join(takewhile(lambda each: _is_letter(each) or each in _JOINERS, text[:_LONGEST_SIDE])).rstrip(_JOINERS)


def _is_letter(character: str) -> bool:
    return bool(character) and unicodedata.category(character)[0] in "LMN"


def _unescaped(text: str) -> str:
    text = _BYTES.sub(lambda run: _decoded(bytes.fromhex(re.sub(r"\\+x", "", run[0]))), text)
    text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text)
    return _REFERENCE.sub(lambda named: html.unescape(f"&{named[1]}"), unquote(_PERCENT_AGAIN.sub("%", text)))


def _decoded(data: bytes) -> str:
    """A `repr` escapes the UTF-8 of bytes, and the Latin-1 characters of a string."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")
