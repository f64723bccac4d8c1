import asyncio
from hashlib import sha256

from behave import then, when
from support.frameworks import recorder_class
from support.model_server import Call, ModelServer, Reply, clients

from cleveragents.codec.contexts.compression import zstd
from cleveragents.codec.native_phrases import COMMON_PHRASES


def act(step: int) -> str:
    """Do the next thing."""
    return f"ok {step}"


def run_langgraph(server, api, recorder):
    from langchain.agents import create_agent

    create_agent(clients.langchain_model(server, api), [act]).invoke({"messages": "Go"}, {"callbacks": [recorder]})


def run_pydantic_ai(server, api, recorder):
    from pydantic_ai import Agent

    asyncio.run(Agent(clients.pydantic_ai_model(server, api), tools=[act], capabilities=[recorder]).run("Go"))


def run_openai_agents(server, api, recorder):
    from agents import Agent, Runner, function_tool

    agent = Agent("clerk", model=clients.openai_agents_model(server, api), tools=[function_tool(act)])
    asyncio.run(Runner.run(agent, "Go", hooks=recorder))


RUNS = {"LangGraph": run_langgraph, "Pydantic AI": run_pydantic_ai, "OpenAI Agents": run_openai_agents}


@when("an agent in {framework} takes {count:d} tiny steps through {api}")
def tiny_steps(context, framework, count, api):
    script = [Reply(calls=[Call("act", {"step": step})]) for step in range(count)]
    with ModelServer([*script, Reply("Done")]) as server:
        RUNS[framework](server, api, recorder_class(framework)(context.svc))


@then("each of its {count:d} native replies is stored in at most {most:d} bytes")
def native_sizes(context, count, most):
    sizes = [size for (size,) in context.backend.sql("SELECT length(native) FROM cleveragents_entries") if size]
    assert len(sizes) == count and max(sizes) <= most, sizes


@then('the SHA-256 of the common phrases is "{digest}"')
def phrases_are_pinned(context, digest):
    assert sha256(COMMON_PHRASES).hexdigest() == digest, "Stored native values cannot be read with other phrases"


@then("zstd gives '{text}' for the entry, with the common phrases, its body and its data")
def read_by_hand(context, text):
    ((native, body, data),) = context.backend.sql("SELECT native, body, data FROM cleveragents_entries")
    dictionary = zstd.ZstdDict(COMMON_PHRASES + (body + data).encode(), is_raw=True)
    assert zstd.decompress(native, dictionary.as_prefix).decode() == text
