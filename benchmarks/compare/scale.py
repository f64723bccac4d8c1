"""Calls that must cost the same among a million decisions as among a few."""

from contextlib import ExitStack
from functools import partial

from benchmarks.compare.contenders import Ours, ready
from benchmarks.compare.targets import within
from benchmarks.fleet import RUN_LENGTH, SPACING, START, fill_fleet, plan_id
from benchmarks.measuring import check, duration, medians, timed
from benchmarks.plans import COMMON_WORD, PLAN, RARE_COUNT, RARE_WORD, fill_store

# Each is given a service and a decision (id, sequence number, context hash), and says if the answer is right.
LOOKUPS = {
    "Get": lambda svc, id_, number, _: svc.get_decision(id_).sequence_number == number,
    "Count": lambda svc, _, number, __: svc.count_decisions(PLAN) > number,
    "Next sequence": lambda svc, _, number, __: svc.get_next_sequence(PLAN) > number,
    "One page of 50": lambda svc, _, number, __: len(svc.list_decisions(PLAN, after=number // 2, limit=50)) == 50,
    "Lookup by hash": lambda svc, id_, _, hash_: id_ in svc.snapshots.get_by_hash(hash_),
    "Append": lambda svc, id_, *_: svc.record_decision(PLAN, "response", "Go on?", "yes", parent_decision_id=id_),
}
SEARCHES = {
    "Search for a rare word": lambda svc, *_: len(svc.search_decisions(RARE_WORD)) == RARE_COUNT,
    "Search for it and a common one": lambda svc, *_: (
        RARE_WORD in svc.search_decisions(f"{COMMON_WORD} {RARE_WORD}")[0].rationale
    ),
}
COMMON_SEARCHES = {
    "Search for a common word": lambda svc, *_: len(svc.search_decisions(COMMON_WORD)) == 20,
    "Search for it in the plan": lambda svc, *_: len(svc.search_decisions(COMMON_WORD, plan_id=PLAN)) == 20,
}


def scale(place, options):
    large = 20_000 if options.quick else 1_000_000
    stores = {size: place.another() for size in (1000, 10_000, large)}
    spreads = {size: fill_store(store, size).spread for size, store in stores.items()}

    def trial(name, call, size, turn):
        spread = spreads[size]
        with ready(Ours, stores[size]) as ours:
            seconds, right = timed(call, ours.svc, *spread[turn * 37 % len(spread)])
        check(right, f"{name}: a wrong answer among {size:,} decisions")
        return seconds

    for calls, small, factor in ((SEARCHES, 10_000, 3), (LOOKUPS, 1000, 2)):
        for name, call in calls.items():
            trials = {size: partial(trial, name, call, size) for size in (small, large)}
            seconds = medians(trials, 5 if options.quick else 31)
            measure = f"{name}, among {large:,}"
            yield within(measure, duration, seconds[large], f"among {small:,}", seconds[small], factor)
    for name, call in COMMON_SEARCHES.items():
        seconds = medians({large: partial(trial, name, call, large)}, 5 if options.quick else 31)[large]
        yield within(f"{name}, among {large:,}", duration, seconds, "a tenth of a second", 0.1, 1)
    for store in stores.values():
        store.drop()


def filters_for(size):
    """By name, filters that match in a fleet of this size."""
    runs = size // RUN_LENGTH
    middle = START + runs // 2 * SPACING
    kinds = ("common", "occasional", "retired", "rare")
    return {
        "nothing": {},
        **{f"{name}, {kind}": {name: kind} for name in ("tool", "model", "actor") for kind in kinds},
        **{f"label, {kind}": {"labels": {"kind": kind}} for kind in kinds},
        "type, common": {"decision_type": "tool_invocation"},
        "type, rare": {"decision_type": "error_recovery"},
        "failed": {"failed": True},
        "worked": {"failed": False},
        "plan": {"plan_id": plan_id(runs // 2)},
        "since": {"since": middle},
        "until": {"until": middle},
        "one day": {"since": middle, "until": middle + 288 * SPACING},
        "a rare tool that worked": {"failed": False, "tool": "rare"},
    }


def filters(place, options):
    stores = {size: place.another() for size in (10_000, 20_000 if options.quick else 1_000_000)}
    for size, store in stores.items():
        fill_fleet(store, size)
    yield from filtered_pages(stores, 3 if options.quick else 7)
    for store in stores.values():
        store.drop()


def filtered_pages(stores, rounds):
    small, large = stores
    with ExitStack() as stack:
        services = {size: stack.enter_context(store.open()) for size, store in stores.items()}

        def compared(measure, call, rounds, factor=None):
            def trial(size, _):
                seconds, found = timed(call, services[size], size)
                check(found, f"{measure}: nothing was found among {size:,} decisions")
                return seconds

            seconds = medians({size: partial(trial, size) for size in stores}, rounds)
            measure = f"{measure}, among {large:,}"
            return within(measure, duration, seconds[large], f"among {small:,}", seconds[small], factor)

        def page(method, name, svc, size):
            return getattr(svc, method)(**filters_for(size)[name])

        yield compared("The first query, which catches up", lambda svc, _: svc.find_plans(), 1)
        yield compared("A page of list_plans", lambda svc, _: svc.list_plans(limit=100), rounds, 3)
        for method in ("find_plans", "find_decisions"):
            for name in filters_for(small):
                yield compared(f"{method} by {name}", partial(page, method, name), rounds, 3)
        for by in ("day", "tool"):
            yield compared(f"Stats of everything by {by}", lambda svc, _, by=by: svc.get_stats(by), 1)
