"""Plain loops on the real clients."""

import json

from behave import given, then, when
from support.model_server import Call, CodeRun, ImageGeneration, ModelServer, Reply, Thinking, Usage, WebSearch
from support.plain_loop import PLAN, SECRET, Loop

from cleveragents import Conversation, ValidationError

USAGE = Usage(input=50, output=12, cached=30)
HOSTED = {"a search": WebSearch, "code": CodeRun, "image generation": ImageGeneration}


def serve(context, script):
    context.provider = ModelServer(script).start()
    context.add_cleanup(context.provider.stop)


def weather_script(call_id=None):
    calls = [Call("weather", {"city": city}, id=call_id) for city in ("Oslo", "Rome")]
    return [
        Reply(thinking=Thinking("Two cities."), calls=calls, usage=USAGE, model="served-1"),
        Reply("Bring a hat.", usage=USAGE, model="served-1"),
        Reply("You are welcome.", usage=USAGE, model="served-1"),
    ]


def turns(context):
    return [decision for decision in context.svc.list_decisions(PLAN) if "response_id" in decision.metadata]


@given("a provider that asks for the weather in Oslo and Rome, and then answers twice")
@given('a provider that asks for the weather in Oslo and Rome, both with the id "{call_id}"')
def provider_of_weather(context, call_id=None):
    serve(context, weather_script(call_id))


@given('a provider that asks for the weather in Oslo and Rome, both with the id ""')
def provider_without_ids(context):
    serve(context, weather_script(""))


@given('a provider that always answers "{text}"')
def provider_of_one_answer(context, text):
    serve(context, lambda request: Reply(text))


@given('a provider whose reply "{text}" is {how}')
def provider_that_stops(context, text, how):
    replies = {
        "a refusal": Reply(refusal=text),
        "cut off": Reply(text, cut_off=True),
        "filtered": Reply(text, filtered=True),
    }
    serve(context, [replies[how]])


@given("a provider that runs {tool} twice, and fails the second time")
def provider_with_tools(context, tool):
    serve(context, [Reply("Done.", hosted=[HOSTED[tool]("one"), HOSTED[tool]("two", failed=True)])])


@when('a plain {api} loop, {mode}, hears "{texts}"')
def loop_hears(context, api, mode, texts):
    loop = Loop(context.svc, context.provider, api, mode)
    for text in texts.split('" and "'):
        loop.hear(text)


@when('a plain chat loop, {mode}, sends "{text}" twice over')
def loop_sends_again(context, mode, text):
    loop = Loop(context.svc, context.provider, "chat", mode)
    loop.messages = [{"role": "user", "content": text}]
    loop.ask()
    loop.ask()


@then("the loop's record is")
def record_is(context):
    found = [
        [each.decision_type, each.chosen_option, each.outcome.result if each.outcome else ""]
        for each in context.svc.list_decisions(PLAN)
    ]
    assert found == [list(row) for row in context.table], found


@then('the loop\'s turns ended with "{reasons}"')
def turns_ended(context, reasons):
    found = [turn.metadata["finish_reason"] for turn in turns(context)]
    assert found == reasons.split(", "), found


@then("each of the loop's turns has the messages, id, model and tokens of its exchange")
def turns_match_exchanges(context):
    for turn, exchange in zip(turns(context), context.provider.exchanges, strict=True):
        seen = dict(exchange.request.body)
        messages = seen.pop("input", None) or seen["messages"]
        seen["messages"] = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        seen = {name: value for name, value in seen.items() if name not in ("stream", "stream_options")}
        recorded = context.svc.get_context(turn.decision_id)
        assert recorded == seen, (recorded, seen)
        assert (
            turn.metadata["response_id"] == context.svc.get_native(turn.decision_id).reply["id"] == exchange.sent["id"]
        )
        assert (turn.metadata["model"], turn.metadata["served_by"]) == (seen["model"], "served-1")
        assert (turn.usage.input_tokens, turn.usage.output_tokens, turn.usage.cached_tokens) == (50, 12, 30), turn.usage


@then('the loop\'s first turn has the reasoning "{text}"')
def first_reasoning(context, text):
    assert turns(context)[0].actor_reasoning == text


@then("no header, query, timeout or unset keyword is in the loop's record")
def nothing_of_transport(context):
    assert context.provider.exchanges[0].request.headers["x-team"] == SECRET
    for decision in context.svc.list_decisions(PLAN):
        stored = decision.model_dump_json() + json.dumps(context.svc.get_context(decision.decision_id))
        assert not [word for word in (SECRET, "timeout", "top_p", "Omit", "NotGiven") if word in stored], stored


@then('the loop called "{name}" twice, with a success and then a failure')
def hosted_outcomes(context, name):
    found = [(each.call.name, each.outcome.success) for each in context.svc.list_decisions(PLAN) if each.call]
    assert found == [(name, True), (name, False)], found


@then('a turn with the reply {reply} is refused as "{words}"')
def unknown_reply(context, reply, words):
    try:
        Conversation(context.svc, PLAN).turn([{"role": "user", "content": "Hi"}], json.loads(reply))
    except ValidationError as error:
        assert words in str(error), error
    else:
        raise AssertionError("the reply was taken")
    assert context.svc.list_decisions(PLAN) == []
