"""Every public method. A case works on either service: the trial awaits what needs it."""

from datetime import timedelta
from itertools import count, cycle

import cleveragents
from benchmarks.plans import COMMON_WORD, PLAN, RARE_WORD
from benchmarks.suite.recorders import RECORDERS
from benchmarks.suite.trial import Case, Effect
from benchmarks.workloads import generate_run, small_decisions

WRITES, ERASES = Effect.WRITES, Effect.ERASES

_small = cycle(small_decisions(500, seed=1))
_numbers = count()
_steps = list(generate_run(100).steps())[50:]


def _of_plan(method, *arguments, **keywords):
    return Case(lambda t: getattr(t.svc, method)(PLAN, *arguments, **keywords))


def _of_decision(method, landmark="middle"):
    return Case(lambda t: getattr(t.svc, method)(getattr(t.plan, landmark)))


def _fresh(t):
    return t.sync.record_decision(PLAN, **next(_small), parent_decision_id=t.plan.last).decision_id


def _next_step(t):
    return {**_steps[next(_numbers) % len(_steps)].fields(), "plan_id": PLAN}


def _with_context(t):
    return t.sync.record_decision(**_next_step(t)).decision_id


def _transaction(t):
    async def awaiting():
        async with t.svc.transaction():
            for fields in t.given:
                await t.svc.record_decision(PLAN, **fields)

    if t.service == "async":
        return awaiting()
    with t.svc.transaction():
        return [t.svc.record_decision(PLAN, **fields) for fields in t.given]


def _hundred(t):
    with t.sync.transaction():
        for _ in range(100):
            t.sync.record_decision("another plan", **next(_small))


def _journal(t):
    records = []
    with t.fixture.open() as svc:
        svc.dump_journal(PLAN, records.append)
    return records


def _stored_step(t):
    t.sync.run(PLAN).act("kept", str.upper, "text")


def _question(t):
    try:
        t.sync.run("questions").ask(f"{next(_numbers)}", "Pay?")
    except cleveragents.WaitingError as error:
        return error.decision_id


def _iterate(t):
    async def awaiting():
        return [each async for each in t.svc.iter_decisions(PLAN)]

    return awaiting() if t.service == "async" else list(t.svc.iter_decisions(PLAN))


def _open_and_close(t):
    async def awaiting():
        async with t.store.open(cleveragents.AsyncDecisionService) as svc:
            await svc.count_decisions(PLAN)

    if t.service == "async":
        return awaiting()
    with t.store.open() as svc:
        return svc.count_decisions(PLAN)


# A name starts with the method that it times; `untimed_methods` relies on that.
METHODS = {
    "close, after opening and one call": Case(_open_and_close),
    "get_decision": _of_decision("get_decision"),
    "get_context": _of_decision("get_context"),
    "get_context_bytes": _of_decision("get_context_bytes"),
    "get_snapshot": _of_decision("get_snapshot"),
    "get_path_to_root": _of_decision("get_path_to_root"),
    "get_impact of the root": _of_decision("get_impact", "first"),
    "get_impact of the last": _of_decision("get_impact", "last"),
    "get_basis of the last": _of_decision("get_basis", "last"),
    "get_sources of the last": _of_decision("get_sources", "last"),
    "get_uses of the root": _of_decision("get_uses", "first"),
    "find_decision_ids": Case(lambda t: t.svc.find_decision_ids(t.plan.last[-8:])),
    "count_decisions": _of_plan("count_decisions"),
    "get_next_sequence": _of_plan("get_next_sequence"),
    "get_head": _of_plan("get_head"),
    "list_decisions": _of_plan("list_decisions"),
    "list_decisions, a page of 50": Case(lambda t: t.svc.list_decisions(PLAN, after=t.plan.size // 3, limit=50)),
    "iter_decisions": Case(_iterate),
    "list_effects": _of_plan("list_effects"),
    "list_waiting": Case(lambda t: t.svc.list_waiting()),
    "get_labels": _of_plan("get_labels"),
    "diff_plans": _of_plan("diff_plans", PLAN),
    "get_native": _of_decision("get_native"),
    "list_by_type": _of_plan("list_by_type", "tool_invocation"),
    "list_active": _of_plan("list_active"),
    "get_superseded": _of_plan("get_superseded"),
    "get_tree": _of_plan("get_tree"),
    "get_links": _of_plan("get_links"),
    "get_snapshots_for_plan": _of_plan("get_snapshots_for_plan"),
    "verify": _of_plan("verify"),
    "dump_journal": _of_plan("dump_journal", lambda record: None),
    "find_plans": Case(lambda t: t.svc.find_plans(failed=True)),
    "find_decisions": Case(lambda t: t.svc.find_decisions(failed=True)),
    "get_stats": Case(lambda t: t.svc.get_stats("day")),
    "list_plans": Case(lambda t: t.svc.list_plans()),
    "search_decisions, a rare word": Case(lambda t: t.svc.search_decisions(RARE_WORD)),
    "search_decisions, a common word": Case(lambda t: t.svc.search_decisions(COMMON_WORD)),
    "snapshots.get": Case(lambda t: t.svc.snapshots.get(t.plan.middle)),
    "snapshots.get_by_hash": Case(lambda t: t.svc.snapshots.get_by_hash(t.plan.spread[-1][2])),
    "record_decision": Case(lambda t: t.svc.record_decision(PLAN, **t.given), WRITES, lambda t: next(_small)),
    "record_decision, 100 kB context": Case(lambda t: t.svc.record_decision(**t.given), WRITES, _next_step),
    "transaction of 10": Case(_transaction, WRITES, lambda t: [next(_small) for _ in range(10)]),
    "record_outcome": Case(lambda t: t.svc.record_outcome(t.given, success=True, result=1), WRITES, _fresh),
    "mark_superseded": Case(lambda t: t.svc.mark_superseded(*t.given), WRITES, lambda t: (_fresh(t), _fresh(t))),
    "correct_decision of the last": Case(lambda t: t.svc.correct_decision(t.given, "b", "c"), WRITES, _fresh),
    "search_decisions, after 100 writes": Case(lambda t: t.svc.search_decisions(RARE_WORD), WRITES, _hundred),
    "delete_decision": Case(lambda t: t.svc.delete_decision(t.given), WRITES, _with_context),
    "snapshots.store": Case(
        lambda t: t.svc.snapshots.store(t.given, cleveragents.ContextSnapshot(hot_context_ref="elsewhere")),
        WRITES,
        _fresh,
    ),
    "snapshots.remove": Case(lambda t: t.svc.snapshots.remove(t.given), WRITES, _with_context),
    "label_plan": Case(lambda t: t.svc.label_plan(PLAN, {"round": f"{next(_numbers)}"}), WRITES),
    "answer": Case(lambda t: t.svc.answer(t.given, "yes"), WRITES, _question),
    "run, a new decide": Case(lambda t: t.svc.run(PLAN).decide(f"{next(_numbers)}", "Which?", str, "a"), WRITES),
    "run, a new act": Case(lambda t: t.svc.run(PLAN).act(f"{next(_numbers)}", str.upper, "text"), WRITES),
    "run, a reused act": Case(lambda t: t.svc.run(PLAN).act("kept", str.upper, "text"), WRITES, _stored_step),
    "correct_decision of the root": Case(lambda t: t.svc.correct_decision(t.plan.first, "b", "c"), ERASES),
    "delete_plan": Case(lambda t: t.svc.delete_plan(PLAN), ERASES),
    "preview_erasure": Case(lambda t: t.svc.preview_erasure("Which")),
    "erase_text": Case(lambda t: t.svc.erase_text("Which"), ERASES),
    "prune": Case(lambda t: t.svc.prune(timedelta(microseconds=1)), ERASES),
    "load_journal": Case(lambda t: t.svc.load_journal(t.given), Effect.IMPORTS, _journal),
}


def untimed_methods():
    timed = {name.replace(",", " ").split()[0] for name in METHODS | RECORDERS}
    service = cleveragents.DecisionService
    return [name for name in dir(service) if callable(getattr(service, name)) and name[0] != "_" and name not in timed]
