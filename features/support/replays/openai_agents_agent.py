import asyncio

from agents import Agent, ModelSettings, RunConfig, Runner, function_tool

from ..model_server import clients
from . import HELPER_SYSTEM, BaseAgent


class FrameworkAgent(BaseAgent):
    def build(self, server, api, system, tools, helper_tools, settings):
        common = {"model": clients.openai_agents_model(server, api), "model_settings": ModelSettings(**settings)}

        async def delegate(task: str) -> str:
            """Have a helper do a task."""
            given = self.instead_of_helper.get(task)
            return given or (await Runner.run(helper, task, hooks=self.recorder)).final_output

        if helper_tools:
            helper = Agent("helper", instructions=HELPER_SYSTEM, tools=[*map(function_tool, helper_tools)], **common)
            tools.append(delegate)
        self.agent = Agent("buyer", instructions=system, tools=[*map(function_tool, tools)], **common)

    def say(self, text, history, thread):
        with asyncio.Runner():
            result = Runner.run_sync(self.agent, **self._arguments(text, history, thread))
        return result.final_output, result.to_input_list()

    async def say_async(self, text, history, thread, is_streamed):
        if is_streamed:
            result = Runner.run_streamed(self.agent, **self._arguments(text, history, thread))
            async for _ in result.stream_events():
                pass
        else:
            result = await Runner.run(self.agent, **self._arguments(text, history, thread))
        return result.final_output, result.to_input_list()

    def _arguments(self, text, history, thread):
        config = RunConfig(group_id=thread, tracing_disabled=True)
        said = [*history, {"role": "user", "content": text}]
        return {"input": said, "hooks": self.recorder, "run_config": config, "max_turns": 10_000}
