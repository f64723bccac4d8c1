"""What a model call cost, by the list prices that come with `genai-prices`. Nothing is fetched."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from cleveragents.application.conversation.user_words import TURN_QUESTION
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.step_metadata import StepMetadata
from cleveragents.domain.models.core.turn import NO_REPLY, TurnFacts, TurnMetadata
from cleveragents.domain.models.core.usage import Usage, cache_writes

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

# Costs are whole billionths of a US dollar, so that every back end adds them up to the same sum.
_PER_DOLLAR = 10**9
# No call costs this much, and a database could not add many such costs up.
_MOST_DOLLARS = 10**5
_LONGEST_NAME = 200
_WITH_PROVIDER = re.compile(r"(?P<provider>[\w-]+)[:/](?P<model>.+)")


def dollars(cost: int, unpriced_calls: int, *, has_tokens: bool) -> float | None:
    """A sum as users see it: None if it lacks the cost of a call, or if no tokens are known at all."""
    return cost / _PER_DOLLAR if has_tokens and not unpriced_calls else None


def is_original(decision: Decision) -> bool:
    """No model was asked for a correction, or for what a later run repeated."""
    metadata = vars(decision)["metadata"]  # Not the copy that a reader gets, since this runs for a whole plan.
    if "replayed_from" not in metadata and "reused_from" not in metadata:
        return not decision.is_correction
    is_repeated = TurnMetadata.from_metadata(metadata).replayed_from or StepMetadata.from_metadata(metadata).reused_from
    return not (decision.is_correction or is_repeated)


def total_cost(decisions: Sequence[Decision]) -> float | None:
    """In dollars, for decisions that have been read."""
    decisions = list(filter(is_original, decisions))
    costs = [cost_of_decision(each, TurnFacts.from_metadata(each.metadata)) for each in decisions]
    return dollars(sum(filter(None, costs)), costs.count(None), has_tokens=any(each.usage for each in decisions))


def cost_of_decision(decision: Decision, turn: TurnFacts) -> int | None:
    when = turn.started_at or decision.created_at
    return cost_of(vars(decision)["metadata"], decision.question, decision.chosen_option, when)


def cost_of(metadata: Mapping[str, Any], question: str, choice: str, when: datetime) -> int | None:
    """The cost of the model call that a decision records: 0 if it records none, and None if it is unknown."""
    if not metadata and not TURN_QUESTION.fullmatch(question):
        return 0
    turn = TurnMetadata.from_metadata(metadata)
    if (usage := Usage.from_counts(turn.usage)) is None:
        is_free = turn.from_cache or turn.same_turn_as or turn.event or turn.earlier_call is not None
        is_turn = turn.model is not None or TURN_QUESTION.fullmatch(question)
        return None if is_turn and not is_free and choice != NO_REPLY else 0
    listed = next(filter(None, map(_listed, _names(turn))), None)
    return _price(*listed, usage, turn.usage or {}, when) if listed else None


def _names(turn: TurnMetadata) -> list[str]:
    """The model that answered comes first, since the one that was asked for may be an alias or a deployment."""
    names = [name for name in (turn.served_by, turn.model) if name and len(name) <= _LONGEST_NAME]
    asked = _WITH_PROVIDER.fullmatch(turn.model or "")
    if asked and len(names) == 2 and not _WITH_PROVIDER.fullmatch(names[0]):
        names[0] = f"{asked['provider']}:{names[0]}"
    return names


@lru_cache(maxsize=1024)
def _listed(name: str) -> tuple[Provider, ModelInfo] | None:
    """A name such as "groq:llama-3.3-70b" has that provider's prices or none, since each host has its own."""
    # The library takes a fifth of a second to load, which a program that only records must not pay.
    from genai_prices.data_snapshot import get_snapshot

    name = name.removeprefix("models/")  # Google's API puts this before each name.
    written = _WITH_PROVIDER.fullmatch(name)
    model, provider = (written["model"], written["provider"]) if written else (name, None)
    try:
        return get_snapshot().find_provider_model(model, None, provider, None)
    except LookupError:
        return None


def _price(provider: Provider, model: ModelInfo, usage: Usage, counts: Mapping[str, Any], when: datetime) -> int | None:
    import genai_prices

    writes = cache_writes(counts)
    if usage.cached_tokens + writes.tokens > usage.input_tokens or usage.reasoning_tokens > usage.output_tokens:
        return None  # The parts were not counted within their totals, so what was billed cannot be told.
    billed = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_tokens or None,
        cache_write_tokens=writes.tokens or None,
        cache_write_1h_tokens=writes.hour_tokens or None,
        output_reasoning_tokens=usage.reasoning_tokens or None,
    )
    try:
        total = model.calc_price(billed, provider, genai_request_timestamp=when).total_price
    except ValueError:
        return None  # The model's prices need a count that was not recorded.
    return round(total * _PER_DOLLAR) if total <= _MOST_DOLLARS else None
