"""The short lines that stand for a call or a question. Each part is redacted before it is joined or cut."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from cleveragents.application.redaction import Redactor
from cleveragents.domain.models.core.turn import ToolCall
from cleveragents.domain.texts import Redacted

WHAT_NEXT = "What next?"
_CALL_LENGTH = 200
_QUOTE_LENGTH = 60


def describe_call(call: ToolCall, redactor: Redactor) -> Redacted:
    """``name(key=value)``, on one short line."""
    if isinstance(call.arguments, Mapping):
        pairs = call.arguments.items()
        arguments = ", ".join(f"{redactor.text(str(name))}={_show(value, redactor)}" for name, value in pairs)
    else:
        arguments = "" if call.arguments is None else _show(call.arguments, redactor)
    return Redacted(f"{redactor.text(call.name)}({_shorten(arguments, _CALL_LENGTH)})")


def excerpt(text: str, redactor: Redactor) -> Redacted:
    """The start of a turn's text, for the rationale of its later calls."""
    return Redacted(text and _shorten(redactor.text(text), _CALL_LENGTH))


def handoff_to(actor: str, redactor: Redactor) -> Redacted:
    """The chosen option of a handoff."""
    return Redacted(f"Hand over to {redactor.text(actor)}")


def question_about(said: str, redactor: Redactor) -> Redacted:
    """The question of a turn that answers the user."""
    return Redacted(f'What to do about "{_shorten(redactor.text(said), _QUOTE_LENGTH)}"?')


def question_after(tools: Iterable[str], redactor: Redactor) -> str:
    """The question of a turn that follows calls to these tools."""
    names = ", ".join(map(redactor.text, dict.fromkeys(tools)))
    return Redacted(f"What next after {_shorten(names, _QUOTE_LENGTH)}?") if names else WHAT_NEXT


def _show(value: Any, redactor: Redactor) -> str:
    if isinstance(value, str):
        # Text is left unescaped: after a "\n" the next word could not be found by search.
        return f'"{redactor.text(value)}"'
    if not redactor.is_set:
        return json.dumps(value, ensure_ascii=False, default=str)
    return _as_json(redactor.data(value, "arguments"), redactor)


def _as_json(value: Any, redactor: Redactor) -> str:
    """Redacted data as JSON text. Its numbers become text here, so the redactor sees them too."""
    if isinstance(value, dict):
        pairs = (f"{_as_json(key, redactor)}: {_as_json(item, redactor)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(_as_json(item, redactor) for item in value)}]"
    text = json.dumps(value, ensure_ascii=False)
    return redactor.text(text) if type(value) in (int, float) else text


def _shorten(text: str, length: int) -> str:
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length and len(text) <= 4 * length else line[: length - 1] + "…"
