"""Makes a turn or a result storable when the store has refused it, so that the rest of it is not lost."""

from collections.abc import Mapping
from typing import Any

from cleveragents.codec import json_data
from cleveragents.codec.storable import storable
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.json_walk import map_json
from cleveragents.domain.models.core.continued import Continued
from cleveragents.domain.models.core.turn import Reply, TurnMetadata
from cleveragents.domain.settings import Settings
from cleveragents.domain.texts import Joined, Redacted, join_text

_SHORTEST_LEFT_OUT = 256
_PARTS_OF_A_DECISION = 4  # Its text, reasoning, arguments and metadata share one limit.


class Mender:
    """Replaces half characters, and leaves out what is over a limit.

    Attributes:
        notes: What it has changed, in words. If there are none, the refusal had another cause.
    """

    def __init__(self, settings: Settings) -> None:
        self.notes: list[str] = []
        self._settings = settings.model_copy(update={"redact": None})

    def marked(self, metadata: Mapping[str, Any] | None) -> dict[str, Any]:
        """The metadata, with the notes."""
        return {**(metadata or {}), **TurnMetadata(altered=[*map(Redacted, dict.fromkeys(self.notes))]).to_metadata()}

    def context(self, context: Any, name: str = "context") -> Any:
        """None if nothing of it fits."""
        if isinstance(context, Continued):
            messages = self.context(context.messages)
            return None if messages is None else Continued(context.decision_id, messages)
        return self._fitted(context, name, self._settings.max_context_bytes, "max_context_bytes")

    def request(self, messages: Any, request: Mapping[str, Any]) -> tuple[Any, Mapping[str, Any]]:
        """The messages and the rest of the request, which share one limit."""
        if isinstance(messages, Continued):
            return self.context(messages), request
        sent = self.context({**request, "messages": messages}) or {"messages": None}
        return sent.pop("messages"), sent

    def field(self, value: Any, name: str) -> Any:
        """A part of a decision or an outcome. If nothing of it fits, a text says so."""
        limit = self._settings.max_decision_bytes // _PARTS_OF_A_DECISION
        fitted = self._fitted(value, name, limit, "max_decision_bytes")
        return "[left out: too large]" if fitted is None and value is not None else fitted

    def reply(self, reply: Reply) -> Reply:
        calls = [
            call.model_copy(
                update={
                    "name": self.field(call.name, "tool"),
                    "arguments": self.field(call.arguments, "arguments"),
                    "id": self.field(call.id, "call id"),
                }
            )
            for call in reply.calls
        ]
        text, reasoning = self.field(reply.text, "text"), self.field(reply.reasoning, "reasoning")
        native = self.context(reply.native, "native")
        return reply.model_copy(update={"text": text, "reasoning": reasoning, "calls": calls, "native": native})

    def _fitted(self, value: Any, name: str, limit: int, setting: str) -> Any:
        def whole(item: Any) -> Any:
            if not isinstance(item, str):
                return item if (plain := storable(item)) == item else map_json(plain, whole, unchanged=(), **keys)
            if (mended := _whole_characters(item)) != item:
                self.notes.append(f"{name}: half of a character was replaced by U+FFFD")
            return mended

        keys: dict[str, Any] = {"convert_key": whole}
        try:
            value = map_json(value, whole, unchanged=(json_data.Checked,), **keys)
        except RecursionError:
            return value  # It contains itself. That is the caller's mistake, and the refusal stands.
        if not self._is_over(value, limit):
            return value
        longest = limit // 2
        while longest >= _SHORTEST_LEFT_OUT:
            if not self._is_over(shorter := _without_texts_over(longest, value), limit):
                self.notes.append(f"{name}: texts of over {longest:,} characters were left out to fit {setting}")
                return shorter
            longest //= 4
        self.notes.append(f"{name}: left out, as it is over {setting}")
        return None

    def _is_over(self, value: Any, limit: int) -> bool:
        try:
            json_data.encode(value, "it", self._settings, limit)
        except ValidationError as error:
            return isinstance(error, json_data.TooLarge)
        return False


def _whole_characters(text: str) -> str:
    if isinstance(text, Joined):
        return join_text(text.separator, map(_whole_characters, text.parts))
    # Two halves that stand side by side become the character that they were.
    mended = text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text if mended == text else mended


def _without_texts_over(longest: int, value: Any) -> Any:
    """None of such a text is kept, since a redactor cannot be trusted with a secret that has been cut in two."""

    def shortened(item: Any) -> Any:
        return f"[left out: {len(item):,} characters]" if isinstance(item, str) and len(item) > longest else item

    return map_json(value, shortened, unchanged=())
