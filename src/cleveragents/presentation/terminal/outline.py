"""JSON data as an indented outline, and messages as a conversation."""

import re
from collections.abc import Iterator
from typing import Any

from cleveragents.presentation.terminal.text import Screen, cells, clip, wrap

# The lookbehind starts a match only at the start of a word, which keeps the search linear.
_ENCODED = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{2048,}={0,2}")
_ROLE_WIDTH = 30


def outline(value: Any, screen: Screen, indent: str = "", *, in_message: bool = False) -> Iterator[str]:
    """Recorded text is always indented past its heading, so it cannot pass for one."""
    if len(indent) > screen.width // 2 and not isinstance(value, str):  # no room to indent further
        value = compact_json(value)
    if (role := speaker(value, in_message=in_message)) is not None:
        yield indent + screen.paint(clip(role, _ROLE_WIDTH), "bold")
        yield from _message_body(value, screen, indent + "  ")
    elif value and isinstance(value, dict):
        for key, item in value.items():
            yield from _entry(clip(key, screen.width - len(indent) - 1) + ":", item, screen, indent, in_message)
    elif value and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _entry(f"[{index}]", item, screen, indent, in_message)
    else:
        yield from (indent + line for line in wrap(_leaf(value), screen.width - len(indent)))


def _entry(label: str, value: Any, screen: Screen, indent: str, in_message: bool) -> Iterator[str]:
    heading = indent + screen.paint(label, "cyan")
    if (role := speaker(value, in_message=in_message)) is not None and len(indent) < screen.width // 2:
        yield f"{heading} {screen.paint(clip(role, _ROLE_WIDTH), 'bold')}"
        yield from _message_body(value, screen, indent + "  ")
        return
    room = screen.width - len(indent) - cells(label) - 1
    if not (value and isinstance(value, dict | list)) and len(text := _leaf(value)) <= room:
        first, *more = wrap(text, room)
        if not more:
            yield f"{heading} {first}"
            return
    yield heading
    yield from outline(value, screen, indent + "  ", in_message=in_message)


def speaker(value: Any, *, in_message: bool = False) -> str | None:
    """Whose message this is, in any dialect, or None. A block inside a message may look like a Responses item."""
    from cleveragents.codec.dialects import read_message

    if not isinstance(value, dict):
        return None
    if isinstance(role := value.get("role"), str):
        return role
    said = None if in_message else read_message(value)
    return said.role if said and said.role != "other" else None


def _message_body(message: dict[str, Any], screen: Screen, indent: str) -> Iterator[str]:
    rest = {key: item for key, item in message.items() if key != "role" or not isinstance(item, str)}
    if isinstance(rest.get("content"), str | None) and (content := rest.pop("content", None)):
        bar = indent + screen.paint("│", "dim")
        yield from (f"{bar} {line}" if line else bar for line in wrap(_leaf(content), screen.width - len(indent) - 2))
    if rest:
        yield from outline(rest, screen, indent, in_message=True)


def _leaf(value: Any) -> str:
    if isinstance(value, str):
        return _ENCODED.sub(lambda found: f"{found[0][:24]}… ({len(found[0]):,} characters)", value) or '""'
    return compact_json(value)


def compact_json(value: Any) -> str:
    from pydantic_core import to_json

    return to_json(value).decode()
