"""One scripted run through each real client and framework, recorded live and then saved as its users save it."""

import json

from support.model_server import Call, McpCall, Reply, Thinking, Usage, WebSearch, clients

from cleveragents import Conversation

TASK = "What do I pack for Oslo?"
PLAN = "live"


def script(api):
    hosted = {
        "responses": [WebSearch("Oslo"), McpCall("stock", {"item": "hat"}, "2 left")],
        "messages": [WebSearch("Oslo")],
    }
    calls = [Call("weather", {"city": "Oslo"}), Call("weather", {"city": "Bergen"})]
    return [
        Reply("I will look.", thinking=Thinking("It may rain."), hosted=hosted.get(api, ()), calls=calls),
        Reply("Bring a coat.", thinking=Thinking("It rains."), usage=Usage(input=50, output=7, cached=30)),
    ]


def weather(city: str) -> str:
    """The weather in a city."""
    return f"rain in {city}"


def anthropic_loop(svc, server, api):
    client, conversation = clients.anthropic_client(server), Conversation(svc, PLAN)
    request = {"model": clients.MODELS[api], "max_tokens": 99, "system": "Be brief."}
    messages = [{"role": "user", "content": TASK}]
    whole = [*messages]
    while True:
        reply = client.messages.create(messages=messages, **request)
        conversation.turn(messages, reply, **request)
        calls = [block for block in reply.content if block.type == "tool_use"]
        said = {"role": "assistant", "content": reply.to_dict(mode="json")["content"]}
        if not calls:
            break
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": weather(**call.input)} for call in calls]
        messages = [*messages, said, {"role": "user", "content": results}]
        whole += [reply.to_dict(mode="json"), messages[-1]]
    response = reply.to_dict(mode="json")
    return _exchange(request, "messages", messages, [said], response) | {"whole replies": [*whole, response]}


def responses_loop(svc, server, api):
    client, conversation = clients.openai_client(server), Conversation(svc, PLAN)
    request = {"model": clients.MODELS[api], "instructions": "Be brief."}
    items = [{"role": "user", "content": TASK}]
    whole = [*items]
    while True:
        reply = client.responses.create(input=items, **request)
        conversation.turn(items, reply, **request)
        calls = [item for item in reply.output if item.type == "function_call"]
        response = reply.to_dict(mode="json")
        if not calls:
            break
        results = [
            {"type": "function_call_output", "call_id": call.call_id, "output": weather(**json.loads(call.arguments))}
            for call in calls
        ]
        items = [*items, *response["output"], *results]
        whole += [response, *results]
    return _exchange(request, "input", items, response["output"], response) | {"whole replies": [*whole, response]}


def _exchange(request, key, sent, said, response):
    return {
        "a list": [*sent, *said],
        "a request": {**request, key: [*sent, *said]},
        "request and response": {"request": {**request, key: sent}, "response": response},
        "a pair": [{**request, key: sent}, response],
        "messages and their last response": {**request, key: [*sent, *said], "response": response},
    }


def langchain_agent(svc, server, api):
    from langchain.agents import create_agent
    from langchain_core.load import dumpd
    from langchain_core.messages import messages_to_dict

    from cleveragents.integrations.langchain import DecisionRecorder

    agent = create_agent(clients.langchain_model(server, api), [weather])
    state = agent.invoke({"messages": TASK}, {"callbacks": [DecisionRecorder(svc, PLAN)]})
    return {
        "messages_to_dict": messages_to_dict(state["messages"]),
        "dumpd": dumpd(state),
        "model_dump": [message.model_dump(mode="json") for message in state["messages"]],
    }


def pydantic_ai_agent(svc, server, api):
    from pydantic_ai import Agent, capabilities

    from cleveragents.integrations.pydantic_ai import DecisionRecorder

    model, recorder = clients.pydantic_ai_model(server, api), DecisionRecorder(svc, PLAN)
    # Pydantic AI drops the call of a provider's tool that the agent was not given.
    hosted = [] if api == "chat" else [capabilities.WebSearch()]
    result = Agent(model, instructions="Be brief.", tools=[weather], capabilities=[recorder, *hosted]).run_sync(TASK)
    return {"all_messages_json": json.loads(result.all_messages_json())}


def openai_agent(svc, server, api):
    from agents import Agent, Runner, function_tool

    from cleveragents.integrations.openai_agents import DecisionRecorder

    agent = Agent("packer", model=clients.openai_agents_model(server, api), tools=[function_tool(weather)])
    return {"to_input_list": Runner.run_sync(agent, TASK, hooks=DecisionRecorder(svc, PLAN)).to_input_list()}


PROGRAMS = {
    "the anthropic client": anthropic_loop,
    "the openai client": responses_loop,
    "LangChain": langchain_agent,
    "Pydantic AI": pydantic_ai_agent,
    "OpenAI Agents": openai_agent,
}
