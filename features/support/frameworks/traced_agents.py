"""`python traced_agents.py FRAMEWORK MODEL_URL DATABASE`: a program that records only through its spans.

It is a program of its own because a process has one tracer provider. It has no exporter, and never flushes.
"""

import asyncio
import sys

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from cleveragents import DecisionService, UnitOfWork
from cleveragents.integrations.opentelemetry import DecisionRecorder

INSTRUCTIONS, TASK = "You are a weather agent.", "Weather in Paris and Atlantis?"


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    if city == "Atlantis":
        raise ValueError("no such city")
    return f"sunny in {city}"


def strands(url):
    from strands import Agent, tool
    from strands.models.openai import OpenAIModel

    def agent(name, *tools):
        model = OpenAIModel(client_args={"base_url": url, "api_key": "none"}, model_id="mock")
        return Agent(model, name=name, system_prompt=INSTRUCTIONS, tools=list(tools), callback_handler=None)

    @tool
    def ask_expert(task: str) -> str:
        """Ask the expert."""
        return str(agent("expert")(task)).strip()

    agent("weather", tool(get_weather), ask_expert)(TASK)


def agent_framework(url):
    from agent_framework import Agent
    from agent_framework.openai import OpenAIChatCompletionClient

    def agent(name, *tools):
        client = OpenAIChatCompletionClient(base_url=url, api_key="none", model="mock")
        return Agent(client=client, name=name, instructions=INSTRUCTIONS, tools=list(tools))

    async def main():
        await agent("weather", get_weather, agent("expert").as_tool(name="ask_expert")).run(TASK)

    asyncio.run(main())


if __name__ == "__main__":
    framework, model_url, database = sys.argv[1:]
    provider = TracerProvider()
    provider.add_span_processor(DecisionRecorder(DecisionService(None, UnitOfWork(database)), "traced"))
    trace.set_tracer_provider(provider)
    {"Strands": strands, "Agent Framework": agent_framework}[framework](model_url)
