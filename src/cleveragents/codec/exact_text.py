"""Finds a text, as a person types it, in the JSON that holds it escaped.

A pattern finds the places that may hold it in the raw bytes. Only the string or number at such a place is decoded.
"""

import json
import re
from collections.abc import Container
from typing import NamedTuple

import orjson

from cleveragents.codec.contexts.compression import Buffer

# A tool's result is JSON in a string, and may itself quote JSON. Each level doubles the backslashes.
_DEEPEST = 3
_BACKSLASHES = 2 ** (_DEEPEST + 1) - 1
_MOST_BYTES_PER_CHARACTER = 2 * (2**_DEEPEST + len("u0000"))
_LONGEST_PROBE = 48
# An edit just after a string can turn a key into a value.
_BEYOND_A_KEY = 32

# Beside what JSON must escape, some writers escape all that is not ASCII, and what is special in HTML.
_NEVER_ESCAPED = re.compile(r"[ !#$%()*,\-.0-9:;?@A-Z\[\]^_a-z{|}~]+")
_ESCAPED_ONLY_BY_NUMBER = re.compile(r'[^"\\/\x00-\x1f]+')
_SHORT_ESCAPES = {'"': '"', "/": "/", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}
_STRING_OR_NUMBER = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|-?[0-9][0-9.eE+-]*')
_QUOTED = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)"?', re.DOTALL)
_ESCAPE = re.compile(r'\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]')
_ESCAPE_AT_ANY_DEPTH = re.compile(r'\\+(?:u[0-9a-fA-F]{4}|["/bfnrt])?')
_OPENS_AS_JSON = re.compile(r'[\s\[{]*"|\s*\[[\s\[\]0-9.,-]*[{"]')
_AFTER_A_STRING = b",:]} \t\r\n"


class Clues(NamedTuple):
    r"""What a database can test. JSON that holds the text has `always`, and also has `usually` or else `\u`."""

    always: str
    usually: str

    def are_in(self, stored: str) -> bool:
        return self.always in stored and (self.usually in stored or "\\u" in stored)


class ExactText:
    """A text to look for in keys, strings and numbers. It must not be empty."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.reach = _MOST_BYTES_PER_CHARACTER * len(text) + _BEYOND_A_KEY
        """A match that an edit has made lies within so many bytes of it."""
        # Without backslashes of its own the pattern has no two ways to match, so it never backtracks far.
        probe = max(text.split("\\"), key=len)[:_LONGEST_PROBE]
        self.clues = Clues(_longest(_NEVER_ESCAPED, text), _longest(_ESCAPED_ONLY_BY_NUMBER, text))
        self._anchor = _longest(_NEVER_ESCAPED, probe).encode()
        self._usual = _longest(_ESCAPED_ONLY_BY_NUMBER, probe).encode()
        self._pattern = re.compile(b"".join(map(_spellings, probe)) or rb"\\")
        self._is_only_syntax = not _ESCAPE.sub("", text).strip('{}[]:,"\\ ')

    def may_be_in(self, data: Buffer) -> bool:
        """False if this stretch of JSON, which may be cut anywhere, cannot hold all of the text."""
        return (
            self._anchor in data and (self._usual in data or b"\\u" in data) and self._pattern.search(data) is not None
        )

    def is_in_json(self, data: Buffer, start: int = 0, end: int | None = None, own_keys: Container[bytes] = ()) -> bool:
        """Whether a whole JSON text holds it, looking only at what reaches into `start:end`.

        The keys in `own_keys` are no content. Raises ValueError if the JSON is damaged.
        """
        if data.find(self._anchor, start, end) < 0:
            return False
        done = 0
        while place := self._pattern.search(data, max(start, done), len(data) if end is None else end):
            tokens = _STRING_OR_NUMBER.finditer(data, _outside_strings(data, done, place.start()))
            token = next((token for token in tokens if token.end() > place.start()), None)
            if token is None:
                break
            written, done = bytes(token[0]), token.end()
            if written[1:-1] in own_keys and data[done : done + 1] == b":":
                continue
            if self.is_in_text(orjson.loads(written) if written.startswith(b'"') else written.decode()):
                return True
        return False

    def is_in_text(self, text: str, depth: int = _DEEPEST) -> bool:
        """Whether a decoded string holds it, either as it stands or in the JSON strings that it quotes."""
        if self.text in text and (not _OPENS_AS_JSON.match(text) or self._is_whole_in(text)):
            return True
        if not depth or ("\\" not in text and not self._is_only_syntax):
            return False
        return any(
            self.is_in_text(_unescaped(quoted), depth - 1)
            for quoted in _QUOTED.findall(text)
            if self.clues.always in quoted
        )

    def _is_whole_in(self, written: str) -> bool:
        """In a text that is JSON, a piece may be pasted as it is written. Half an escape or bare syntax is no match."""
        if self._is_only_syntax:
            return False
        escapes = _ESCAPE_AT_ANY_DEPTH.finditer(written)
        inside = {at for escape in escapes for at in range(escape.start() + 1, escape.end())}
        at = -1
        while (at := written.find(self.text, at + 1)) >= 0:
            if at not in inside and at + len(self.text) not in inside:
                return True
        return False


def _longest(run: re.Pattern[str], text: str) -> str:
    return max(run.findall(text), key=len, default="")[:_LONGEST_PROBE]


def _spellings(character: str) -> bytes:
    plain = re.escape(character.encode())
    if _NEVER_ESCAPED.match(character):
        return plain
    # The first backslash stands alone, so that the search can skip to the next byte that may begin a match.
    slashes = rb"\\\\{0,%d}" % (_BACKSLASHES - 1)
    units = character.encode("utf-16-be").hex(" ", 2).encode().split()
    ways = [plain, b"".join(b"%bu(?i:%b)" % (slashes, unit) for unit in units)]
    if character in _SHORT_ESCAPES:
        ways.append(slashes + _SHORT_ESCAPES[character].encode())
    return b"(?:%b)" % b"|".join(ways)


def _outside_strings(data: Buffer, known: int, at: int) -> int:
    """A place near `at`, and not after it, that is in no string. `known` is one."""
    # A quote after a comma is not escaped, and it opens a string unless what follows could follow one.
    while (at := data.rfind(b',"', known, at)) >= 0:
        if data[at + 2 : at + 3] not in _AFTER_A_STRING:
            return at
    return known


def _unescaped(quoted: str) -> str:
    if "\\" not in quoted:
        return quoted
    try:
        return str(json.loads(f'"{quoted}"', strict=False))
    except ValueError:
        # It was cut short in an escape, or is source code with escapes of its own.
        return _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), quoted)
