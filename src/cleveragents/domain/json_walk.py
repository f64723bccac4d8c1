"""Copy nested lists and dicts, converting what they hold."""

from collections.abc import Callable, Container
from typing import Any

SCALARS: frozenset[type] = frozenset({str, int, bool, type(None)})


def map_json(
    value: Any,
    convert: Callable[[Any], Any] | None = None,
    *,
    unchanged: Container[type] = SCALARS,
    convert_key: Callable[[Any], Any] | None = None,
) -> Any:
    """A copy of `value` with new dicts and lists all through. A tuple becomes a list.

    A container that appears many times is copied once, so the time follows the memory that `value` takes.

    Args:
        value: The data.
        convert: Gives the replacement for each item that is no dict, list or tuple. Without it, items are shared.
        unchanged: The exact types of items that are not passed to `convert`.
        convert_key: Gives the replacement for each key.

    Raises:
        RecursionError: The value is nested too deeply, or contains itself.
    """
    # The original is kept beside its copy so that no other object can take its id.
    copies: dict[int, tuple[Any, Any]] = {}

    def walk(node: Any) -> Any:
        if id(node) in copies:
            _, copy = copies[id(node)]
            return copy
        if isinstance(node, dict):
            copy = {}
            for key, item in node.items():
                copy[convert_key(key) if convert_key else key] = item if type(item) in unchanged else walk(item)
        elif isinstance(node, list | tuple):
            copy = [item if type(item) in unchanged else walk(item) for item in node]
        else:
            return convert(node) if convert and type(node) not in unchanged else node
        copies[id(node)] = node, copy
        return copy

    try:
        return walk(value)
    finally:
        # `walk` refers to itself, so the copies would otherwise stay until the next garbage collection.
        copies.clear()
