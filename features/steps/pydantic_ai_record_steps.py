"""Pydantic AI is imported inside the steps, because Behave loads this file even where it is not installed."""

import json
import sqlite3
from datetime import UTC, datetime
from importlib import import_module

from behave import given, then, when
from support import frameworks
from support.model_server import (
    Call,
    CodeRun,
    ImageGeneration,
    McpCall,
    ModelServer,
    Reply,
    Thinking,
    Usage,
    WebSearch,
    clients,
)
from support.model_server.script import ONE_PIXEL_PNG

import cleveragents

REFUND = Call("refund", {"order": 7})
REPLIES = {
    "a refund": Reply(calls=[REFUND]),
    "a considered refund": Reply(calls=[REFUND], thinking=Thinking("It is due.", "c2lnbmVk")),
    "a receipt": Reply(calls=[Call("receipt")]),
    "two refunds with empty ids": Reply(calls=[Call("refund", {"order": order}, "") for order in (7, 8)]),
    "two refunds with one id": Reply(calls=[Call("refund", {"order": order}, "same") for order in (7, 8)]),
    "a server error": Reply(status=500),
    "a refusal": Reply(refusal="I will not."),
    "a filtered text": Reply("First you", filtered=True),
    "a text that is cut off": Reply("First you", cut_off=True),
    "a stream that breaks": Reply("First you pack.", breaks=True),
    "a failed search": Reply("Sorry.", hosted=[WebSearch("shops", failed=True)]),
    "a search": Reply("Sorry.", hosted=[WebSearch("shops")]),
    "failed code": Reply("Sorry.", hosted=[CodeRun("1/0", failed=True)]),
    "an image": Reply("Done.", hosted=[ImageGeneration("a cat")]),
    "a failed image": Reply("Done.", hosted=[ImageGeneration("a cat", failed=True)]),
    "an MCP call": Reply("Done.", hosted=[McpCall("ship", {"order": 7}, "shipped")]),
    "a failed MCP call": Reply("Done.", hosted=[McpCall("ship", {"order": 7}, "No van.", failed=True)]),
    "a flex reply": Reply("Done.", service_tier="flex", model="gpt-x", usage=Usage(20, 10, cached=8, reasoning=4)),
}


def shop_module():
    return import_module("support.frameworks.pydantic_ai_shop")


def run(context, prompt, mode="async", **options):
    recorder = frameworks.recorder_class("Pydantic AI")(context.svc, on_error=getattr(context, "on_error", "raise"))
    context.shop.run(recorder, prompt, mode, **options)


def turns(context):
    return [each for each in context.svc.list_decisions("plan") if each.metadata.get("model")]


@given("a Pydantic AI shop on {api:w} whose model gives {replies}")
def step_shop(context, api, replies):
    script = [Reply(each.strip('"')) if each[0] == '"' else REPLIES[each] for each in replies.split(", then ")]
    context.server = ModelServer(script).start()
    context.add_cleanup(context.server.stop)
    context.shop = shop_module().Shop(context.server, api)


@given("the shop's settings are {settings}")
def step_settings(context, settings):
    context.shop.settings = json.loads(settings)


@given("the shop has a capability that {acts}")
def step_capability(context, acts):
    context.shop.capabilities.append(shop_module().HOOKS[acts])


@given('the shop has an output validator that rejects "Go away."')
def step_validator(context):
    context.shop.reject_rude_answers()


@given("the shop lets its provider search and run code")
def step_hosted(context):
    context.shop.offer_hosted_tools()


@given("the shop lets its provider draw and call an MCP server")
def step_images_and_mcp(context):
    context.shop.offer_images_and_mcp()


@given('the shop falls back on the model "{model}"')
def step_fallback(context, model):
    context.shop.fall_back_on(model)


@given("the shop's refunds need approval")
def step_needs_approval(context):
    context.shop.needs_approval = True


@given("the shop's refunds are deferred as {kind}")
def step_deferred(context, kind):
    context.shop.deferred_as = kind


@given("the shop has a handler that {verdict}")
def step_handler(context, verdict):
    context.shop.review_within_the_run(shop_module().VERDICTS[verdict])


@given("the shop's refund names its order")
def step_names_order(context):
    context.shop.says = "refunded {order}"


@given("the shop's refund returns half an emoji")
def step_half_emoji(context):
    context.shop.says = "refunded \ud83d"


@given("the shop's refund returns {size:d} characters, and a context may have {limit:d} bytes")
def step_oversized(context, size, limit):
    context.shop.says = "x" * size
    context.backend.reopen(cleveragents.Settings(max_context_bytes=limit))


@given('the shop\'s store is locked during the refund, with on_error="{on_error}"')
def step_locked(context, on_error):
    context.svc = cleveragents.DecisionService(unit_of_work=cleveragents.UnitOfWork(context.backend.url, timeout=0.4))
    context.add_cleanup(context.svc.close)
    context.on_error, context.lock = on_error, sqlite3.connect(context.backend.path, check_same_thread=False)
    context.add_cleanup(context.lock.close)
    context.shop.after_refund = lambda: context.lock.execute("BEGIN IMMEDIATE")


@given("the shop's store is free again by request {number:d}")
def step_unlocked_later(context, number):
    script = context.server.script

    def answer(request):
        if request.number == number:
            context.lock.rollback()
        return script[request.number - 1]

    context.server.script = answer


@when("the shop's store is free again, and its run is resumed")
def step_resume_after_lock(context):
    context.lock.rollback()
    run(context, None)


@when('the shop is asked "{prompt}"')
@when('the shop is asked "{prompt}", {mode}')
def step_ask(context, prompt, mode="async"):
    run(context, prompt, mode)


@when('the shop serves the user "{user}" with the metadata {metadata}')
def step_ask_as(context, user, metadata):
    run(context, "Hello", user_id=user, metadata=json.loads(metadata))


@when('after a restart of the shop, "{person}" {verdict}')
@when('after a restart of the shop, "{person}" {verdict} and says "{prompt}"')
def step_review(context, person, verdict, prompt=None):
    context.backend.reopen()
    (call,) = context.shop.output.approvals
    results = context.shop.output.build_results(approvals={call.tool_call_id: shop_module().VERDICTS[verdict]})
    results.answered_by[call.tool_call_id] = person
    context.reviewed_at = datetime.now(UTC)
    run(context, prompt, deferred_tool_results=results)


@when('"{person}" {verdict}, the shop dies in its refund, and it is resumed with the same answer')
def step_review_and_crash(context, person, verdict):
    def die():
        context.svc.close()
        raise ConnectionError

    shop, history = context.shop, list(context.shop.messages)
    shop.after_refund = die
    step_review(context, person, verdict)
    shop.after_refund, shop.messages = lambda: None, history
    step_review(context, person, verdict)


@when('the shop restarts and is given the result "{result}"')
def step_external_result(context, result):
    context.backend.reopen()
    (call,) = context.shop.output.calls
    run(context, None, deferred_tool_results=context.shop.output.build_results(calls={call.tool_call_id: result}))


@when("the shop is resumed with an approval, the user_id {user} and answered_by {named}")
def step_resume_as(context, user, named):
    results = context.shop.output.build_results(approve_all=True, answered_by=json.loads(named))
    run(context, None, deferred_tool_results=results, user_id=json.loads(user))


@then("the shop's run ended with {error}")
def step_ended(context, error):
    found = context.shop.error
    assert (type(found).__name__ if found else "no error") == error, repr(found)


@then("the shop refunded the orders {orders}")
def step_refunds(context, orders):
    assert sorted(context.shop.refunds) == json.loads(orders), context.shop.refunds


@then('the shop\'s {event} is by "{actor}"')
@then('the shop\'s {event} is by "{actor}", for the reason "{reason}"')
def step_event(context, event, actor, reason=""):
    (found,) = [each for each in context.svc.list_decisions("plan") if each.metadata.get("event") == event]
    assert (found.actor, found.rationale or "") == (actor, reason), (found.actor, found.rationale)


@then("the shop's refund is timed from after the review")
def step_timed(context):
    outcome = [each for each in context.svc.list_decisions("plan") if each.call][-1].outcome
    assert context.reviewed_at <= outcome.started_at <= outcome.ended_at, outcome


@then("the shop's turns have what the server saw and sent")
def step_as_served(context):
    for turn, exchange in zip(turns(context), context.server.exchanges, strict=True):
        body, stored = exchange.request.body, context.svc.get_context(turn.decision_id)
        assert (stored["model"], stored["settings"]["max_tokens"]) == (body["model"], token_limit(body))
        tools = [tool.get("function", tool) for tool in body["tools"]]
        sent = {tool["name"]: tool.get("parameters", tool.get("input_schema")) for tool in tools}
        assert {tool["name"]: tool["parameters"] for tool in stored["tools"]} == sent
        parts = [part for message in stored["messages"] for part in message["parts"]]
        told = [part["content"] for part in parts if part["part_kind"] == "tool-return"]
        assert told == [each if isinstance(each, str) else each[0]["text"] for each in exchange.request.tool_results]
        assert stored["system"] == "Be kind." and "Be kind." in json.dumps(body)
        assert turn.metadata["response_id"] == exchange.sent["id"]
        assert (turn.usage.input_tokens, turn.usage.output_tokens) == (20, 10)
        assert turn.duration is not None
        assert clients.API_KEY not in repr((stored, context.svc.get_native(turn.decision_id)))
    assert [turn.metadata["finish_reason"] for turn in turns(context)] == ["tool_calls", "stop"]


def token_limit(body):
    return body.get("max_tokens") or body.get("max_completion_tokens") or body.get("max_output_tokens")


@then("the shop's native replies are Pydantic AI's own responses again")
def step_native_replies(context):
    from pydantic_ai.messages import ModelMessagesTypeAdapter

    natives = [context.svc.get_native(turn.decision_id).reply for turn in turns(context)]
    rebuilt = ModelMessagesTypeAdapter.validate_json(json.dumps(natives))
    originals = [message for message in context.shop.messages if message.kind == "response"]
    for name in ("parts", "usage", "model_name", "provider_name", "provider_response_id", "finish_reason"):
        assert [getattr(each, name) for each in rebuilt] == [getattr(each, name) for each in originals], name
    assert context.shop.api == "chat" or rebuilt[0].parts[0].signature == "c2lnbmVk"


@then("the shop's receipt is the tool's own ToolReturn again, and its refund has no native result")
def step_native_result(context):
    from pydantic import TypeAdapter
    from pydantic_ai import ToolReturn

    receipt, refund, _ = turns(context)
    fields = {"return_value": receipt.outcome.result, **context.svc.get_native(receipt.decision_id).result}
    rebuilt, original = TypeAdapter(ToolReturn).validate_json(json.dumps(fields)), shop_module().RECEIPT
    assert (rebuilt.return_value, rebuilt.metadata, rebuilt.content[0]) == ("printed", [7], "Here:")
    assert rebuilt.content[1].data == original.content[1].data
    assert context.svc.get_native(refund.decision_id).result is None


@then("the shop's last turn has the metadata {expected}")
def step_metadata(context, expected):
    expected, found = json.loads(expected), turns(context)[-1].metadata
    assert {name: found.get(name) for name in expected} == expected, found


@then("the shop's last turn says what was altered")
def step_altered(context):
    assert turns(context)[-1].metadata["altered"]


@then('the shop\'s last turn keeps the partial text "{text}"')
def step_partial(context, text):
    assert turns(context)[-1].rationale.startswith(text), turns(context)[-1]


@then("the shop's first call {ended:w}")
def step_call_ended(context, ended):
    outcome = turns(context)[0].outcome
    assert outcome.success is {"succeeded": True, "failed": False}[ended], outcome


@then("the shop's first call has the arguments {arguments}")
def step_arguments(context, arguments):
    assert turns(context)[0].call.arguments == json.loads(arguments), turns(context)[0].call


@then("the shop's native reply has the image that the provider drew")
def step_image(context):
    from pydantic_ai.messages import ModelMessagesTypeAdapter

    native = context.svc.get_native(turns(context)[0].decision_id).reply
    (response,) = ModelMessagesTypeAdapter.validate_json(json.dumps([native]))
    assert [image.base64 for image in response.images] == [ONE_PIXEL_PNG], response


@then('the shop\'s calls are by "{actors}"')
def step_call_actors(context, actors):
    found = [each.actor for each in context.svc.list_decisions("plan") if each.call]
    assert found == actors.split('" and "'), found


@then("the shop's plan has the labels {labels}")
def step_labels(context, labels):
    assert context.svc.get_labels("plan") == json.loads(labels), context.svc.get_labels("plan")
