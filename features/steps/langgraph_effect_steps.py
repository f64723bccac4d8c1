"""LangGraph is imported inside the steps, because Behave loads this file even where it is not installed."""

import json
import sqlite3
import threading
from contextlib import closing
from importlib import import_module

from behave import given, then, when
from support import frameworks
from support.model_server import Call, ModelServer, Reply, clients
from support.workers import service

import cleveragents
from cleveragents.application.conversation.waiting import pause_holding

HELLO = {"messages": [("user", "Hello")]}
VERDICTS = {
    "wait": None,
    "approve": {"type": "approve"},
    "reject": {"type": "reject", "message": "Too late."},
    "make it order 9": {"type": "edit", "edited_action": {"name": "refund", "args": {"order": 9}}},
    "make it a credit": {"type": "edit", "edited_action": {"name": "credit", "args": {"order": 7}}},
}


class Death(BaseException):
    """Ends a run as the end of its process would."""


def desks():
    return import_module("support.frameworks.langchain_desk")


def reopen(context, database, settings=None, **options):
    context.svc = service(database, settings, **options)
    context.add_cleanup(context.svc.close)


def run(context, inputs, **config):
    recorder = frameworks.recorder_class("LangGraph")(context.svc, "plan", on_error=context.on_error)
    context.stopped_by = None
    try:
        context.desk_state = context.desk.run(inputs, recorder, **config)
    except (cleveragents.CleverAgentsError, Death) as error:
        context.stopped_by = error


@given("a {kind} desk whose model asks to refund {orders}")
def step_desk(context, kind, orders):
    context.calls = [Call("refund", {"order": int(order)}) for order in orders.split(" and ")]
    context.server = ModelServer([Reply(calls=context.calls), Reply("Done.")]).start()
    context.add_cleanup(context.server.stop)
    context.desk, context.on_error = desks().Desk(clients.langchain_model(context.server, "chat"), kind), "raise"


@given("the desk's calls all have the id {call_id}")
def step_call_ids(context, call_id):
    for call in context.calls:
        call.id = json.loads(call_id)


@given("the desk is run by {method}")
def step_method(context, method):
    context.desk.is_async = {"invoke": False, "ainvoke": True}[method]


@given("the desk works under {middleware}")
def step_middleware(context, middleware):
    context.desk.middleware.append(desks().MIDDLEWARE[middleware]())


@given('another program locks the desk\'s store at the first refund, with on_error="{on_error}"')
def step_lock(context, on_error):
    reopen(context, context.backend.url, timeout=0.4)
    context.on_error, context.lock = on_error, sqlite3.connect(context.backend.path, check_same_thread=False)
    context.add_cleanup(context.lock.close)
    first = threading.Lock()
    context.desk.after_refund = lambda: first.acquire(blocking=False) and context.lock.execute("BEGIN IMMEDIATE")


@given("the desk's model then asks for a credit, and the lock is gone before its answer")
def step_lock_lifted(context):
    script = [Reply(calls=context.calls), Reply(calls=[Call("credit", {"order": 7})]), Reply("Done.")]

    def answer(request):
        if request.number == len(script):
            context.lock.rollback()
        return script[request.number - 1]

    context.server.script = answer


@given("the desk stops at {kind} {node}")
def step_breakpoint(context, kind, node):
    context.desk.breakpoints = {kind: [node]}


@given("the desk's refund raises a ConnectionError")
def step_refund_raises(context):
    def fail():
        raise ConnectionError("bank down")

    context.desk.after_refund = fail


@given("the desk's process dies just after its first refund")
def step_dies(context):
    def die():
        # Nothing more reaches the store, and no step of the graph ends.
        context.desk.after_refund = lambda: None
        context.svc.close()
        raise Death

    context.desk.after_refund = die


@when("the desk is resumed in a new service")
def step_resume_anew(context):
    context.svc.close()
    reopen(context, context.backend.url)
    run(context, None)


@when('"{user}" resumes the desk')
def step_resume_by(context, user):
    run(context, None, metadata={"user_id": user})


@when("the desk's saved call for order {old:d} is changed to order {new:d}")
def step_update_state(context, old, new):
    context.desk.change_order(old, new)


@when("the user's message \"{text}\" is added to the desk's saved state")
def step_add_message(context, text):
    context.desk.graph().update_state({"configurable": {"thread_id": "desk"}}, {"messages": [("user", text)]})


@then("the desk's decisions are by")
def step_actors(context):
    found = {(each.chosen_option, each.actor) for each in context.svc.list_decisions("plan")}
    assert {(row["choice"], row["actor"]) for row in context.table} <= found, found


@then('the desk\'s tree has a line with "{call}" and "{words}"')
def step_tree_line(context, call, words):
    tree = cleveragents.format_tree(context.svc, "plan", width=200)
    assert any(call in line and words in line for line in tree.splitlines()), tree


@then("the desk's first call {state}")
def step_waits(context, state):
    with service(context.backend.url) as svc:
        call = next(each for each in svc.list_decisions("plan") if each.call)
        assert call.outcome is None
        assert (pause_holding(svc, call) is not None) == {"waits for a person": True, "may have run": False}[state]


@then('the desk\'s guardrail gives the reason "{reason}"')
def step_guardrail_reason(context, reason):
    found = [each.rationale for each in context.svc.list_decisions("plan") if each.chosen_option == "blocked"]
    assert found == [reason], found


@given("the desk's refund ends in half an emoji")
def step_half_emoji(context):
    context.desk.suffix = " \ud83d"


@given("the desk's refund adds {length:d} characters, and a context may have {limit:d} bytes")
def step_oversized(context, length, limit):
    context.desk.suffix = "x" * length
    reopen(context, None, cleveragents.Settings(max_context_bytes=limit))


@when("the desk is asked")
def step_ask(context):
    run(context, HELLO)


@when("the desk is asked with the config {config}")
def step_ask_with(context, config):
    run(context, HELLO, **json.loads(config))


@when("the desk is asked, and its client refuses to send the result")
def step_ask_unsendable(context):
    from unittest import TestCase

    with TestCase().assertRaises(UnicodeEncodeError):
        run(context, HELLO)


@when("the lock is gone, and the desk is resumed")
def step_resume(context):
    context.lock.rollback()
    run(context, None)


@when("the desk's reviewer says in a new service: {verdicts}")
def step_review(context, verdicts):
    context.svc.close()
    reopen(context, context.backend.url)
    answer_review(context, verdicts)


@when("the desk's reviewer approves while another program locks the store")
def step_review_locked(context, verdict="approve"):
    reopen(context, context.backend.url, timeout=0.4)
    with closing(sqlite3.connect(context.backend.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        answer_review(context, verdict)


@when('"{user}" says as the desk\'s reviewer: {verdicts}')
def step_named_review(context, user, verdicts):
    answer_review(context, verdicts, metadata={"user_id": user})


@when("the desk's reviewer rejects while another program locks the store")
def step_reject_locked(context):
    step_review_locked(context, "reject")


def answer_review(context, verdicts, **config):
    from langgraph.types import Command

    answers, waiting = [VERDICTS[verdict] for verdict in verdicts.split(", ")], context.desk_state["__interrupt__"]
    if "action_requests" in waiting[0].value:
        run(context, Command(resume={"decisions": answers}), **config)
    else:
        waiting = sorted(waiting, key=lambda interrupt: interrupt.value["args"]["order"])
        pairs = zip(waiting, answers, strict=True)
        run(context, Command(resume={each.id: answer for each, answer in pairs if answer}), **config)


@then("the desk was stopped by {error}")
def step_stopped(context, error):
    assert type(context.stopped_by).__name__ == error, context.stopped_by


@then("the desk finished, and did just this: {effects}")
def step_effects(context, effects):
    assert context.stopped_by is None, context.stopped_by
    assert context.desk_state["messages"][-1].text == "Done.", context.desk_state
    assert sorted(context.desk.effects) == sorted(effects.split(", ")), context.desk.effects


@then("the desk's one refund is timed from after the review")
def step_timed(context):
    (start,) = (
        each.outcome.started_at for each in context.svc.list_decisions("plan") if each.call and each.outcome.success
    )
    assert start >= context.desk.started_at


@then("the desk's last turn says what was altered")
def step_altered(context):
    metadata = context.svc.list_decisions("plan")[-1].metadata
    assert metadata.get("altered"), metadata


@then("the desk's plan has the labels {labels}")
def step_labels(context, labels):
    (plan,) = context.svc.list_plans()
    assert dict(plan.labels) == json.loads(labels), plan.labels
