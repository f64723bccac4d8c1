"""Kinds of text that redaction treats in their own way."""

from collections.abc import Iterable


class Redacted(str):
    """Text that is already redacted, and is stored as it is.

    A redactor that hashes or wraps what it finds would spoil such text by seeing it again.
    """


class RedactedJson(bytes):
    """A whole value that is already redacted, checked and encoded, so that a large one is not walked twice."""


class Joined(str):
    """Text that remembers the parts it was joined from, so that the redactor can see each alone."""

    separator: str
    parts: list[str]


def join_text(separator: str, parts: Iterable[str]) -> str:
    """Join texts in a form whose parts redaction still finds.

    Args:
        separator: What goes between the parts.
        parts: The texts to join.

    Returns:
        Text equal to `separator.join(parts)`.
    """
    parts = list(parts)
    if len(parts) < 2:
        return separator.join(parts)
    joined = Joined(separator.join(parts))
    joined.separator, joined.parts = separator, parts
    return joined
