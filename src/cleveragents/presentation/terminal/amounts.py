"""Tokens, time and cost in few characters."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cleveragents.domain.models.core.decision import Decision


def short_count(count: int) -> str:
    """Empty for 0, which stands for tokens that nobody reported."""
    for size, unit in ((10**9, "G"), (10**6, "M"), (10**3, "k")):
        if count >= max(size, 10_000):
            return f"{count / size:.{0 if count >= 100 * size else 1}f}{unit}"
    return str(count or "")


def short_time(length: timedelta | None) -> str:
    if length is None:
        return ""
    seconds = length.total_seconds()
    for size, unit, least in ((86_400, "d", 2), (3600, "h", 2), (60, "min", 2), (1, "s", 1)):
        if seconds >= size * least:
            return f"{seconds / size:.{0 if seconds >= 10 * size else 1}f} {unit}"
    return f"{seconds * 1000:.0f} ms"


def money(dollars: float | None) -> str:
    if dollars is None:
        return ""
    return "<$0.0001" if 0 < dollars < 0.0001 else f"${dollars:,.{4 if dollars < 1 else 2}f}"


def cost_in_words(decisions: Sequence[Decision]) -> str:
    """Empty unless the cost of each of their model calls is known."""
    from cleveragents.application.pricing import total_cost  # `--help` must not load the models.

    return money(total_cost(decisions))
