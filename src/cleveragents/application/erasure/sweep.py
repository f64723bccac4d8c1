"""Goes through the plans and erases a text from each, holding up other writers only while the result is stored."""

import logging
from collections.abc import Callable, Iterator
from functools import partial

from cleveragents.application.backend import Backend
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.erasure.hidden import HiddenText
from cleveragents.application.erasure.plan import PlanErasure
from cleveragents.application.erasure.texts import TextEraser
from cleveragents.application.ports import Transaction
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.domain.labels import values_of
from cleveragents.domain.models.core.filters import Filters
from cleveragents.domain.models.core.results import TextInPlan

logger = logging.getLogger("cleveragents")

_PAGE = 1000
# After so many deletes beside it, a plan is read under its lock, so that the erasure comes to an end.
_MOST_TRIES = 5
_MOST_NAMED = 10


def erase_text(
    backend: Backend,
    eraser: TextEraser,
    hidden: HiddenText,
    among: Filters,
    *,
    dry_run: bool,
    progress: Callable[[str, list[str] | None], object] | None,
) -> list[TextInPlan]:
    """Of the filters, the plan and the labels count."""
    changed: list[TextInPlan] = []
    damaged: list[str] = []
    if not dry_run and not backend.blocks.current():
        backend.held_outcomes.flush()  # A result that waits for the store may hold the text.
    for plan_id in _plan_ids(backend) if among.plan_id is None else [among.plan_id]:
        if among.labels and not among.labels.items() <= _labels_of(backend, plan_id).items():
            continue
        eraser.words.clear()
        try:
            erasure = _Job(backend, plan_id, partial(PlanErasure, plan_id, eraser, hidden)).run(dry_run=dry_run)
        except CorruptRecordError:
            if backend.blocks.current():
                raise
            damaged.append(plan_id)
            continue
        found = erasure.decision_ids
        if found is not None:
            changed.append(TextInPlan(plan_id=plan_id, decision_ids=found, words=sorted(eraser.words)))
        _warn_of_what_stays(erasure, eraser)
        if progress:
            progress(plan_id, found)
    if changed and not dry_run and not backend.blocks.current():
        backend.store.tidy()
    if damaged:
        names = ", ".join(repr(eraser.text(plan_id)) for plan_id in damaged[:_MOST_NAMED])
        raise CorruptRecordError(
            f"{len(damaged)} damaged plan(s) may still hold the text, and all others are done: {names}. "
            "Run verify() on each; restore or delete it, and erase again"
        )
    return changed


class _Job:
    def __init__(self, backend: Backend, plan_id: str, begin: Callable[[], PlanErasure]) -> None:
        self._backend, self._plan_id, self._begin = backend, plan_id, begin
        self._so_far: PlanErasure | None = None

    def run(self, *, dry_run: bool) -> PlanErasure:
        read, plan_id = self._backend.read, self._plan_id
        for tries_left in range(_MOST_TRIES, -1, -1):
            erasure = read.consistent(self._caught_up, plan_id)
            if dry_run or erasure.decision_ids is None:
                return erasure
            # What was recorded during that long read is read without the lock too.
            read.consistent(self._caught_up, plan_id)
            if done := self._backend.write.change(plan_id, partial(self._store, may_give_up=tries_left > 0)):
                return done
        raise AssertionError("the last try does not give up")

    def _caught_up(self, store: Transaction) -> PlanErasure:
        # It is put aside meanwhile, so that a retry after a lost connection does not find it half done.
        erasure, self._so_far = self._so_far, None
        if erasure is None or not erasure.can_catch_up(store):
            erasure = self._begin()
        erasure.catch_up(store)
        self._so_far = erasure
        return erasure

    def _store(self, plan: CachedPlan, *, may_give_up: bool) -> PlanErasure | None:
        if may_give_up and not (self._so_far and self._so_far.can_catch_up(plan.transaction)):
            return None
        erasure = self._caught_up(plan.transaction)
        if erasure.decision_ids is not None:
            erasure.store(plan)
        return erasure


def _labels_of(backend: Backend, plan_id: str) -> dict[str, str]:
    return values_of(backend.read.lookup(lambda store: store.labels.of(plan_id)))


def _plan_ids(backend: Backend) -> Iterator[str]:
    # These come first, so that a plan whose first decision arrives meanwhile is not missed by both lists.
    unstarted = {plan.plan_id for plan in backend.read.lookup(lambda store: store.labels.unstarted_plans())}

    def page_after(plan_id: str) -> list[str]:
        return [plan.plan_id for plan in backend.read.lookup(lambda store: store.catalog.plans(plan_id, _PAGE))]

    page = page_after("")
    while page:
        yield from page
        unstarted.difference_update(page)
        page = page_after(page[-1])
    yield from sorted(unstarted)


def _warn_of_what_stays(erasure: PlanErasure, eraser: TextEraser) -> None:
    """A log is one more place that must not hold the text."""
    name, prints = eraser.text(erasure.plan_id), erasure.fingerprints
    if name != erasure.plan_id:
        logger.warning("The id of plan %r holds the text. An id cannot change, so delete the plan to erase it", name)
    if erasure.decision_ids is None:
        return
    if prints.import_fingerprint and name.endswith(hashed := f"{prints.import_fingerprint:016x}"):
        logger.warning(
            "The id of plan %r ends in a hash of the imported run. With all the rest of that run, a guess can be "
            "tested against it until the plan is deleted",
            name.removesuffix(hashed) + hashed[:2] + "…",
        )
    if prints.has_unknown_key:
        logger.warning(
            "Plan %r keeps a hash of a deleted irreversible step's key. If that key held the text, delete the plan",
            name,
        )
