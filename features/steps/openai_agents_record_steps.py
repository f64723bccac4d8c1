import json
import sqlite3
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from behave import given, then, when
from pydantic import TypeAdapter
from support.outlines import outline

import cleveragents


def turns(context):
    return context.svc.list_decisions("clerk")[1:]


@when('an Agents SDK clerk meets "{case}" over {api}, {mode}')
def step_meets(context, case, api, mode):
    from support.frameworks.openai_agents_clerk import meet

    context.exchanges, context.ending = meet(context.svc, case, api, mode)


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


def prepare_lock(context):
    context.svc = cleveragents.DecisionService(unit_of_work=cleveragents.UnitOfWork(context.backend.url, timeout=0.4))
    context.lock = sqlite3.connect(context.backend.path, check_same_thread=False)
    context.add_cleanup(context.svc.close)
    context.add_cleanup(context.lock.close)


@when("an Agents SDK clerk's refund {ends} and leaves the store locked")
def step_locked(context, ends):
    from agents import SQLiteSession
    from support.frameworks.openai_agents_clerk import REFUND, Reply, ask_for_refund

    def after_refund():
        context.refunds += 1
        context.lock.execute("BEGIN IMMEDIATE")
        if ends == "raises":
            raise OSError("no paper")

    prepare_lock(context)
    context.session, context.refunds = SQLiteSession("clerk"), 0
    context.add_cleanup(context.session.close)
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


def first_context(context):
    return context.svc.get_context(turns(context)[0].decision_id)


@then("the clerk's first turn has the settings {settings}, as the server saw them")
def step_settings(context, settings):
    recorded, body = first_context(context)["settings"], dict(context.exchanges[0].request.body)
    body.setdefault("max_tokens", body.get("max_output_tokens"))
    assert recorded == json.loads(settings), recorded
    assert recorded == {name: body[name] for name in recorded}, body


@then("the clerk's turns have the model, instructions and tools that the server saw")
def step_request(context):
    for turn, exchange in zip(turns(context), context.exchanges, strict=True):
        recorded, body = context.svc.get_context(turn.decision_id), exchange.request.body
        assert recorded["model"] == body["model"], recorded
        system = body["messages"][0]["content"] if "messages" in body else body.get("instructions")
        assert recorded.get("system") == system, recorded
        offered = [{k: v for k, v in tool.get("function", tool).items() if k != "type"} for tool in body["tools"]]
        assert recorded["tools"] == offered, (recorded["tools"], offered)


@then("the clerk's file search is recorded with the options that the server saw, and these filters")
def step_file_search(context):
    recorded, offered = first_context(context)["tools"][-1], context.exchanges[0].request.body["tools"][-1]
    assert recorded["filters"] == json.loads(context.text), recorded
    assert recorded["name"] == offered["type"], recorded
    assert all(recorded[name] == value for name, value in offered.items() if name != "type"), (recorded, offered)


@then('the clerk\'s tool is recorded in the namespace "{name}", described as "{description}", as the server saw it')
def step_namespace(context, name, description):
    (recorded,), (offered,) = first_context(context)["tools"], context.exchanges[0].request.body["tools"]
    assert (recorded["namespace"], recorded["namespace_description"]) == (name, description), recorded
    assert (offered["name"], offered["description"]) == (name, description), offered
    assert recorded["parameters"] == offered["tools"][0]["parameters"], recorded


@when("an Agents SDK clerk that only logs failures refunds three orders, with the store locked during the second")
def step_gap(context):
    from support.frameworks.openai_agents_clerk import refund_three_orders

    def before_reply(number):
        context.lock.execute("BEGIN IMMEDIATE") if number == 2 else context.lock.rollback()

    prepare_lock(context)
    refund_three_orders(context.svc, before_reply)


@given("a context of the clerk's may have {limit:d} bytes")
def step_limit(context, limit):
    context.backend.reopen(cleveragents.Settings(max_context_bytes=limit))


@then("the clerk's last turn says what was altered")
def step_altered(context):
    assert turns(context)[-1].metadata["altered"]


@then("the clerk's last turn has the metadata {expected}")
def step_metadata(context, expected):
    found, expected = turns(context)[-1].metadata, json.loads(expected)
    assert {name: found.get(name) for name in expected} == expected, found


@then("the clerk's first native reply is the SDK's own again, with the encrypted reasoning \"{sealed}\"")
def step_encrypted(context, sealed):
    from agents import ModelResponse

    native = TypeAdapter(ModelResponse).validate_python(context.svc.get_native(turns(context)[0].decision_id).reply)
    assert native.output[0].encrypted_content == sealed, native
    assert native.to_input_items() == context.exchanges[0].sent["output"], native.to_input_items()


@then("the clerk's native result is the item that the server saw, with the custom data {data}")
def step_native_result(context, data):
    native = context.svc.get_native(turns(context)[0].decision_id).result
    assert native == {"raw_item": context.exchanges[1].request.body["input"][-1], "custom_data": json.loads(data)}, (
        native
    )


@then("the clerk's call has no native result")
def step_no_native_result(context):
    assert context.svc.get_native(turns(context)[0].decision_id).result is None


@when("an Agents SDK clerk's refund waits for approval and gets it, {mode}")
def step_waits(context, mode):
    from support.frameworks.openai_agents_clerk import meet

    def note_time():
        context.approved_at = datetime.now(UTC)

    meet(context.svc, "an approval", "responses", mode, before_approval=note_time)


@when('an Agents SDK clerk serves "ada" and meets "{case}", {mode}, and nobody answers')
@when('an Agents SDK clerk serves "ada" and meets "{case}", {mode}, and is resumed {how}')
def step_pauses(context, case, mode, how=None):
    from support.frameworks.openai_agents_clerk import pause_and_resume

    pause_and_resume(context.svc, case, mode, how)


@when('an Agents SDK clerk dies in a refund that "{approver}" approved, and "{worker}" resumes the stored state')
def step_recovers(context, approver, worker):
    from support.frameworks.openai_agents_clerk import die_and_recover

    def restart():
        context.backend.reopen()
        return context.svc

    die_and_recover(restart, approver, worker)


@then('the clerk\'s review is by "{actor}"')
def step_reviewer(context, actor):
    found = [turn.actor for turn in turns(context) if turn.metadata.get("event") == "review"]
    assert found == [actor], found


@then('the clerk\'s plan is still for "{user}"')
def step_plan_user(context, user):
    assert context.svc.get_labels("clerk")["user"] == user, context.svc.get_labels("clerk")


@then('the clerk\'s pauses name "{calls}"')
def step_pauses_name(context, calls):
    found = [turn.rationale for turn in turns(context) if turn.metadata.get("event") == "paused"]
    assert found == calls.split('" and then "'), found


@then('the tree of "{plan_id}" ends with the pause "{words}"')
def step_tree_pause(context, plan_id, words):
    tree = cleveragents.format_tree(context.svc, plan_id)
    assert words in tree.splitlines()[-1], tree


@then("the clerk's refund is timed from after the approval")
def step_timed(context):
    call = turns(context)[0]
    assert call.created_at <= context.approved_at <= call.outcome.started_at <= call.outcome.ended_at, call


@then("once a recorder has been used, an Agents SDK clerk without one ends as follows, streamed or not")
def step_unrecorded(context):
    from support.frameworks.openai_agents_clerk import meet

    meet(context.svc, "a refund", "responses", "whole")
    context.recorded = outline(context.svc)
    for row in context.table:
        for mode in ("whole", "streamed"):
            visit = meet(None, row["case"], row["api"], mode)
            found = visit.ending, len(visit.exchanges)
            assert found == (row["ending"], int(row["requests"])), f"{row['case']}, {mode}: {found}"


@then("the clerk's runs without a recorder have recorded nothing")
def step_nothing(context):
    assert outline(context.svc) == context.recorded


@when("an Agents SDK clerk asks a model class of the program's own, with a plain _fetch_response")
def step_own_model(context):
    from support.frameworks.openai_agents_clerk import ask_own_model

    ask_own_model(context.svc)
