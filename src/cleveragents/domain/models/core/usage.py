"""The tokens of a model call, and the names that providers give them."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from pydantic import Field

from cleveragents.domain.models.core.base import FrozenModel

# Far more than any call uses, and small enough for a database to add up.
_MOST_TOKENS = 2**40

# Where each count may be, as a path of keys. The library's own name is first, then those of OpenAI's two APIs,
# LangChain, Anthropic and ATIF.
_INPUT = ("input_tokens", "prompt_tokens")
_OUTPUT = ("output_tokens", "completion_tokens")
_CACHED = (
    "cached_tokens",
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "input_token_details.cache_read",
    "input_token_details.flex_cache_read",
    "input_token_details.priority_cache_read",
    "cache_read_input_tokens",
)
_REASONING = (
    "reasoning_tokens",
    "completion_tokens_details.reasoning_tokens",
    "output_tokens_details.reasoning_tokens",
    "output_token_details.reasoning",
    "output_token_details.flex_reasoning",
    "output_token_details.priority_reasoning",
    "output_tokens_details.thinking_tokens",
    "extra.reasoning_tokens",
)
_CACHE_WRITES = (
    "cache_write_tokens",
    "cache_creation_input_tokens",
    "input_token_details.cache_creation",
    "prompt_tokens_details.cache_write_tokens",
    "input_tokens_details.cache_write_tokens",
    "extra.cache_creation_input_tokens",
    "extra.cache_write_tokens",
)
_SHORT_CACHE_WRITES = ("cache_creation.ephemeral_5m_input_tokens", "input_token_details.ephemeral_5m_input_tokens")
_LONG_CACHE_WRITES = (
    "cache_write_1h_tokens",
    "extra.cache_write_1h_tokens",
    "cache_creation.ephemeral_1h_input_tokens",
    "input_token_details.ephemeral_1h_input_tokens",
)


class Usage(FrozenModel):
    """The tokens of one model call. A count that the provider did not report is 0."""

    input_tokens: int = Field(default=0, ge=0, description="The tokens sent to the model, cached ones included.")
    output_tokens: int = Field(default=0, ge=0, description="The tokens that the model wrote, reasoning included.")
    cached_tokens: int = Field(
        default=0, ge=0, description="The input tokens that were read from the provider's cache."
    )
    reasoning_tokens: int = Field(default=0, ge=0, description="The output tokens that were spent on reasoning.")

    @classmethod
    def from_counts(cls, counts: object) -> Self | None:
        """Read token counts under the library's names or a provider's.

        Args:
            counts: What is stored as a turn's usage, which may be anything.

        Returns:
            The usage, or None if there is no count among the values.
        """
        if not isinstance(counts, Mapping):
            return None
        sent, written, cached, reasoning = (_count(counts, *paths) for paths in (_INPUT, _OUTPUT, _CACHED, _REASONING))
        if sent is None and written is None and cached is None and reasoning is None:
            return None
        if sent is not None and counts.keys().isdisjoint(("prompt_tokens", "cached_tokens")):
            # Anthropic leaves what was read from its cache, or written to it, out of its input tokens.
            sent += sum(_count(counts, key) or 0 for key in ("cache_read_input_tokens", "cache_creation_input_tokens"))
        return cls(
            input_tokens=sent or 0,
            output_tokens=written or 0,
            cached_tokens=cached or 0,
            reasoning_tokens=reasoning or 0,
        )


class CacheWrites(NamedTuple):
    """The input tokens that were written to the provider's cache, which cost more than others."""

    tokens: int = 0
    hour_tokens: int = 0  # Those among them that are kept for an hour, which cost more again.

    def to_counts(self) -> dict[str, int]:
        """As keys of a turn's stored usage."""
        counts = {"cache_write_tokens": self.tokens, "cache_write_1h_tokens": self.hour_tokens}
        return {name: count for name, count in counts.items() if count}


def cache_writes(counts: Mapping[str, Any]) -> CacheWrites:
    """Read them under the library's names or a provider's."""
    short, long = _count(counts, *_SHORT_CACHE_WRITES) or 0, _count(counts, *_LONG_CACHE_WRITES) or 0
    # LangChain gives either the sum or its parts.
    return CacheWrites(max(_count(counts, *_CACHE_WRITES) or 0, short + long), long)


def usage_to_record(counts: object) -> Usage | dict[str, int] | None:
    """A provider's counts under the library's names. `Usage` has no field for cache writes, so those make a dict."""
    usage = Usage.from_counts(counts)
    writes = cache_writes(counts).to_counts() if isinstance(counts, Mapping) else {}
    return dict(usage) | writes if usage and writes else usage


def _count(counts: Mapping[str, Any], *paths: str) -> int | None:
    """The first value at one of these paths that is a number of tokens."""
    for path in paths:
        outer, _, inner = path.partition(".")
        value = counts.get(outer)
        if inner and value is not None:
            value = value.get(inner) if isinstance(value, Mapping) else None
        if type(value) is int and 0 <= value <= _MOST_TOKENS:
            return value
    return None
