"""Finds decisions by their words: in the index, and by scanning what the index lacks."""

import heapq
from collections.abc import Iterable, Sequence
from itertools import chain, islice

from cleveragents.application.by_id import decisions_by_id
from cleveragents.application.ports import Match, SearchIndex, Transaction
from cleveragents.codec import search_terms
from cleveragents.domain.errors import CannotWriteError
from cleveragents.domain.models.core.decision import Decision

# Fewer unindexed decisions than this are quicker to scan than to index, and a search then writes nothing.
_BACKLOG_SCANNED = 32
_INDEX_PATIENCE = 0.1
# Ranking reads each match, so a word that is everywhere is ranked among its newest matches.
MATCHES_RANKED = 2000


def update_index(transaction: Transaction, plan_id: str | None) -> None:
    index = transaction.search.within(plan_id)
    has_more = index.is_behind_by(_BACKLOG_SCANNED)
    try:
        while has_more:
            transaction.begin(_INDEX_PATIENCE)
            has_more = index.index_batch()
            transaction.commit()
        index.finish_indexing()
    except CannotWriteError:
        pass  # The store is read-only, full or busy. The search scans what is not indexed, so it misses nothing.


def search(
    index: SearchIndex, wanted: Sequence[str], filters: Sequence[str], include_superseded: bool, limit: int
) -> list[Match]:
    most = max(limit, MATCHES_RANKED)
    terms = [*wanted, *filters]
    required = set(terms)

    def has_all(match: Match) -> bool:
        return required.issubset(search_terms.index_terms(match.plan_id, match.decision_id, match.body))

    unindexed = filter(has_all, index.unindexed(include_superseded))
    matches = chain(index.matches(terms, include_superseded, most), unindexed)
    ranked = heapq.nlargest(most, matches, key=lambda match: match.created_at)
    ranked.sort(key=lambda match: -search_terms.score(wanted, match.decision_id, match.body))
    return list(islice(filter(has_all, ranked), limit))


def decisions_of(store: Transaction, matches: Iterable[Match]) -> list[Decision]:
    return decisions_by_id(store, {match.decision_id: match.plan_id for match in matches})
