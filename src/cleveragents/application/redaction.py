"""Shows the redactor each text as it was written, before it is shortened, joined, escaped or encoded."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import Any

from cleveragents.codec.encoding import describe
from cleveragents.codec.json_data import decode, encode, redacted
from cleveragents.domain.json_walk import SCALARS, map_json
from cleveragents.domain.models.core.continued import Continued
from cleveragents.domain.models.core.turn import OWN_KEYS
from cleveragents.domain.settings import Settings
from cleveragents.domain.texts import Joined, Redacted, RedactedJson

# JSON, Python's repr of a value, or the message of an error that quotes one.
_BEGINS_AS_DATA = re.compile(r"""\s*+(?:[\[{]|b?["']|[\w.]*+\(|\w++(?:=|: )["'\d\[{])""")
# The closing quote is optional, since a model's arguments may be cut short.
_QUOTED = re.compile(
    r"""(?P<open>"|(?<!\w)'|(?<=\bb)')(?P<text>(?:[^"'\\]++|\\.|(?!\1)["'])*+)(?P<close>\1?)""", re.DOTALL
)
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})++|(?:\\x[0-9a-fA-F]{2})++|\\["'\\/bfnrt]""")
_BASE64 = re.compile(r"(?P<head>data:[^,]*;base64,)?(?P<data>[\w+/-]{12,}+={0,2}|[\w+/-]++={1,2})", re.ASCII)
_BINARY = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


class Redactor:
    """`Settings.redact`, extended to the text within a text. Without one it changes nothing.

    The service shows the redactor each text as one piece. Code that records a model's or a tool's output redacts it
    here first, and hands the service `Redacted` text, which is stored as it is.

    Every method raises `ValidationError` if the redactor fails, or if the value cannot be stored.
    """

    def __init__(self, settings: Settings) -> None:
        self._redact = redact = settings.redact
        self._settings = settings.model_copy(update={"redact": partial(_apply, redact=redact)}) if redact else settings

    @property
    def is_set(self) -> bool:
        """Whether there is a redactor."""
        return self._redact is not None

    def text(self, text: str) -> str:
        """The text as it may be stored."""
        return _apply(text, self.whole) if self.is_set else text

    def whole(self, text: str) -> str:
        """What the redactor makes of the text as one piece."""
        return redacted(text, self._redact) if self._redact else text

    def data(self, value: Any, name: str) -> Any:
        """The value as it would be read back from the store. An error calls it `name`."""
        return decode(encode(value, name, self._settings, self._settings.max_decision_bytes))

    def unredacted(self, value: Any) -> Any:
        """The value as it would be read back if there were no redactor."""
        settings = self._settings.model_copy(update={"redact": None})
        return decode(encode(value, "value", settings, settings.max_context_bytes))

    def changes(self, *values: Any) -> bool:
        """Whether redaction makes a difference to any of these parts of a decision or an outcome."""
        if not self.is_set:
            return False
        as_given = Redactor(self._settings.model_copy(update={"redact": None}))
        return any(self.data(value, "result") != as_given.data(value, "result") for value in values)

    def marked(self, value: Any, name: str) -> Any:
        """A field of a decision or an outcome, to hand to the service. An error calls it `name`."""
        return self._marked(value, name, self._settings.max_decision_bytes)

    def context(self, context: Any) -> Any:
        """A context, to hand to the service."""
        if isinstance(context, Continued):
            new_messages = self._marked(context.messages, "context", self._settings.max_context_bytes)
            return Continued(context.decision_id, new_messages)
        return self._encoded(context, "context")

    def native(self, native: Any) -> Any:
        """A native reply or result, to hand to the service."""
        return self._encoded(native, "native")

    def metadata(self, metadata: Mapping[str, Any]) -> Any:
        """Metadata, to hand to the service. The library's own keys keep their names."""
        return self._marked(metadata, "metadata", self._settings.max_decision_bytes, kept=OWN_KEYS)

    def error(self, error: str | BaseException | None) -> Any:
        """An outcome's error, to hand to the service."""
        return describe(error, self._settings) if isinstance(error, BaseException) else self.marked(error, "error")

    def _encoded(self, value: Any, name: str) -> Any:
        if value is None or not self.is_set:
            return value
        return RedactedJson(encode(value, name, self._settings, self._settings.max_context_bytes))

    def _marked(self, value: Any, name: str, limit: int, kept: Container[str] = ()) -> Any:
        if value is None or not self.is_set:
            return value
        data = decode(encode(value, name, self._settings, limit, kept=kept))
        return map_json(data, Redacted, unchanged=SCALARS - {str} | {float}, convert_key=Redacted)


def _apply(text: str, redact: Callable[[str], str]) -> str:
    if isinstance(text, Redacted):
        return text
    whole, by_parts = redact(text), apply_within(text, lambda part: _apply(part, redact))
    if by_parts in (text, whole):
        return whole
    # Where the parts and the whole each show a secret that the other does not, both must be hidden.
    return by_parts if whole == text else redact(by_parts)


def apply_within(text: str, redact: Callable[[str], str]) -> str:
    """Rewrite each text inside this one: its parts, the strings that it quotes as data, or what its base64 holds."""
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
