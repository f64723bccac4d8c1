"""Whole agent runs beside the peers: the time to record a step, the size, and reading one context."""

import random
from collections import defaultdict
from contextlib import ExitStack
from statistics import median

from benchmarks.compare.contenders import (
    BareInsert,
    EventSourcing,
    EventSourcingZlib,
    LangGraphDelta,
    LangGraphWhole,
    Ours,
    OursContinued,
    ready,
)
from benchmarks.compare.targets import ahead
from benchmarks.measuring import check, duration, in_turns, print_table, timed, volume

KINDS = (Ours, OursContinued, LangGraphWhole, LangGraphDelta, EventSourcing, EventSourcingZlib, BareInsert)


def long_runs(place, options):
    record, size, read = _measure(place, "long", options)
    faster = min((LangGraphWhole, LangGraphDelta), key=record.get)
    delta = LangGraphDelta
    sqlite = place.backend == "sqlite"
    # On PostgreSQL the target is to be ahead.
    speed, space, space_aim = (2, 4, 6) if sqlite else (1, 1, None)
    yield ahead("Record a step with Continued", duration, record[OursContinued], faster.name, record[faster], speed)
    yield ahead("Record a step with its whole context", duration, record[Ours], faster.name, record[faster], 1)
    yield ahead("Database size", volume, size[Ours], delta.name, size[delta], space, aim=space_aim)
    yield ahead("Read one context, new service", duration, read[Ours], delta.name, read[delta], speed)
    for kind in (EventSourcing, EventSourcingZlib):
        yield ahead("Record a step", duration, record[Ours], kind.name, record[kind])
        yield ahead("Database size", volume, size[Ours], kind.name, size[kind])
        yield ahead("Read one context, new service", duration, read[Ours], kind.name, read[kind])


def short_runs(place, options):
    _, size, _ = _measure(place, "short", options)
    factor, aim = (4, 6) if place.backend == "sqlite" else (1, None)
    yield ahead("Database size", volume, size[Ours], LangGraphDelta.name, size[LangGraphDelta], factor, aim=aim)
    yield ahead("Database size", volume, size[Ours], EventSourcingZlib.name, size[EventSourcingZlib])


def _measure(place, length, options):
    runs = options.runs[length]
    contexts = [step.context for run in runs for step in run.steps()]
    seconds = defaultdict(list)
    stores = {}
    for turn in range(1 if options.quick else 3):
        for store in stores.values():
            store.drop()
        stores = {kind: place.another() for kind in KINDS}
        with ExitStack() as stack:
            contenders = {kind: stack.enter_context(ready(kind, stores[kind])) for kind in KINDS}
            for number, run in enumerate(runs):
                for kind in in_turns(KINDS, turn + number):
                    seconds[kind, run.name].append(contenders[kind].record_run(run))
            keys = {kind: [key for run in runs for key in contenders[kind].context_keys(run)] for kind in KINDS}
            for kind, contender in contenders.items():
                check(len(keys[kind]) == len(contexts), f"{kind.name} did not keep every step")
                contender.finish()
    record = {kind: sum(median(seconds[kind, run.name]) for run in runs) / len(contexts) for kind in KINDS}
    size = {kind: stores[kind].size() for kind in KINDS}
    opening, read = _read(stores, keys, contexts, 10 if options.quick else 100)
    for store in stores.values():
        store.drop()
    print_table(
        f"{len(runs)} {length} runs, {len(contexts):,} steps: {place.backend}",
        ("Contender", "Record a step", "Database size", "Read one context", "Open, before that read"),
        [(k.name, duration(record[k]), volume(size[k]), duration(read[k]), duration(opening[k])) for k in KINDS],
    )
    return record, size, read


def _read(stores, keys, contexts, count):
    """The median times to open each store anew and to read one context. All get the same random picks."""
    opening, reading = defaultdict(list), defaultdict(list)
    for turn, pick in enumerate(random.Random(0).choices(range(len(contexts)), k=count)):
        for kind in in_turns(KINDS, turn):
            seconds, contender = timed(ready, kind, stores[kind])
            opening[kind].append(seconds)
            with contender:
                seconds, context = timed(contender.read, keys[kind][pick])
            reading[kind].append(seconds)
            check(context == contexts[pick], f"{kind.name} read back a wrong context")
    return ({kind: median(samples[kind]) for kind in KINDS} for samples in (opening, reading))
