"""One agent on each framework, with a real client, for scenarios and benchmarks that replay it.

agent = build_agent("LangGraph", server, recorder, tools=[get_quote], helper_tools=[look_up])
answers = agent.chat(["Order paper", "Thanks"], thread="order-17")
"""

import asyncio
from importlib import import_module

from ..frameworks import MODULES, recorder_class

__all__ = ["APIS", "build_agent", "recorder_class"]

APIS = {
    "LangGraph": ("chat", "responses", "messages"),
    "Pydantic AI": ("chat", "responses", "messages"),
    "OpenAI Agents": ("chat", "responses"),
}
HELPER_SYSTEM = "You help another agent."


class BaseAgent:
    """Its model is shown what a tool raises. With `helper_tools`, its tool `delegate(task)` runs a sub-agent.

    `instead_of_helper` maps a task to what `delegate` returns for it without running the sub-agent.
    """

    def __init__(self, server, recorder, tools, helper_tools=(), *, api="chat", system="You buy things.", **settings):
        self.recorder, self.instead_of_helper = recorder, {}
        self.build(server, api, system, list(tools), list(helper_tools), settings)

    def chat(self, turns, thread=None, mode="sync"):
        """Hold a conversation from its start, and return the answers. `mode` is "sync", "async" or "streaming"."""
        if mode != "sync":
            return asyncio.run(self.chat_async(turns, thread, is_streamed=mode == "streaming"))
        answers, history = [], []
        for text in turns:
            answer, history = self.say(text, history, thread)
            answers.append(answer)
        return answers

    async def chat_async(self, turns, thread=None, *, is_streamed=False):
        answers, history = [], []
        for text in turns:
            answer, history = await self.say_async(text, history, thread, is_streamed)
            answers.append(answer)
        return answers


def build_agent(framework, *arguments, **options):
    """The other arguments are those of `BaseAgent`. The recorder may be None."""
    return import_module(f"{__name__}.{MODULES[framework]}_agent").FrameworkAgent(*arguments, **options)
