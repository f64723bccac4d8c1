"""Plain loops on the real clients."""

import asyncio
import json
from collections import UserDict

from behave import given, then, when
from support.model_server import (
    Call,
    CodeRun,
    ImageGeneration,
    McpApproval,
    ModelServer,
    Reply,
    Thinking,
    Usage,
    WebSearch,
    clients,
)
from support.plain_loop import PLAN, SECRET, Loop

from cleveragents import Conversation, DecisionService, Settings, ValidationError, export_plan, import_file
from cleveragents.codec.dialects import read_reply
from cleveragents.codec.storable import storable

USAGE = Usage(input=50, output=12, cached=30)
HOSTED = {"a search": WebSearch, "code": CodeRun, "image generation": ImageGeneration}


def serve_script(context, script):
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
    serve_script(context, weather_script(call_id))


@given('a provider that asks for the weather in Oslo and Rome, both with the id ""')
def provider_without_ids(context):
    serve_script(context, weather_script(""))


@given('a provider that always answers "{text}"')
def provider_of_one_answer(context, text):
    serve_script(context, lambda request: Reply(text))


@given('a provider whose reply "{text}" is {how}')
def provider_that_stops(context, text, how):
    replies = {
        "a refusal": Reply(refusal=text),
        "cut off": Reply(text, cut_off=True),
        "filtered": Reply(text, filtered=True),
    }
    serve_script(context, [replies[how]])


@given("a provider that runs {tool} twice, and fails the second time")
def provider_with_tools(context, tool):
    serve_script(context, [Reply("Done.", hosted=[HOSTED[tool]("one"), HOSTED[tool]("two", failed=True)])])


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


@then('the loop\'s ATIF steps are from "{sources}"')
def atif_sources(context, sources):
    export_plan(context.svc, PLAN, path := context.tmp / "loop.json", format="atif")
    found = [step["source"] for step in json.loads(path.read_text())["steps"]]
    assert found == sources.split(", "), found


@when("the loop's plan is replaced by an import of its last request")
def import_last_request(context):
    (path := context.tmp / "request.json").write_text(json.dumps(context.provider.exchanges[-1].request.body))
    context.svc.delete_plan(PLAN)
    import_file(context.svc, path, plan_id=PLAN)


@given('a provider that thinks "{thought}", says "{text}" and asks for the weather in Oslo')
def provider_that_thinks(context, thought, text):
    calls = [Call("weather", {"city": "Oslo"})]
    serve_script(context, [Reply(text, thinking=Thinking(thought), calls=calls, usage=USAGE, model="served-1")])


@given('a provider on {api} that calls refund in the namespace "{namespace}"')
def provider_with_namespace(context, api, namespace):
    use = {"type": "tool_use", "id": "1", "name": "refund", "input": {"order": 7}, "toolset_name": namespace}
    raw = {"content": [use]} if api == "messages" else {}
    serve_script(context, [Reply(calls=[Call("refund", {"order": 7}, namespace=namespace)], raw=raw)])


@given('a provider on {api} that calls the custom tool {name} with "{text}"')
def provider_with_custom_tool(context, api, name, text):
    if api == "chat":
        call = {"type": "custom", "id": "1", "custom": {"name": name, "input": text}}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
        raw = {"choices": [{"index": 0, "finish_reason": "tool_calls", "message": message}]}
    else:
        call = {"type": "custom_tool_call", "id": "ctc_1", "call_id": "1", "name": name, "input": text}
        raw = {"output": [call | {"namespace": "db"}]}
    serve_script(context, [Reply(raw=raw)])


@then("the reader finds only the call {name}, with the arguments {arguments} and the namespace {namespace}")
def reader_finds_call(context, name, arguments, namespace):
    found = [(call.name, call.arguments, (call.metadata or {}).get("namespace")) for call in context.answer.reply.calls]
    assert found == [(name, json.loads(arguments), json.loads(namespace))], found


@when("{framework} asks it through {api}")
def framework_asks(context, framework, api):
    if framework == "Pydantic AI":
        from pydantic_ai.direct import model_request
        from pydantic_ai.messages import ModelRequest
        from pydantic_ai.models import ModelRequestParameters
        from pydantic_ai.native_tools import CodeExecutionTool, WebSearchTool

        model = clients.pydantic_ai_model(context.provider, api)
        # Pydantic AI drops Anthropic's calls of a tool that the request did not declare.
        tools = ModelRequestParameters(native_tools=[WebSearchTool(), CodeExecutionTool()] if api == "messages" else [])
        reply = asyncio.run(
            model_request(model, [ModelRequest.user_text_prompt("Help")], model_request_parameters=tools)
        )
    elif framework == "the provider's client":
        loop = Loop(context.svc, context.provider, api, "not streamed")
        loop.messages = [{"role": "user", "content": "Help"}]
        reply = loop.ask()
    else:
        options = {"output_version": "v1"} if "standard blocks" in framework else {}
        reply = clients.langchain_model(context.provider, api, **options).invoke("Help")
    context.answer = read_reply(storable(reply))


@then('the reader finds the thought "{thought}", the text "{text}" and the call {name} {arguments}')
def reader_finds_parts(context, thought, text, name, arguments):
    reply = context.answer.reply
    found = reply.reasoning, reply.text, [(call.name, call.arguments) for call in reply.calls]
    assert found == (thought, text, [(name, json.loads(arguments))]), reply


@then('the reader finds that it ended with "{reason}", and the exchange\'s id, model and tokens')
def reader_finds_facts(context, reason):
    reply, usage = context.answer.reply, context.answer.reply.usage
    found = reply.finish_reason, reply.response_id, reply.served_by
    assert found == (reason, context.provider.exchanges[0].sent["id"], "served-1"), reply
    assert (usage.input_tokens, usage.output_tokens, usage.cached_tokens) == (50, 12, 30), reply


@then('the reader finds the text "{text}", ended with "{reason}"')
def reader_finds_ending(context, text, reason):
    assert (context.answer.reply.text, context.answer.reply.finish_reason) == (text, reason), context.answer.reply


@then("the reader finds two calls, with a success and then a failure")
def reader_finds_outcomes(context):
    answer = context.answer
    assert len(answer.reply.calls) == 2, answer
    assert {index: result.success for index, result in answer.results.items()} == {0: True, 1: False}, answer


@given('a provider that asks leave to call {tool}, and reports "{output}" if it may')
def provider_that_asks_leave(context, tool, output):
    ran = {"type": "mcp_call", "id": "mcp_1", "approval_request_id": "leave_1", "server_label": "shop"}
    ran |= {"name": tool, "arguments": "{}", "output": output, "status": "completed"}
    text = {"type": "output_text", "text": "Done.", "annotations": []}
    done = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [text]}

    def script(request):
        if request.number == 1:
            return Reply(hosted=[McpApproval(tool, id="leave_1")])
        return Reply(raw={"output": [ran, done] if request.body["input"][0]["approve"] else [done]})

    serve_script(context, script)


@when('a plain loop on Responses hears "{text}", and the call is {verdict}')
def loop_with_approval(context, text, verdict):
    loop = Loop(context.svc, context.provider, "responses", "with previous_response_id")
    loop.messages = text
    asked = loop.ask()
    answer = {"type": "mcp_approval_response", "approval_request_id": asked.output[0].id}
    loop.messages, loop.request["previous_response_id"] = [answer | {"approve": verdict == "approved"}], asked.id
    loop.ask()


@when("a plain loop asks for two refunds, and finance approves the first and rejects the second")
def reviewed_loop(context):
    chat, messages = Conversation(context.svc, PLAN), [{"role": "user", "content": "Refund me"}]
    uses = [{"type": "tool_use", "id": str(due), "name": "refund", "input": {"sum": due}} for due in (40, 900)]
    messages.append({"role": "assistant", "content": uses})
    chat.turn(messages[:1], messages[1])
    chat.review("40", approved=True, actor="finance")
    chat.review("900", approved=False, actor="finance", reason="Too much")
    results = [
        {"type": "tool_result", "tool_use_id": "40", "content": "Refunded"},
        {"type": "tool_result", "tool_use_id": "900", "content": "Rejected", "is_error": True},
    ]
    chat.turn([*messages, {"role": "user", "content": results}], {"role": "assistant", "content": "Done."})


@then('both of the loop\'s reviews are by "{actor}"')
def reviews_by(context, actor):
    assert [each.actor for each in context.svc.list_by_type(PLAN, "user_intervention")] == [actor, actor]


CHANGES = {
    "only adds messages": lambda messages: None,
    "rewords an earlier message": lambda messages: messages[0]["content"][0].update(text="Reworded"),
    "turns an earlier 1 into true": lambda messages: messages[0]["content"][0].update(weight=True),
    "turns an earlier 1 into 1.0": lambda messages: messages[0]["content"][0].update(weight=1.0),
    "reorders an earlier message": lambda messages: messages[0].update(role=messages[0].pop("role")),
    "drops the oldest message": lambda messages: messages.pop(0),
    "makes an earlier block a mapping": lambda messages: messages[0].update(content=[UserDict(text="Hi")]),
}


@when("a plain loop takes three turns with one list of messages, and before the last it {changes}")
def loop_that_changes_messages(context, changes):
    # A redactor, even one that hides nothing, takes another way to the store.
    services = context.svc, DecisionService(Settings(redact=str))
    chats, context.sent = [Conversation(svc, PLAN) for svc in services], []
    messages = [{"role": "user", "content": [{"type": "text", "text": "Hi", "weight": 1}]}]
    for number in range(3):
        if number == 2:
            CHANGES[changes](messages)
        reply = {"role": "assistant", "content": f"Answer {number}"}
        sent = json.dumps({"messages": messages}, separators=(",", ":"), default=dict)
        context.sent += [(chat.svc, *chat.turn(messages, reply), sent) for chat in chats]
        messages += [reply, {"role": "user", "content": f"Question {number}"}]


@then("each of those turns has the very JSON that was sent for it")
def turns_as_sent(context):
    for svc, turn, sent in context.sent:
        assert svc.get_context_bytes(turn.decision_id).decode() == sent
