"""Questions that take more than one call to the store or the cached plan."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.ports import Transaction, history_of
from cleveragents.application.reader import Reader
from cleveragents.application.verifier import Verifier
from cleveragents.codec import json_data, native
from cleveragents.codec.bodies import damaged_entry
from cleveragents.codec.decoding import fold, is_readable
from cleveragents.domain.audit import Audit
from cleveragents.domain.errors import CorruptRecordError, not_found
from cleveragents.domain.journal import OUTCOME, Change, Entry, change_of
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.results import Native, VerificationReport
from cleveragents.domain.nodes import Node, decisions_in
from cleveragents.domain.settings import MIB

LONGEST_PAGE = 500
PAGE_BYTES = 4 * MIB


def decision(store: Transaction, decision_id: str) -> Decision:
    history = _history(store, decision_id)
    found = _decisions(store, history[0].plan_id, list(map(change_of, history)))
    if not found:
        raise not_found(decision_id)
    return found[0]


def plan_of_context(store: Transaction, decision_id: str) -> str | None:
    """The plan that holds a decision's context, if one was kept."""
    history = _history(store, decision_id)
    return next((entry.plan_id for entry in history if entry.context_delta is not None), None)


def page(store: Transaction, plan_id: str, after: int, limit: int) -> list[Decision]:
    return _decisions(store, plan_id, store.decisions.page(plan_id, after, limit))


def pages(read: Reader, plan_id: str, results: bool) -> Iterator[list[Decision]]:
    """Each page is a read of its own, so a slow consumer holds no transaction open."""
    after, count = -1, 1
    while True:
        ask = partial(_next_page, plan_id=plan_id, after=after, count=count, results=results)
        decisions, count = read.consistent(ask, plan_id)
        if not decisions:
            return
        if decisions[-1].sequence_number <= after:
            raise damaged_entry(decisions[-1].decision_id)  # An edited number would make this loop endless.
        after = decisions[-1].sequence_number
        yield decisions


def _next_page(store: Transaction, plan_id: str, after: int, count: int, results: bool) -> tuple[list[Decision], int]:
    """Up to `count` decisions, fewer if they are large, and how many to ask for next time."""
    totals = list(accumulate(store.decisions.page_sizes(plan_id, after, count)))
    count = max(1, bisect_right(totals, PAGE_BYTES))
    nodes, weight = fold_page(store, plan_id, store.decisions.page(plan_id, after, count), results)
    return decisions_in(nodes.values()), len(nodes) if weight > PAGE_BYTES else min(2 * count, LONGEST_PAGE)


def fold_page(
    store: Transaction, plan_id: str, changes: Iterable[Change], results: bool, order: Iterable[str] = ()
) -> tuple[dict[str, Node], int]:
    """Build one decision after another until the page is full. Returns them and their weight."""
    by_decision: dict[str, list[Change]] = {decision_id: [] for decision_id in order}
    for change in changes:
        by_decision.setdefault(change[1], []).append(change)  # Its id. By name, a database row is slow to read.
    nodes: dict[str, Node] = {}
    weight, fetch = 0, store.values.of(plan_id)
    for own in by_decision.values():
        weight += fold(nodes, plan_id, own, fetch, results=results)
        if weight > PAGE_BYTES:
            break
    return nodes, weight


def path_to_root(store: Transaction, decision_id: str) -> list[Decision]:
    plan_id = _history(store, decision_id)[0].plan_id
    return _decisions(store, plan_id, store.decisions.ancestry(plan_id, decision_id))[::-1]


def basis(plan: CachedPlan, decision_id: str) -> list[Decision]:
    return plan.basis_of(plan.decision(decision_id))


def verify(store: Transaction, plan_id: str, head: str | None) -> VerificationReport:
    return Verifier(plan_id, head).check_all(store)


def new_audit(store: Transaction, head: str | None) -> Audit:
    return Audit(head, lambda entry: is_readable(entry, store.values.of(entry.plan_id)))


def native_of(store: Transaction, decision_id: str) -> Native:
    recorded, *later = _history(store, decision_id)
    outcome = next((entry for entry in later if entry.kind == OUTCOME), None)
    return Native(native.read(recorded), outcome and native.read(outcome))


def parsed_context(data: bytes) -> Any:
    try:
        return json_data.decode(data)
    except ValueError:
        raise CorruptRecordError("the stored context matches its hash but is not JSON") from None


def _history(store: Transaction, decision_id: str) -> list[Entry]:
    history = history_of(store.decisions, decision_id)
    if not history or not history[0].is_decision:
        raise not_found(decision_id)
    return history


def _decisions(store: Transaction, plan_id: str, rows: Sequence[Change]) -> list[Decision]:
    nodes: dict[str, Node] = {}
    fold(nodes, plan_id, rows, store.values.of(plan_id))
    return decisions_in(nodes.values())
