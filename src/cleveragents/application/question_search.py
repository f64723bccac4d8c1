"""Ranks decisions by whichever words of a question they have, counting rare words for more."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from cleveragents.application.ports import Match, SearchIndex
from cleveragents.application.search import MATCHES_RANKED
from cleveragents.codec import search_terms
from cleveragents.domain.models.core.decision import DecisionType
from cleveragents.domain.words import words

# Counting stops here. A word that so many decisions have counts for next to nothing.
_MOST_COUNTED = 10_000
_TYPE_TERMS = [term for kind in DecisionType for term in search_terms.query_terms([], None, kind.value)]
# Calls and short choices seldom have these words, so their counts alone would make them seem telling.
_FUNCTION_WORDS = frozenset(
    words(
        "a an the this that these those i me my we us our you your he him his she her it its they them their "
        "what when where which who whom whose why how am is are was were be been being do does did has have had "
        "can could shall should will would and or but if so as at by for from in into of on to with about there s"
    )
)
_FUNCTION_WORD_SHARE = 0.1


def search_any(
    index: SearchIndex, wanted: Sequence[str], filters: Sequence[str], include_superseded: bool, limit: int
) -> list[Match]:
    """Best first, then newest first. Every figure is an exact count, so each back end gives the same order."""
    counts, total = _counts(index, wanted, filters)
    rarest_first = sorted(filter(counts.get, wanted), key=lambda word: (word in _FUNCTION_WORDS, counts[word]))
    # BM25's inverse document frequency.
    weights = {word: math.log((total + 1) / (counts[word] + 0.5)) for word in rarest_first}
    weights |= {word: weights[word] * _FUNCTION_WORD_SHARE for word in _FUNCTION_WORDS.intersection(weights)}
    candidates = _candidates(index, rarest_first, counts, filters, include_superseded, limit)
    scores = {match: search_terms.weighted_score(weights, match.decision_id, match.body) for match in candidates}
    return heapq.nlargest(limit, filter(scores.get, scores), key=lambda match: (scores[match], _recency(match)))


def _counts(index: SearchIndex, wanted: Sequence[str], filters: Sequence[str]) -> tuple[dict[str, int], int]:
    """The decisions with each word, and all of them. Superseded ones count too, so that the index alone can answer."""
    terms = [*wanted, *_TYPE_TERMS]
    unindexed = Counter(chain.from_iterable(has for _, has in _unindexed(index, terms, filters, True)))

    def count(term: str, most: int) -> int:
        return min(most, index.count([term, *filters], most) + unindexed[term]) if most else 0

    total = 0
    for term in _TYPE_TERMS:
        total += count(term, _MOST_COUNTED - total)
    return {word: count(word, _MOST_COUNTED) for word in wanted}, total


def _candidates(
    index: SearchIndex,
    rarest_first: Sequence[str],
    counts: dict[str, int],
    filters: Sequence[str],
    include_superseded: bool,
    limit: int,
) -> set[Match]:
    """The decisions with the rarest word, then those with the next, until there are enough to rank."""
    most = max(limit, MATCHES_RANKED)
    unindexed: dict[str, list[Match]] = defaultdict(list)
    for match, has in _unindexed(index, rarest_first, filters, include_superseded):
        for word in has:
            unindexed[word].append(match)
            if len(unindexed[word]) > 2 * most:
                unindexed[word] = heapq.nlargest(most, unindexed[word], key=_recency)
    found: set[Match] = set()
    for word in rarest_first:
        if len(found) >= (limit if counts[word] == _MOST_COUNTED else most):
            break
        # More than fit, since SQLite takes the last rows for the newest, and an import may have put old ones there.
        read = most if index.is_in_time_order else max(most, counts[word])
        indexed = index.matches([word, *filters], include_superseded, read)
        found.update(heapq.nlargest(most - len(found), {*indexed, *unindexed[word]} - found, key=_recency))
    return {match for match in found if not filters or set(filters) <= _terms_of(match)}


def _unindexed(
    index: SearchIndex, terms: Sequence[str], filters: Sequence[str], include_superseded: bool
) -> Iterator[tuple[Match, set[str]]]:
    for match in index.unindexed(include_superseded):
        if (has := _terms_of(match)).issuperset(filters):
            yield match, has.intersection(terms)


def _terms_of(match: Match) -> set[str]:
    return set(search_terms.index_terms(match.plan_id, match.decision_id, match.body))


def _recency(match: Match) -> tuple[int, str]:
    return match.created_at, match.decision_id
