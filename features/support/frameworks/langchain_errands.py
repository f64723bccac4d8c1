"""LangChain programs that run errands, and a model that does as the user's words say.

"quote acme, email boss; pay acme" asks for two calls at once and then a third. The answer lists every result.
"""

import asyncio
import json
from dataclasses import dataclass
from datetime import date
from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain.tools import ToolRuntime
from langchain_core.documents import Document
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import InjectedState, ToolNode, tools_condition
from langgraph.types import Command, interrupt
from pydantic import BaseModel
from support.model_server import Call, Reply, Thinking, WebSearch


class Offer(BaseModel):
    vendor: str
    until: date


@dataclass
class Crate:
    sizes: tuple


class Receipt:
    def __str__(self):
        return "receipt no. 1"


class Basket(MessagesState):
    offer: Offer


class Death(BaseException):
    """Ends a run as the end of its process would."""


class Script:
    def __init__(self):
        self.changes = {}  # What the model writes in place of an argument or of its answer.

    def __call__(self, request):
        said = [each["content"] for each in request.body.get("messages") or request.body["input"] if _is_said(each)]
        results = [each if isinstance(each, str) else json.dumps(each) for each in request.tool_results]
        done = len(results)
        for step in (step for text in said for step in text.split("; ")):
            wishes = [wish.split(" ", 1) for wish in step.split(", ")]
            if done == 0:
                calls = [Call(name, self._arguments(name, what, request)) for name, what in wishes]
                hosted = [WebSearch("vendors")] if request.api != "chat" else []
                return Reply(thinking=Thinking("Let me see."), hosted=hosted, calls=calls)
            done -= len(wishes)
        answer = " + ".join(results)
        return Reply(self.changes.get(answer, answer))

    def _arguments(self, name, what, request):
        if name == "garble":
            return '{"what": "acm'
        # A letter is worded anew each time.
        return {"what": f"{what} {request.number}" if name == "write" else self.changes.get(what, what)}


def _is_said(message):
    return message.get("role") == "user" and isinstance(message["content"], str)


class Errands:
    def __init__(self, model, kind):
        self.model, self.kind, self.saver = model, kind, InMemorySaver()
        self.ran, self.questions, self.answers, self.results = [], [], [], {}
        self.tools = self._tools()
        self.graph = getattr(self, "_" + kind.replace(" ", "_"))()

    def did(self, name, what):
        self.ran.append(f"{name} {what}")
        return self.results.get(f"{name} {what}", f"{name}:{what}")

    def ask(self, text, config, mode):
        """Returns the answer. At each pause the next of `answers` is given, for as long as there is one."""
        inputs = {"messages": [HumanMessage(text)]}
        while True:
            self.state = self.run(inputs, config, mode)
            if not (pauses := self.graph.get_state(config).interrupts):
                return self.state["messages"][-1].text
            self.questions.append(pauses[0].value)
            if not self.answers:
                return "(paused)"
            inputs = Command(resume=self.answers.pop(0))

    def run(self, inputs, config, mode):
        if mode == "invoke":
            return self.graph.invoke(inputs, config)
        if mode == "ainvoke":
            return asyncio.run(self.graph.ainvoke(inputs, config))

        async def read():
            return [each async for each in self.graph.astream(inputs, config, stream_mode=["messages", "values"])]

        modes = ["messages", "values"]
        parts = asyncio.run(read()) if mode == "astream" else list(self.graph.stream(inputs, config, stream_mode=modes))
        self.streamed = "".join(part[0].text for kind, part in parts if kind == "messages" and part[0].type != "tool")
        return [part for kind, part in parts if kind == "values"][-1]

    def _tools(self):
        def plain(name):
            return tool(name, description=name)(lambda what: self.did(name, what))

        def failing(name, error, **options):
            def fail(what: str):
                self.did(name, what)
                error()

            return tool(name, description=name)(fail).model_copy(update=options)

        def giving(name, value, **options):
            return tool(name, description=name, **options)(lambda what: self.did(name, what) and value)

        def raising(error):
            def throw():
                raise error

            return throw

        @tool(description="count")
        def count(what: int):
            return self.did("count", what)

        @tool(description="delegate")
        def delegate(what: str):
            return self.helper.invoke({"messages": what})["messages"][-1].text

        @tool(description="confirm")
        def confirm(what: str):
            return self.did("confirm", f"{what} {interrupt(f'Sure of {what}?')} {interrupt('Really?')}")

        @tool(description="choose")
        def choose(what: str, runtime: ToolRuntime):
            told = ToolMessage(self.did("choose", what), tool_call_id=runtime.tool_call_id)
            return Command(update={"offer": Offer(vendor=what, until=date(2030, 1, 2)), "messages": [told]})

        @tool(description="transfer")
        def transfer(what: str, runtime: ToolRuntime, state: Annotated[dict, InjectedState]):
            told = ToolMessage(self.did("transfer", what), tool_call_id=runtime.tool_call_id)
            return Command(goto=what, update={"messages": [*state["messages"], told]}, graph=Command.PARENT)

        return [
            *map(plain, ("quote", "email", "write", "pay")),
            failing("ring", raising(ConnectionError("no line"))),
            failing("knock", raising(ToolException("nobody in")), handle_tool_error=True),
            failing("parse", lambda: Offer(vendor="acme", until="soon")),
            giving("look", ("1 page", [Document("Terms")]), response_format="content_and_artifact"),
            giving("offer", Offer(vendor="acme", until=date(2030, 1, 2))),
            giving("pack", Crate((1, {2}))),
            giving("sign", Receipt()),
            giving("connect", object()),
            *(count, delegate, confirm, choose, transfer),
        ]

    @property
    def helper(self):
        review = [HumanInTheLoopMiddleware({"pay": True})]
        return create_agent(self.model, self.tools, middleware=review, name="helper")

    def _agent(self, *middleware):
        return create_agent(self.model, self.tools, middleware=middleware, state_schema=Basket, checkpointer=self.saver)

    def _reviewed_agent(self):
        return self._agent(HumanInTheLoopMiddleware({"pay": True}))

    def _retrying_agent(self):
        return self._agent(ToolRetryMiddleware(max_retries=1, initial_delay=0))

    def _team(self):
        graph = StateGraph(MessagesState).add_edge(START, "front")
        for name in ("front", "back"):
            graph.add_node(name, create_agent(self.model, self.tools, name=name))
        return graph.compile(self.saver)

    def _graph(self, ask=None, tools=None):
        model, graph = self.model.bind_tools(self.tools), StateGraph(Basket)
        graph.add_node("clerk", lambda state: {"messages": [(ask or type(model).invoke)(model, state["messages"])]})
        graph.add_node("tools", tools or ToolNode(self.tools, handle_tool_errors=True))
        graph.add_conditional_edges("clerk", tools_condition).add_edge(START, "clerk").add_edge("tools", "clerk")
        return graph.compile(self.saver)

    def _streaming_graph(self):
        def ask(model, messages):
            first, *rest = model.stream(messages)
            return sum(rest, first)

        return self._graph(ask=ask)

    def _graph_that_calls_tools_itself(self):
        return self._calling(lambda call: str(self._named(call).invoke(call["args"])))

    def _graph_of_plain_functions(self):
        return self._calling(lambda call: self.did(call["name"], call["args"]["what"]))

    def _graph_that_asks_a_person(self):
        return self._calling(lambda call: interrupt(call["args"]["what"]))

    def _calling(self, run):
        def tools(state):
            calls = state["messages"][-1].tool_calls
            return {"messages": [ToolMessage(run(call), tool_call_id=call["id"]) for call in calls]}

        return self._graph(tools=tools)

    def _named(self, call):
        return next(each for each in self.tools if each.name == call["name"])

    def _functional_workflow(self):
        model = self.model.bind_tools(self.tools)

        @task
        def think(messages):
            return model.invoke(messages)

        @task
        def act(call):
            return self._named(call).invoke(call)

        @entrypoint(self.saver)
        def workflow(inputs, previous=None):
            messages = add_messages(previous["messages"] if previous else [], inputs["messages"])
            while (reply := think(messages).result()).tool_calls:
                messages = [*messages, reply, *(each.result() for each in list(map(act, reply.tool_calls)))]
            return {"messages": [*messages, reply]}

        return workflow
