"""Finds a text in all its spellings, and replaces it without spoiling the JSON that it is in."""

import json
import re
import unicodedata
from base64 import urlsafe_b64decode
from collections.abc import Iterator
from html.entities import html5
from itertools import count
from typing import Any

from cleveragents.application.erasure.words import Surroundings
from cleveragents.application.redaction import apply_within
from cleveragents.codec import json_data
from cleveragents.codec.native_phrases import COMMON_PHRASES
from cleveragents.domain.errors import ValidationError

ELLIPSIS = "…"
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_NUMBER = r"-?[0-9][0-9.eE+-]*+"
_TOKEN = re.compile(rf"(?:(?P<key>{_STRING})(?P<colon>\s*+:\s*+))?(?P<value>{_STRING}|{_NUMBER}|(?(key)|(?!)))", re.S)
_BEGINS_AS_JSON = re.compile(r'\s*+[\[{"]')
# Each level of nesting doubles them. The bound keeps the time for a long run of backslashes linear.
_BACKSLASHES = r"\\{1,256}+"
_SHORT_ESCAPES = {"\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t", '"': '"', "'": "'", "/": "/"}
# HTML may be escaped again, and some writers of JSON escape the ampersand.
_AMPERSAND = rf"(?:&|{_BACKSLASHES}u0026)(?:amp;){{0,8}}"
# Fewer digits than this are in many a number by chance.
_DIGITS_FOUND_INSIDE_A_NUMBER = 6
_MOST_ROUNDS = 8
_LONGEST_LINE = 256
_CUT_ESCAPE = re.compile(
    r"(?:\\++u[dD][89abAB]\w\w|\\++x\w\w|%\w\w){0,3}(?:\\++(?:[uUx][0-9a-fA-F]{0,7})?|%\w?|&(?:amp;)*#?\w*)?", re.ASCII
)
_BASE64_RUN = re.compile(rf"(?P<data>[\w+/-]{{12,}}+={{0,2}})(?P<cut>{ELLIPSIS}?)", re.ASCII)
_TELLING_IN_BASE64 = 3

# The keys and fixed values of requests and replies, which are nobody's own words.
_PROTOCOL_WORDS = frozenset(
    [word.decode() for word in re.findall(rb'"[\w.-]+"', COMMON_PHRASES)]
    + [
        f'"{word}"'
        for word in (
            "messages", "tools", "settings", "system", "user", "developer", "human", "tool", "args", "kwargs",
            "instructions", "parameters", "properties", "required", "description", "tool_call_id", "tool_use_id",
            "tool_result", "function_call_output", "input_schema", "input_text", "request", "user-prompt",
            "system-prompt", "tool-return", "retry-prompt", "object", "string", "interrupted",
        )
    ]
)  # fmt: skip
_NAMES_A_KIND = frozenset({'"role"', '"type"', '"kind"', '"part_kind"', '"object"', '"status"', '"finish_reason"'})
_NAMES_A_MEASURE = re.compile(r'"(?:\w+_tokens|index|created|created_at)"')


class TextEraser:
    """One text and its replacement.

    Attributes:
        words: Each word in which the text has been replaced since this was last cleared.

    Raises:
        ValidationError: The replacement contains the text.
    """

    def __init__(self, text: str, replacement: str, *, whole_word: bool = False) -> None:
        self._is_whole_word = whole_word
        self.words: set[str] = set()
        self.sought, self.replacement = text, replacement
        forms = dict.fromkeys([text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)])
        self._forms = list(forms)
        self._spellings = re.compile("|".join("".join(map(_spellings_of, form)) for form in forms))
        # On one line, a pattern for each character, or for each run of white space.
        units = [_run_of(each) if each.isspace() else _spellings_of(each) for each in re.findall(r"\s+|\S", text)]
        self._units, self._on_one_line = list(map(re.compile, units)), re.compile("".join(units))
        self.keys_changed = 0  # So far. Whoever sees it rise must pass the JSON through `with_distinct_keys`.
        if any(self._matches(self._spellings, replacement)):
            raise ValidationError("replacement contains the text to erase; choose another replacement")

    def text(self, text: str) -> str:
        if _BEGINS_AS_JSON.match(text) and _is_json(text):
            erased = self.json(text)
            # Only a text with a quotation mark in it can reach from one of JSON's strings into the next.
            return self._replaced(erased) if '"' in self.sought else erased
        return self._replaced(apply_within(text, self.text))

    def line(self, text: str, shortest_start: int | None) -> str:
        """For text that the library may have put on one line and cut. A shorter start of the text is left there."""
        text = self.text(text)
        if shortest_start is None:
            return text
        text = _BASE64_RUN.sub(self._without_encoded, text)
        if re.search(r"\s\s|[^\S ]", self.sought):
            text = self.replacement.join(self._split(self._on_one_line, text))
        *cut, rest = text.split(ELLIPSIS)
        return ELLIPSIS.join([*(self._without_start(each, shortest_start) for each in cut), rest])

    def parts_around(self, text: str) -> list[str]:
        """What is left of `text` between the places that hold it. Two empty parts if it is in there encoded."""
        parts = self._split(self._spellings, text)
        return parts if all(self.text(part) == part for part in parts) else ["", ""]

    def value(self, value: Any) -> Any:
        """For data that was read from the store."""
        data = json_data.dumps(value).decode()
        erased = self.json(data)
        return value if erased == data else json_data.decode(erased)

    def json(self, data: str, *, is_protocol: bool = False) -> str:
        """`is_protocol` says that it is a request or a reply, whose own keys and kinds must stay."""
        before = self.keys_changed
        erased = self.tokens(data, is_protocol=is_protocol)
        return erased if self.keys_changed == before else with_distinct_keys(erased)

    def tokens(self, data: str, *, is_protocol: bool) -> str:
        """For any stretch of JSON that begins and ends outside a string. Keys may become equal."""

        def erase(token: re.Match[str]) -> str:
            key, colon, value = token.groups("")
            if not (is_protocol and _is_protocols_own(key, value)):
                value = self._scalar(value)
            if key and not (is_protocol and key in _PROTOCOL_WORDS) and (erased := self._scalar(key)) != key:
                key = erased
                self.keys_changed += 1
            return key + colon + value

        return _TOKEN.sub(erase, data)

    def _scalar(self, token: str) -> str:
        if not token.startswith('"'):
            is_inside = len(self.sought) >= _DIGITS_FOUND_INSIDE_A_NUMBER and self.sought in token
            if not (is_inside or self.sought in (token, token.removeprefix("-").removesuffix(".0"))):
                return token
            return token if (erased := self._replaced(token)) == token else json.dumps(erased)
        plain = json.loads(token) if "\\" in token else token[1:-1]
        if (erased := self.text(plain)) == plain:
            return token
        # Half a surrogate pair can be stored only as an escape.
        return json.dumps(erased, ensure_ascii=False).encode(errors="backslashreplace").decode()

    def _replaced(self, text: str) -> str:
        if not ("\\" in text or "%" in text or "+" in text or "&" in text or any(form in text for form in self._forms)):
            return text
        # The replacement and its neighbours may spell the text anew.
        for _ in range(_MOST_ROUNDS):
            if len(parts := self._split(self._spellings, text)) == 1:
                return text
            text = self.replacement.join(parts)
        raise ValidationError("replacement and what stands beside it spell the text again; choose another replacement")

    def _split(self, pattern: re.Pattern[str], text: str) -> list[str]:
        parts, start = [], 0
        for match in self._matches(pattern, text):
            parts.append(text[start : match.start()])
            start = match.end()
        return [*parts, text[start:]]

    def _matches(self, pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
        at = 0
        while match := pattern.search(text, at):
            around = Surroundings.of(match)
            if self._is_whole_word and around.continue_word(self.sought):
                at = match.start() + 1
                continue
            self.words.add(around.word(self.sought))
            at = match.end()
            yield match

    def _without_start(self, cut: str, shortest: int) -> str:
        if cut.endswith(self.replacement or ELLIPSIS):
            return cut
        for start in range(max(0, len(cut) - _LONGEST_LINE), len(cut)):
            at = start
            for matched, unit in enumerate(self._units, 1):
                if not (found := unit.match(cut, at)):
                    break
                if matched == 1 and self._is_whole_word and Surroundings.of(found).continue_before(self.sought):
                    break
                at = found.end()
                if matched >= shortest and _CUT_ESCAPE.fullmatch(cut, at):
                    return cut[:start] + self.replacement
        return cut

    def _without_encoded(self, run: re.Match[str]) -> str:
        """Base64 inside a line may be cut anywhere, so all of it goes if it holds the text, or ends in its start."""
        plain = urlsafe_b64decode(run["data"][: len(run["data"]) // 4 * 4]).decode(errors="ignore")
        erased = self._without_start(self.text(plain), _TELLING_IN_BASE64) if run["cut"] else self.text(plain)
        return run[0] if erased == plain else self.replacement + run["cut"]


def with_distinct_keys(data: str) -> str:
    """The same JSON, with a suffix such as `#2` on each key that an earlier one of its object equals."""
    has_changed = False

    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal has_changed
        members = dict(pairs)
        if len(members) == len(pairs):
            return members
        has_changed, taken, members = True, members, {}
        for key, value in pairs:
            free = (name for number in count(2) if (name := f"{key}#{number}") not in taken and name not in members)
            members[next(free) if key in members else key] = value
        return members

    value = json.loads(data, object_pairs_hook=distinct)
    if not has_changed:
        return data
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace").decode()


def _is_json(text: str) -> bool:
    try:
        json_data.decode(text)
    except ValueError:
        return False
    return True


def _is_protocols_own(key: str, value: str) -> bool:
    if value.startswith('"'):
        return key in _NAMES_A_KIND and value in _PROTOCOL_WORDS
    return bool(value and _NAMES_A_MEASURE.fullmatch(key))


def _run_of(white_space: str) -> str:
    return f"(?:{'|'.join(map(_spellings_of, dict.fromkeys(white_space + ' ')))})++"


def _spellings_of(character: str) -> str:
    """A pattern for the character as it is, and as JSON, Python, URLs and HTML escape it, at any depth."""
    utf8, utf16, number = character.encode(), character.encode("utf-16-be"), ord(character)
    spellings = [
        "".join(f"{_BACKSLASHES}u(?i:{utf16[at : at + 2].hex()})" for at in range(0, len(utf16), 2)),
        "".join(f"{_BACKSLASHES}x(?i:{byte:02x})" for byte in utf8),
        "".join(f"%(?:25)*(?i:{byte:02x})" for byte in utf8),
        f"{_AMPERSAND}(?:{'|'.join(_references_to(character))})",
    ]
    if 0x80 <= number <= 0xFF:
        spellings.append(f"{_BACKSLASHES}x(?i:{number:02x})")
    if number > 0xFFFF:
        spellings.append(f"{_BACKSLASHES}U(?i:{number:08x})")
    if character in _SHORT_ESCAPES:
        spellings.append(_BACKSLASHES + _SHORT_ESCAPES[character])
    if character == " ":
        spellings.append(r"\+")
    spellings.append(r"\\{1,16}" if character == "\\" else re.escape(character))
    return f"(?:{'|'.join(spellings)})"


def _references_to(character: str) -> list[str]:
    """What may follow the ampersand. A number needs no semicolon."""
    number = ord(character)
    names = [name for name, named in html5.items() if named == character and name.endswith(";")]
    numbers = [f"#0*{number}(?:;|(?![0-9]))", f"(?i:#x0*{number:x}(?:;|(?![0-9a-f])))"]
    return [*numbers, *names, *(["nbsp;", "#160;"] if character == " " else [])]
