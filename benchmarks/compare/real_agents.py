"""One agent in each framework, with the real OpenAI client. Each function returns one that runs it."""

import asyncio

from features.support.model_server import clients

MOST_TURNS = 100_000


def langgraph(server, chat, recorder):
    from langchain.agents import create_agent

    agent = create_agent(clients.langchain_model(server, "chat"), [chat.act], system_prompt=chat.system)
    config = {"callbacks": [recorder] if recorder else [], "recursion_limit": MOST_TURNS}
    return lambda: agent.invoke({"messages": [("user", chat.task)]}, config)["messages"][-1].text


def pydantic_ai(server, chat, recorder):
    from pydantic_ai import Agent, UsageLimits

    model, capabilities = clients.pydantic_ai_model(server, "chat"), [recorder] if recorder else []
    agent = Agent(model, instructions=chat.system, tools=[chat.act], capabilities=capabilities)
    return lambda: asyncio.run(agent.run(chat.task, usage_limits=UsageLimits(request_limit=None))).output


def openai_agents(server, chat, recorder):
    from agents import Agent, Runner, function_tool

    model = clients.openai_agents_model(server, "chat")
    agent = Agent("agent", instructions=chat.system, model=model, tools=[function_tool(chat.act)])
    return lambda: asyncio.run(Runner.run(agent, chat.task, hooks=recorder, max_turns=MOST_TURNS)).final_output


AGENTS = {"LangGraph": langgraph, "Pydantic AI": pydantic_ai, "OpenAI Agents": openai_agents}
