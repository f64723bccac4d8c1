"""Decision ids: ULIDs in their upper-case text form."""

import os
import re
import time

from ulid import ULID, base32

from cleveragents.domain.errors import ValidationError

is_id = re.compile(f"[0-7][{base32.ENCODE}]{{25}}").fullmatch


def new_id() -> str:
    # Fresh randomness each time: `ULID()` counts on from the last id, so a forked child would repeat its parent's.
    return base32.encode((time.time_ns() // 1_000_000).to_bytes(6) + os.urandom(10))


def id_text(value: object, field: str = "decision_id") -> str:
    """The text to look an id up by. Text that is no ULID is simply never found."""
    if isinstance(value, str):
        if not value.isascii():
            return ascii(value)  # It may hold half a surrogate pair, which nothing can encode.
        return value.upper() if len(value) == 26 else value
    if isinstance(value, ULID):
        return str(value)
    raise ValidationError(f"{field} must be a decision's id as text, not {type(value).__name__}")
