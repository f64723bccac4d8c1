import sqlite3
from fnmatch import fnmatchcase

from behave import then, when
from pydantic import TypeAdapter
from support.outlines import outline

import cleveragents


def turns(context):
    return context.svc.list_decisions("clerk")[1:]


@when('an Agents SDK clerk meets "{case}" over {api}, {mode}')
def step_meets(context, case, api, mode):
    from support.frameworks.openai_agents_clerk import meet

    context.exchanges = meet(context.svc, case, api, mode)


@then('an Agents SDK clerk that meets "{case}" leaves "{record}"')
def step_leaves(context, case, record):
    for mode in ("whole", "streamed"):
        step_meets(context, case, "responses", mode)
        found = " / ".join(line.strip() for line in outline(context.svc).splitlines()[1:])
        assert fnmatchcase(found, record), f"{mode}: {found}"
        context.svc.delete_plan("clerk")


@then('the clerk\'s turns ended with "{reasons}"')
def step_reasons(context, reasons):
    found = [turn.metadata.get("finish_reason") for turn in turns(context)]
    assert found == reasons.split(", "), found


@then("the clerk's turns have the server's model and ids, their times and their native replies")
def step_facts(context):
    from agents import ModelResponse

    for turn, exchange in zip(turns(context), context.exchanges, strict=True):
        assert turn.metadata["served_by"] == exchange.sent["model"], turn.metadata
        assert turn.metadata["response_id"] == exchange.sent["id"], turn.metadata
        assert "duration_ms" in turn.metadata
        native = TypeAdapter(ModelResponse).validate_python(context.svc.get_native(turn.decision_id).reply)
        assert native.output[0].type == ("function_call" if turn.call else "message")


@then('the clerk\'s plan is labelled with the workflow "{workflow}" and the shop "{shop}"')
def step_labels(context, workflow, shop):
    assert context.svc.get_labels("clerk") == {"workflow": workflow, "shop": shop}


@then('the clerk\'s last turn has the words "{words}"')
def step_words(context, words):
    last = turns(context)[-1]
    assert words in (last.chosen_option, last.rationale), last


@when("an Agents SDK clerk's refund {ends} and leaves the store locked")
def step_locked(context, ends):
    from agents import SQLiteSession
    from support.frameworks.openai_agents_clerk import REFUND, Reply, ask_for_refund

    def after_refund():
        context.refunds += 1
        context.lock.execute("BEGIN IMMEDIATE")
        if ends == "raises":
            raise OSError("no paper")

    context.svc = cleveragents.DecisionService(unit_of_work=cleveragents.UnitOfWork(context.backend.url, timeout=0.05))
    context.lock = sqlite3.connect(context.backend.path, check_same_thread=False)
    context.session, context.refunds = SQLiteSession("clerk"), 0
    for each in (context.svc, context.lock, context.session):
        context.add_cleanup(each.close)
    context.go_on = lambda script: ask_for_refund(context.svc, context.session, script, after_refund)
    context.go_on([Reply(calls=[REFUND])])


@when("the clerk's store is free again and its session goes on")
def step_free(context):
    from support.model_server import Reply

    context.lock.rollback()
    context.go_on([Reply("Done.")])


@then("the clerk has refunded once")
def step_once(context):
    assert context.refunds == 1


@then('the clerk\'s only call came to "{outcome}"')
def step_only_call(context, outcome):
    (call,) = [turn for turn in turns(context) if turn.call]
    assert outcome in (call.outcome.result, call.outcome.error), call.outcome


@when("an Agents SDK clerk's stream over {api} is cancelled at its first words")
def step_cancelled(context, api):
    from support.frameworks.openai_agents_clerk import cancel_stream

    cancel_stream(context.svc, api)
