"""Shows the redactor each text as it was written, before it is shortened, joined, escaped or encoded."""

from __future__ import annotations

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable
from copy import copy
from typing import TYPE_CHECKING, Any

from cleveragents.codec.json_data import decode, encode, redacted

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

# JSON, Python's repr of a value, or the message of an error that quotes one.
_BEGINS_AS_DATA = re.compile(r"""\s*+(?:[\[{]|b?["']|[\w.]*+\(|\w++(?:=|: )["'\d\[{])""")
# The closing quote is optional, since a model's arguments may be cut short.
_QUOTED = re.compile(
    r"""(?P<open>"|(?<!\w)'|(?<=\bb)')(?P<text>(?:[^"'\\]++|\\.|(?!\1)["'])*+)(?P<close>\1?)""", re.DOTALL
)
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})++|(?:\\x[0-9a-fA-F]{2})++|\\["'\\/bfnrt]""")
_BASE64 = re.compile(r"(?P<head>data:[^,]*;base64,)?(?P<data>[\w+/-]{12,}+={0,2}|[\w+/-]++={1,2})", re.ASCII)
_BINARY = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


class Label(str):
    """Text composed of parts that are already redacted. It is stored as it is."""


class Joined(str):
    """Text that remembers the parts it was joined from, so that the redactor can see each alone."""

    separator: str
    parts: list[str]


def join_text(separator: str, parts: Iterable[str]) -> str:
    """`separator.join(parts)`, in a form whose parts a `Redactor` still finds."""
    parts = list(parts)
    if len(parts) < 2:
        return separator.join(parts)
    joined = Joined(separator.join(parts))
    joined.separator, joined.parts = separator, parts
    return joined


class Redactor:
    """A service's `Settings.redact`, extended to the text within a text. Without one it changes nothing."""

    def __init__(self, service: DecisionService) -> None:
        self._service = service

    @property
    def is_set(self) -> bool:
        return self._service.settings.redact is not None

    def text(self, text: str) -> str:
        """The text as it may be stored. Raises `ValidationError` if the redactor fails."""
        return _apply(text, self.whole) if self.is_set else text

    def whole(self, text: str) -> str:
        """What the redactor makes of the text as one piece."""
        redact = self._service.settings.redact
        return redacted(text, redact) if redact else text

    def data(self, value: Any, name: str) -> Any:
        """The value as it would be stored. Raises `ValidationError`, which gives its `name`, if it cannot be."""
        settings = self.service().settings
        return decode(encode(value, name, settings, settings.max_decision_bytes))

    def service(self, *values: object) -> DecisionService:
        """The service for one write, which knows the labels and the joined texts among `values`.

        It shares the service's store and transactions, and only redacts in another way: a redactor that hashes
        or wraps would spoil a label by seeing it again.
        """
        settings = self._service.settings
        if (redact := settings.redact) is None:
            return self._service
        # Validation turns these into plain text, so they are recognised by their value.
        marked: dict[str, str] = {value: value for value in values if isinstance(value, Label | Joined)}

        def apply(text: str) -> str:
            return _apply(marked.get(text, text), redact)

        service = copy(self._service)
        service.settings = settings.model_copy(update={"redact": apply})
        return service


def _apply(text: str, redact: Callable[[str], str]) -> str:
    if isinstance(text, Label):
        return text
    whole, by_parts = redact(text), _apply_within(text, lambda part: _apply(part, redact))
    if by_parts in (text, whole):
        return whole
    # Where the parts and the whole each show a secret that the other does not, both must be hidden.
    return by_parts if whole == text else redact(by_parts)


def _apply_within(text: str, redact: Callable[[str], str]) -> str:
    if isinstance(text, Joined):
        return text.separator.join(map(redact, text.parts))
    if _BEGINS_AS_DATA.match(text):
        return _QUOTED.sub(lambda quoted: _apply_to_quoted(quoted, redact), text)
    if encoded := _BASE64.fullmatch(text):
        return (encoded["head"] or "") + _apply_to_base64(encoded["data"], redact)
    return text


def _apply_to_quoted(quoted: re.Match[str], redact: Callable[[str], str]) -> str:
    plain = _ESCAPE.sub(_unescape, quoted["text"])
    if (hidden := redact(plain)) == plain:
        return quoted[0]
    # An escape may stand for half a surrogate pair, which only an escape can store.
    escaped = json.dumps(hidden, ensure_ascii=quoted[0].isascii())[1:-1].encode(errors="backslashreplace").decode()
    if quoted["open"] == "'":
        escaped = escaped.replace("'", r"\'")
    return quoted["open"] + escaped + quoted["close"]


def _unescape(escape: re.Match[str]) -> str:
    if escape[0].startswith(r"\x"):
        data = bytes.fromhex(escape[0].replace(r"\x", ""))
        try:
            return data.decode()
        except UnicodeDecodeError:
            return data.decode("latin-1")  # In the repr of text, each of these escapes is one character.
    return "'" if escape[0] == r"\'" else str(json.loads(f'"{escape[0]}"'))


def _apply_to_base64(data: str, redact: Callable[[str], str]) -> str:
    alphabet = b"-_" if "-" in data or "_" in data else None
    try:
        plain = b64decode(data, alphabet, validate=True).decode()
    except ValueError:
        return data  # It is an ordinary word, or bytes that are no text, such as an image.
    if _BINARY.search(plain) or (hidden := redact(plain)) == plain:
        return data
    return b64encode(hidden.encode(), alphabet).decode()
