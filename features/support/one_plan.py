"""Every way of working on one plan, for a check of which shards each one touches."""

import cleveragents

from .phrases import PLAN, noise, record

PROMPT, PAGE = noise(40_000), noise(20_000, 1)
FILTERS = [
    {},
    {"tool": "search", "failed": False, "since": "7d"},
    {"labels": {"user": "ada"}},
    {"containing": "walrus"},
]
# These are given no plan.
ACROSS_PLANS = "list_plans find_decision_ids prune preview_erasure erase_text"
# The ids that a caller chooses are kept unique in a table that is sharded by id.
WITH_CHOSEN_IDS = "load_journal delete_plan"
NO_STATEMENT = "close"
OF_AN_AGENT = "rerun replay"


def _record(svc, ids):
    ids.first = record(svc, "walrus", context=[PROMPT]).decision_id
    ids.second = record(
        svc, context=[PROMPT, "more"], parent_decision_id=ids.first, metadata={"page": PAGE}
    ).decision_id
    ids.third = record(svc, context=cleveragents.Continued(ids.second, ["again"]), depends_on=[ids.second]).decision_id
    ids.small = record(svc).decision_id


def _record_many(svc, ids):
    """Enough for the search index and the facts to be written."""
    with svc.transaction():
        ids.many = [record(svc, f"walrus {number}").decision_id for number in range(40)]


def _converse(svc, ids):
    chat = cleveragents.Conversation(svc, PLAN)
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": '{"url": "https://a.example"}'}}
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": "Read https://a.example"}]
    for reply in {"role": "assistant", "tool_calls": [call]}, {"role": "assistant", "content": "A walrus."}:
        chat.turn(messages, {"model": "m", "choices": [{"message": reply}]})
        messages += [reply, {"role": "tool", "tool_call_id": "1", "content": PAGE}]


def _run(svc, ids):
    for _ in range(2):
        run = svc.run(PLAN)
        run.act("order", str.upper, run.decide("vendor", "Which?", str, "acme"))


def _answer(svc, ids):
    try:
        svc.run(PLAN).ask("approval", "Pay?")
    except cleveragents.WaitingError as waiting:
        assert svc.list_waiting(plan_id=PLAN)
        svc.answer(waiting.decision_id, "yes")


def _find(svc, ids):
    for filters in FILTERS:
        for decision in svc.find_decisions(plan_id=PLAN, limit=1, **filters):
            svc.find_decisions(plan_id=PLAN, after=decision.decision_id, **filters)
        svc.find_plans(plan_id=PLAN, **filters)
        for by in "tool", "day", "label:user":
            svc.get_stats(by, plan_id=PLAN, **filters)


def _of_plan(method, *arguments, **keywords):
    return lambda svc, ids: getattr(svc, method)(PLAN, *arguments, **keywords)


_READS = """list_decisions list_active get_superseded get_tree get_links count_decisions get_next_sequence
    get_snapshots_for_plan get_head verify list_effects get_labels"""
_BY_ID = """get_decision get_context get_context_bytes get_snapshot get_native get_path_to_root get_impact get_basis
    get_sources get_uses"""
# A name starts with the methods that it calls. They run in this order, on one service.
WRITES = {
    "record_decision": _record,
    "transaction": _record_many,
    "record_outcome": lambda svc, ids: [
        svc.record_outcome(decision_id, success=True, result=result)
        for decision_id, result in ((ids.small, 1), (ids.second, PAGE))
    ],
    "label_plan": _of_plan("label_plan", {"user": "ada"}),
    "a conversation": _converse,
    "run": _run,
    "answer list_waiting": _answer,
    "search_decisions": lambda svc, ids: svc.search_decisions("walrus", plan_id=PLAN),
    "find_decisions find_plans get_stats": _find,
    "record_outcome of an indexed decision": lambda svc, ids: svc.record_outcome(ids.many[2], success=False),
    _BY_ID: lambda svc, ids: [getattr(svc, method)(ids.second) for method in _BY_ID.split()],
    "mark_superseded": lambda svc, ids: svc.mark_superseded(*ids.many[:2]),
    "correct_decision": lambda svc, ids: svc.correct_decision(ids.second, "no", "wrong"),
    "snapshots.remove": lambda svc, ids: svc.snapshots.remove(ids.third),
    "delete_decision": lambda svc, ids: [svc.delete_decision(each) for each in (ids.first, ids.second)],
}
READS = {
    **{method: _of_plan(method) for method in _READS.split()},
    "list_decisions by page": _of_plan("list_decisions", after=3, limit=9),
    "list_by_type": _of_plan("list_by_type", "response"),
    "iter_decisions": lambda svc, ids: list(svc.iter_decisions(PLAN)),
    "diff_plans": _of_plan("diff_plans", PLAN),
    "dump_journal": lambda svc, ids: svc.dump_journal(PLAN, lambda record: None),
    "search_decisions of a question": lambda svc, ids: svc.search_decisions("a walrus?", plan_id=PLAN, any_word=True),
    "find_decisions again": _find,
    "a report": lambda svc, ids: cleveragents.write_report(svc, PLAN, ids.folder / "plan.html"),
}


def correct_an_agent(svc):
    """Record a real agent, correct it, run it again and replay it. Returns the last answer."""
    from pydantic_ai import Agent

    from cleveragents.integrations.pydantic_ai import DecisionRecorder

    agent = Agent("test", instructions=PROMPT, capabilities=[DecisionRecorder(svc)])
    agent.tool_plain(lambda vendor: f"{vendor} asks {PAGE}", name="get_quote")
    agent.run_sync("Buy a laptop.", conversation_id=PLAN)
    svc.correct_decision(svc.list_effects(PLAN)[0].decision_id, arguments={"vendor": "Globex"}, reason="Too dear")
    with svc.rerun(PLAN):
        agent.run_sync("Buy a laptop.")
    with svc.replay(PLAN):
        return agent.run_sync("Buy a laptop.").output


def unlisted_methods():
    names = " ".join([*WRITES, *READS, ACROSS_PLANS, WITH_CHOSEN_IDS, NO_STATEMENT, OF_AN_AGENT]).split()
    service = cleveragents.DecisionService
    return [name for name in dir(service) if callable(getattr(service, name)) and name[0] != "_" and name not in names]
