import asyncio

from pydantic_ai import Agent
from pydantic_ai.usage import UsageLimits

from ..frameworks.pydantic_ai_driver import show_errors_to_model
from ..model_server import clients
from . import HELPER_SYSTEM, BaseAgent


class FrameworkAgent(BaseAgent):
    def build(self, server, api, system, tools, helper_tools, settings):
        model = clients.pydantic_ai_model(server, api, settings=settings)
        common = {"capabilities": [self.recorder] if self.recorder else [], "retries": 100}

        async def delegate(task: str) -> str:
            """Have a helper do a task."""
            return self.instead_of_helper.get(task) or (await helper.run(task)).output

        tools, helper_tools = ([*map(show_errors_to_model, each)] for each in (tools, helper_tools))
        if helper_tools:
            helper = Agent(model, name="helper", instructions=HELPER_SYSTEM, tools=helper_tools, **common)
            tools.append(delegate)
        self.agent = Agent(model, name="buyer", instructions=system, tools=tools, **common)

    def say(self, text, history, thread):
        with asyncio.Runner():
            result = self.agent.run_sync(text, **_options(history, thread))
        return result.output, result.all_messages()

    async def say_async(self, text, history, thread, is_streamed):
        if is_streamed:
            async with self.agent.run_stream_events(text, **_options(history, thread)) as stream:
                result = [event async for event in stream][-1].result
        else:
            result = await self.agent.run(text, **_options(history, thread))
        return result.output, result.all_messages()


def _options(history, thread):
    return {"message_history": history, "conversation_id": thread, "usage_limits": UsageLimits(request_limit=None)}
