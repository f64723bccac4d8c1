"""Numbers that tell whether two values are equal. Being numbers, they are left alone by redaction."""

from hashlib import sha256

# What `erase_text` leaves in place of a fingerprint. It equals that of no value.
WIPED = 0


def salted(plan_id: str, data: bytes) -> int:
    """The plan's id is the salt, so that equal values in two plans cannot be linked."""
    return int.from_bytes(sha256(plan_id.encode() + data).digest()[:8]) >> 1
