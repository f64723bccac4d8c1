"""How much work an export may ask for, given its size. A few bytes of it can describe a vast context."""

from cleveragents.domain.errors import ValidationError
from cleveragents.domain.settings import MIB

# Any export may unpack to this much, however small it is.
_ALWAYS_ALLOWED = 128 * MIB
# Checking a context costs little for each byte that it keeps from an earlier one, and long runs keep nearly all.
_KEPT_BYTES_PER_BYTE = 32
# The effort of applying edits, as `delta.effort` estimates it, that counts as one byte.
_EFFORT_PER_BYTE = 8


class Allowance:
    """Counts what an export unpacks to, and refuses it once that is out of proportion to what was read."""

    def __init__(self, max_expansion: int | None) -> None:
        self._max_expansion = max_expansion
        self._read = 0
        self._spent = 0

    def earn(self, size: int) -> None:
        """Take note that `size` more bytes of the export were read."""
        self._read += size

    def spend(self, *, new: int = 0, kept: int = 0, effort: int = 0) -> None:
        """Count some work.

        Args:
            new: Bytes of text to decompress.
            kept: Bytes of a context to copy and hash.
            effort: The cost of applying edits.

        Raises:
            ValidationError: The export asks for more than its size allows.
        """
        self._spent += new + kept // _KEPT_BYTES_PER_BYTE + effort // _EFFORT_PER_BYTE
        if self._max_expansion is not None and self._spent > _ALWAYS_ALLOWED + self._max_expansion * self._read:
            raise ValidationError(
                f"the export unpacks to more than {self._max_expansion:,} times its size; if you trust it, "
                "raise max_expansion in Settings, or give the command a higher --max-expansion"
            )

    def start_again(self) -> None:
        """Forget what was spent, in order to count the same work a second time, as it is really done."""
        self._spent = 0
