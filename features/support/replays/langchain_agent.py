from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.tools import StructuredTool, tool

from ..model_server import clients
from . import HELPER_SYSTEM, BaseAgent


class ShowErrors(AgentMiddleware):
    def wrap_tool_call(self, request, handler):
        try:
            return handler(request)
        except Exception as error:
            return ToolMessage(repr(error), tool_call_id=request.tool_call["id"], status="error")

    async def awrap_tool_call(self, request, handler):
        try:
            return await handler(request)
        except Exception as error:
            return ToolMessage(repr(error), tool_call_id=request.tool_call["id"], status="error")


class FrameworkAgent(BaseAgent):
    def build(self, server, api, system, tools, helper_tools, settings):
        model = clients.langchain_model(server, api, **settings)

        def agent(name, system, tools):
            return create_agent(model, tools, system_prompt=system, middleware=[ShowErrors()], name=name)

        def delegate(task: str) -> str:
            """Have a helper do a task."""
            return self.instead_of_helper.get(task) or _answer(helper.invoke({"messages": task}))

        async def delegate_async(task: str) -> str:
            return self.instead_of_helper.get(task) or _answer(await helper.ainvoke({"messages": task}))

        tools = [*map(tool, tools)]
        if helper_tools:
            helper = agent("helper", HELPER_SYSTEM, [*map(tool, helper_tools)])
            tools.append(StructuredTool.from_function(delegate, delegate_async))
        self.agent = agent("buyer", system, tools)

    def say(self, text, history, thread):
        state = self.agent.invoke(*self._arguments(text, history, thread))
        return _answer(state), state["messages"]

    async def say_async(self, text, history, thread, is_streamed):
        arguments = self._arguments(text, history, thread)
        if is_streamed:
            events = [event async for event in self.agent.astream(*arguments, stream_mode=["messages", "values"])]
            state = events[-1][1]
        else:
            state = await self.agent.ainvoke(*arguments)
        return _answer(state), state["messages"]

    def _arguments(self, text, history, thread):
        config = {"callbacks": [self.recorder] if self.recorder else [], "recursion_limit": 10_000}
        return {"messages": [*history, ("user", text)]}, config | {"configurable": {"thread_id": thread}}


def _answer(state):
    return str(state["messages"][-1].text)
