"""Limits and cache size."""

from collections.abc import Callable

from pydantic import BaseModel, ConfigDict, Field

MIB = 1024 * 1024
LARGEST_VALUE = 512 * MIB
# At four bytes a character, a longer id would overflow a PostgreSQL index entry.
_LONGEST_PLAN_ID = 600


class Settings(BaseModel):
    """What a service accepts and how much it caches. The database belongs to the `UnitOfWork`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    max_context_bytes: int = Field(
        default=128 * MIB, gt=0, le=LARGEST_VALUE, description="The largest context, in bytes of JSON."
    )
    max_decision_bytes: int = Field(
        default=16 * MIB,
        gt=0,
        le=LARGEST_VALUE // 2,
        description="The most bytes that a decision's own fields, or an outcome, may take.",
    )
    # The ceiling is 200 because Pydantic's JSON parser reads no deeper.
    max_nesting: int = Field(
        default=200, gt=0, le=200, description="How deeply lists and dicts may be nested in a value."
    )
    max_plan_id_length: int = Field(
        default=255, gt=0, le=_LONGEST_PLAN_ID, description="The most characters in a plan id."
    )
    max_expansion: int | None = Field(
        default=256, gt=0, description="How many times its own size an export may unpack to, or None for no limit."
    )
    cache_bytes: int = Field(
        default=64 * MIB, ge=0, description="About how much memory the cache of recently used plans may take."
    )
    redact: Callable[[str], str] | None = Field(
        default=None, description="Is given each text before it is stored, and returns the text to store."
    )

    @classmethod
    def widest(cls, *, max_expansion: int | None = None) -> "Settings":
        """Settings that accept whatever any service could have stored.

        Args:
            max_expansion: A limit to keep, for reading an export that others may have made.

        Returns:
            The settings.
        """
        return cls(
            max_context_bytes=LARGEST_VALUE,
            max_decision_bytes=LARGEST_VALUE // 2,
            max_plan_id_length=_LONGEST_PLAN_ID,
            max_expansion=max_expansion,
        )
