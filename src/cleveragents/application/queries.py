"""Questions that take more than one call to the store or the cached plan."""

import heapq
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

from cleveragents.application.contexts import Contexts
from cleveragents.application.plan import Plan
from cleveragents.application.ports import Journal, Match, all_entries
from cleveragents.domain import graph, json_data, words
from cleveragents.domain.audit import Audit
from cleveragents.domain.errors import CorruptRecordError, not_found
from cleveragents.domain.ids import is_id
from cleveragents.domain.journal import RECORDED, Entry, Facts, moment
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.results import PlanSummary, VerificationReport
from cleveragents.domain.reading import Node, decisions_in, fold
from cleveragents.domain.settings import MIB

# Ranking reads each match, so a word that is everywhere is ranked among its newest matches.
_MATCHES_RANKED = 2000


def decision(journal: Journal, decision_id: str) -> Decision:
    history = _history(journal, decision_id)
    found = _decisions(history[0].plan_id, [entry[:10] for entry in history])
    if not found:
        raise not_found(decision_id)
    return found[0]


def plan_of_context(journal: Journal, decision_id: str) -> str | None:
    """The plan that holds a decision's context, if one was kept."""
    history = _history(journal, decision_id)
    return next((entry.plan_id for entry in history if entry.context_delta is not None), None)


def page(journal: Journal, plan_id: str, after: int, limit: int) -> list[Decision]:
    return _decisions(plan_id, journal.page(plan_id, after, limit))


def path_to_root(journal: Journal, decision_id: str) -> list[Decision]:
    return _decisions(decision(journal, decision_id).plan_id, journal.ancestry(decision_id))[::-1]


def basis(plan: Plan, decision_id: str) -> list[Decision]:
    subject = plan.decision(decision_id)
    return graph.basis(subject, plan.earlier_than(subject))


def plans(journal: Journal, after: str, limit: int) -> list[PlanSummary]:
    try:
        return [
            PlanSummary(plan_id=plan_id, count=count, first_at=moment(first), last_at=moment(last))
            for plan_id, count, first, last in journal.plans(after, limit)
        ]
    except (TypeError, ValueError, OverflowError, OSError):
        raise CorruptRecordError("a plan's first or last entry is damaged; restore a backup") from None


def search(
    journal: Journal, wanted: Sequence[str], terms: Sequence[str], include_superseded: bool, limit: int
) -> list[Decision]:
    most = max(limit, _MATCHES_RANKED)
    required = set(terms)

    def has_all(match: Match) -> bool:
        return required.issubset(words.decision_terms(match[0], match[1], match[3]))

    unindexed = filter(has_all, journal.unindexed(include_superseded))
    matches = chain(journal.indexed_matches(terms, include_superseded, most), unindexed)
    ranked = heapq.nlargest(most, matches, key=lambda match: match[2])
    ranked.sort(key=lambda match: -words.score(wanted, match[1], match[3]))
    plan_ids = {match[1]: match[0] for match in islice(filter(has_all, ranked), limit)}
    nodes: dict[str, Node] = {}
    for facts in journal.facts_of(plan_ids):
        fold(nodes, plan_ids[facts[1]], [facts])
    return decisions_in(nodes[decision_id] for decision_id in plan_ids)


def verify(journal: Journal, plan_id: str, head: str | None) -> VerificationReport:
    audit = Audit(head)
    contexts = Contexts(plan_id, 32 * MIB)
    for entry in all_entries(journal, plan_id):
        audit.check(entry)
        if entry.context_delta is not None:
            try:
                contexts.load(journal, entry.position, entry.context_hash)
            except CorruptRecordError:
                audit.complain(entry, "its context does not match its hash")
    return audit.report()


def parsed_context(data: bytes) -> Any:
    try:
        return json_data.decode(data)
    except ValueError:
        raise CorruptRecordError("the stored context matches its hash but is not JSON") from None


def _history(journal: Journal, decision_id: str) -> list[Entry]:
    history = journal.history(decision_id) if is_id(decision_id) else []
    if not history or history[0].kind != RECORDED or history[0].body is None:
        raise not_found(decision_id)
    return history


def _decisions(plan_id: str, rows: Sequence[Facts]) -> list[Decision]:
    nodes: dict[str, Node] = {}
    fold(nodes, plan_id, rows)
    return decisions_in(nodes.values())
