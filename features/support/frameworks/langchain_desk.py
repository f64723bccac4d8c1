"""A LangGraph agent that refunds orders, and the middleware that scenarios put around it."""

import asyncio
from datetime import UTC, datetime

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolCallLimitMiddleware, wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


class Desk:
    def __init__(self, model, kind):
        self.model, self.kind, self.saver = model, kind, InMemorySaver()
        self.middleware, self.effects, self.suffix = [], [], ""
        self.after_refund = lambda: None
        self.started_at, self.is_async = None, False
        self.breakpoints = {}

    def graph(self):
        @tool
        def refund(order: int):
            """Refund an order."""
            self.effects.append(f"refund {order}")
            self.after_refund()
            return f"refunded {order}{self.suffix}"

        @tool
        def credit(order: int):
            """Give store credit for an order."""
            self.effects.append(f"credit {order}")
            return f"credited {order}"

        tools = [refund, credit]
        if self.kind == "create_agent":
            return create_agent(
                self.model, tools, middleware=self.middleware, checkpointer=self.saver, **self.breakpoints
            )
        model, graph = self.model.bind_tools(tools), StateGraph(MessagesState)
        graph.add_node("clerk", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_node("tools", ToolNode(tools)).add_conditional_edges("clerk", tools_condition)
        graph.add_edge(START, "clerk").add_edge("tools", "clerk")
        if self.kind == "ToolNode":
            return graph.compile(self.saver, **self.breakpoints)
        outer = StateGraph(MessagesState).add_node("desk", graph.compile(**self.breakpoints))
        return outer.add_edge(START, "desk").compile(self.saver)

    def change_order(self, old, new):
        graph, config = self.graph(), {"configurable": {"thread_id": "desk"}}
        reply = graph.get_state(config).values["messages"][-1]
        calls = [
            call | {"args": {"order": new}} if call["args"] == {"order": old} else call for call in reply.tool_calls
        ]
        graph.update_state(config, {"messages": [reply.model_copy(update={"tool_calls": calls})]})

    def run(self, inputs, recorder, **config):
        self.started_at = datetime.now(UTC)
        # One call at a time, so that the second begins after whatever the first has done to the store.
        config |= {"callbacks": [recorder], "configurable": {"thread_id": "desk"}, "max_concurrency": 1}
        graph = self.graph()
        return asyncio.run(graph.ainvoke(inputs, config)) if self.is_async else graph.invoke(inputs, config)


def answering_order_8(text, status):
    @wrap_tool_call
    def answer(request, handler):
        if request.tool_call["args"]["order"] != 8:
            return handler(request)
        return ToolMessage(text, tool_call_id=request.tool_call["id"], status=status)

    return answer


@wrap_tool_call
def apologise(request, handler):
    try:
        return handler(request)
    except ConnectionError:
        return ToolMessage("Try later.", tool_call_id=request.tool_call["id"])


MIDDLEWARE = {
    "an apology for errors": lambda: apologise,
    "batched review": lambda: HumanInTheLoopMiddleware({"refund": True}),
    "per-call review": lambda: HumanInTheLoopMiddleware({"refund": True}, interrupt_mode="per_call"),
    "a limit of one call": lambda: ToolCallLimitMiddleware(run_limit=1),
    "a ban on order 8": lambda: answering_order_8("Not allowed.", "error"),
    "a cache of order 8": lambda: answering_order_8("refunded earlier", "success"),
}
