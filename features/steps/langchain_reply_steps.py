"""The frameworks are imported inside the steps, since Behave loads this file even where none is installed."""

import asyncio
import json
from datetime import datetime
from unittest import TestCase

from behave import given, then, when
from support import frameworks
from support.model_server import Call, ImageGeneration, McpApproval, ModelServer, Reply, Thinking, WebSearch, clients

HELLO = {"messages": [("user", "Hello")]}
RAINFALL = Call("rainfall", {"city": "Oslo"})
REPLIES = {
    "answers": Reply,
    "refuses with": lambda text: Reply(refusal=text),
    "cuts off after": lambda text: Reply(text, cut_off=True),
    # The connection drops halfway through the events, so the calls put all of the text before that.
    "drops the connection after": lambda text: Reply(text, calls=[RAINFALL] * 2, breaks=True),
    "draws": lambda text: Reply("Done.", hosted=[ImageGeneration(text)]),
    "fails to draw": lambda text: Reply("Done.", hosted=[ImageGeneration(text, failed=True)]),
    "searches for": lambda text: Reply("Done.", hosted=[WebSearch(text)]),
    "fails to search for": lambda text: Reply("Done.", hosted=[WebSearch(text, failed=True)]),
}


def provide(context, api, script, **options):
    context.server = ModelServer(script).start()
    context.add_cleanup(context.server.stop)
    context.chat_model = clients.langchain_model(context.server, api, **options)
    context.run_config = {"callbacks": [frameworks.recorder_class("LangGraph")(context.svc, "plan")]}


def turns(context):
    return context.svc.list_decisions("plan", after=0)


@given('LangChain\'s provider on the {api} API signs its thinking "{signature}" and asks for the rainfall')
def step_signed_thinking(context, api, signature):
    provide(context, api, [Reply(thinking=Thinking("Look it up.", signature), calls=[RAINFALL]), Reply("Wet.")])


@given('LangChain\'s provider on the {api} API {does} "{text}"')
def step_provider(context, api, does, text):
    provide(context, api, [REPLIES[does](text)])


@given("a LangChain model on the {api} API whose {setting} is {value}")
def step_model_setting(context, api, setting, value):
    provide(context, api, [Reply("Hi.")], **{setting: json.loads(value)})


@when("a LangChain agent is run {how}, and loses its connection")
def step_broken_run(context, how):
    from openai import APIConnectionError

    with TestCase().assertRaises(APIConnectionError):
        step_run_agent(context, how)


@when("a LangChain agent is run {how}")
def step_run_agent(context, how):
    from langchain.agents import create_agent
    from langchain_core.tools import tool

    @tool(response_format="content_and_artifact")
    def rainfall(city: str):
        """The rain in a city."""
        context.tool_ran_at = datetime.now().astimezone()
        return "wet", {"mm": 3}

    agent, modes = create_agent(context.chat_model, [rainfall]), ["messages", "values"]

    async def stream():
        return [event async for event in agent.astream(HELLO, context.run_config, stream_mode=modes)]

    runs = {
        "plainly": lambda: agent.invoke(HELLO, context.run_config),
        "as a stream": lambda: list(agent.stream(HELLO, context.run_config, stream_mode=modes))[-1][1],
        "as an async stream": lambda: asyncio.run(stream())[-1][1],
    }
    context.graph_messages = runs[how]()["messages"]


@when("the program leaves LangChain's stream after the first word")
def step_leave_stream(context):
    stream = context.chat_model.stream("Hello", context.run_config)
    next(chunk for chunk in stream if chunk.text)
    stream.close()


@when("a LangChain agent is cancelled just after the model has answered")
def step_cancel(context):
    from langchain.agents import create_agent
    from langchain.agents.middleware import wrap_model_call

    async def run():
        @wrap_model_call
        async def linger(request, handler):
            await handler(request)
            running.cancel()
            await asyncio.Event().wait()

        agent = create_agent(context.chat_model, middleware=[linger])
        running = asyncio.create_task(agent.ainvoke(HELLO, context.run_config))
        await asyncio.wait([running])

    asyncio.run(run())


@when('LangChain\'s provider asks for leave to call "{name}", and a person {gives} it')
def step_hosted_approval(context, name, gives):
    from langchain_core.messages import HumanMessage

    approve = {"approves": True, "rejects": False}[gives]
    ran = {"type": "mcp_call", "id": "mcp_1", "approval_request_id": "ask", "name": name, "output": "paid"}
    ran |= {"server_label": "shop", "arguments": "{}", "status": "completed"}
    last = Reply(raw={"output": [ran]}) if approve else Reply("Not paid.")
    provide(context, "responses", [Reply(hosted=[McpApproval(name, id="ask")]), last])
    asking = context.chat_model.invoke("Hello", context.run_config)
    verdict = HumanMessage([{"type": "mcp_approval_response", "approve": approve, "approval_request_id": "ask"}])
    context.chat_model.invoke([HumanMessage("Hello"), asking, verdict], context.run_config)


@then('LangChain\'s call of "{name}" has the verdict "{verdict}" under it, and the result "{result}"')
def step_hosted_verdict(context, name, verdict, result):
    (call,) = (each for each in turns(context) if each.metadata.get("tool") == name)
    (said,) = (each for each in turns(context) if each.decision_type == "user_intervention")
    assert (said.parent_decision_id, said.chosen_option) == (call.decision_id, verdict), said
    assert call.outcome.result == result, call.outcome


@then('LangChain\'s last turn says "{text}" and ended with "{reason}"')
def step_last_turn(context, text, reason):
    last = turns(context)[-1]
    assert (last.chosen_option, last.metadata["finish_reason"]) == (text, reason), last


@then('LangChain\'s last turn failed, having brought "{text}"')
def step_partial_turn(context, text):
    last = turns(context)[-1]
    assert (last.outcome.success, last.rationale) == (False, text), last


@then('LangChain\'s record has a call of {tool} with the {argument} "{value}", which {went}')
def step_hosted_call(context, tool, argument, value, went):
    call = turns(context)[0]
    assert (call.metadata["tool"], call.metadata["arguments"][argument]) == (tool, value), call
    assert call.outcome.success is {"worked": True, "failed": False}[went], call.outcome
    assert call.outcome.result or went == "failed"


@then('LangChain\'s reply comes back from the record with the signature "{signature}"')
def step_native_reply(context, signature):
    from langchain_core.messages import AIMessage

    reply = AIMessage(**context.svc.get_native(turns(context)[0].decision_id).reply)
    assert reply == context.graph_messages[1], (reply, context.graph_messages[1])
    assert signature in reply.content[0].values(), reply


@then("LangChain's tool message comes back from the record with an artifact of {mm:d} mm")
def step_native_result(context, mm):
    from langchain_core.messages import ToolMessage

    message = ToolMessage(**context.svc.get_native(turns(context)[0].decision_id).result)
    assert message == context.graph_messages[2] and message.artifact == {"mm": mm}, message


@then("LangChain's model calls have durations, and the tool's times lie between them")
def step_times(context):
    call, answer = turns(context)
    assert call.metadata["duration_ms"] > 0 and answer.metadata["duration_ms"] > 0
    asked, asked_again = (datetime.fromisoformat(each.metadata["timestamp"]) for each in (call, answer))
    assert asked <= call.outcome.started_at <= context.tool_ran_at <= call.outcome.ended_at <= asked_again


@then('LangChain\'s record and the provider both have the tool "{tool}", and {value} as {setting}')
def step_settings(context, tool, value, setting):
    seen, recorded = context.server.exchanges[0].request.body, context.svc.get_context(turns(context)[0].decision_id)
    assert seen[setting] == recorded["settings"][setting] == json.loads(value), recorded
    (kept,), (sent,) = ([each.get("function", each) for each in side["tools"]] for side in (recorded, seen))
    assert kept["name"] == tool and kept.items() <= sent.items(), (kept, sent)
