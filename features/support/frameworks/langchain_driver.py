import json
from base64 import b64encode
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware, wrap_model_call, wrap_tool_call
from langchain.tools import ToolRuntime
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from . import IMAGE, KEY, MODEL, USAGE, Driver

HOSTED = [
    {"type": "server_tool_call", "id": "hosted", "name": "web_search", "args": {"query": "trains"}},
    {"type": "server_tool_result", "tool_call_id": "hosted", "status": "success", "output": "3 pages"},
]


class FakeModel(GenericFakeChatModel):
    """LangChain's fake, taught to take tools and to stream tool calls."""

    driver: Any

    @property
    def _identifying_params(self):
        return {"model": MODEL, "api_key": KEY, "base_url": f"https://me:{KEY}@models.invalid/v1?key={KEY}"}

    def bind_tools(self, tools, **_):
        tools = [convert_to_openai_tool(each) for each in tools]
        return self.bind(tools=tools, temperature=0.25, extra_headers={"X-Pass": KEY})

    def _generate(self, messages, stop=None, run_manager=None, **options):
        def request():
            return comparable(messages, options.get("tools"), MODEL, options.get("temperature"))

        said = next(message for message in reversed(messages) if message.type == "human")
        turn = self.driver.next_turn(str(said.text), request)
        blocks = [{"type": "reasoning", "reasoning": turn.reasoning}] if turn.reasoning else []
        blocks += HOSTED if turn.hosted_search else []
        message = AIMessage(
            [*blocks, {"type": "text", "text": turn.text}] if blocks else turn.text,
            tool_calls=[{"id": id, "name": name, "args": arguments} for id, name, arguments in turn.calls],
            usage_metadata={**USAGE, "total_tokens": sum(USAGE.values())},
            response_metadata={"headers": {"set-cookie": KEY}},
        )
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        whole = self._generate(messages, **options).generations[0].message
        chunks = [AIMessageChunk(whole.content[:3]), AIMessageChunk(whole.content[3:])]
        calls = [{**call, "args": json.dumps(call["args"]), "index": n} for n, call in enumerate(whole.tool_calls)]
        chunks.append(AIMessageChunk("", tool_call_chunks=calls, usage_metadata=whole.usage_metadata))
        return (ChatGenerationChunk(message=chunk) for chunk in chunks)


def comparable(messages, tools, model, temperature):
    def content(message):
        # Callbacks get a standard image block in OpenAI's spelling; these two forms are one block.
        has_image = any(block["type"] == "image" for block in message.content_blocks)
        blocks = [(b["type"], b.get("text"), b.get("base64"), b.get("mime_type")) for b in message.content_blocks]
        return blocks if has_image else message.content

    fields = ("name", "tool_calls", "tool_call_id", "status")
    sent = [(m.type.lower()[:2], content(m), *(getattr(m, name, None) for name in fields)) for m in messages]
    return {"messages": sent, "tools": tools, "model": model, "temperature": temperature}


@wrap_model_call
def trim(request, handler):
    return handler(request.override(messages=request.messages[:1] + request.messages[1:][-2:]))


@wrap_tool_call
def show_errors_to_model(request, handler):
    try:
        return handler(request)
    except Exception as error:
        return ToolMessage(str(error), tool_call_id=request.tool_call["id"], status="error")


class FrameworkDriver(Driver):
    def build(self, checkpointer=None):
        self.model = FakeModel(messages=iter(()), driver=self)
        tools, middleware = [tool(function) for function in self.tools], []
        checkpointer = checkpointer or (InMemorySaver() if "threads" in self.extras else None)
        if "approval" in self.extras:
            tools += [refund]
        if "subagent" in self.extras:
            expert = create_agent(self.model, list(tools), name="expert")

            @tool
            def ask_expert(input: str) -> str:
                """Ask the expert."""
                return expert.invoke({"messages": [("user", input)]})["messages"][-1].text

            tools += [ask_expert]
        if "trimming" in self.extras:
            middleware += [trim]
        if "rewriting" in self.extras:

            @wrap_model_call
            def rewrite(request, handler):
                if len(request.messages) > 1:
                    request.messages[1].tool_calls[0]["args"] = self.next_note()
                return handler(request)

            middleware += [rewrite]
        if "retry" in self.extras:
            middleware += [ModelRetryMiddleware(initial_delay=0, jitter=False), show_errors_to_model]
        if "handoff" in self.extras:
            graph = StateGraph(MessagesState).add_edge(START, "agent")
            graph.add_node("agent", create_agent(self.model, [transfer_to_billing], name="agent"))
            graph.add_node("billing", create_agent(self.model, tools, name="billing"))
            self.agent = graph.compile(checkpointer)
        else:
            self.agent = create_agent(
                self.model,
                tools,
                system_prompt=self.system,
                middleware=middleware,
                checkpointer=checkpointer,
                name="agent",
            )

    def arguments(self, text, thread=None, image=False, approve=False):
        picture = {"type": "image", "base64": b64encode(IMAGE).decode(), "mime_type": "image/png"}
        content = [{"type": "text", "text": text}, picture] if image else text
        config = {"callbacks": [self.recorder] if self.recorder else [], "recursion_limit": 100_000}
        config["configurable"] = {"thread_id": thread} if thread else {}
        return Command(resume=True) if approve else {"messages": [HumanMessage(content)]}, config

    def run_sync(self, text, **options):
        return self.agent.invoke(*self.arguments(text, **options))["messages"][-1].text

    async def run_async(self, text, **options):
        return (await self.agent.ainvoke(*self.arguments(text, **options)))["messages"][-1].text

    async def stream(self, text, **options):
        modes = ["messages", "values"]
        events = [event async for event in self.agent.astream(*self.arguments(text, **options), stream_mode=modes)]
        if "handoff" not in self.extras:  # A subgraph's tokens are not passed on.
            assert any(mode == "messages" and isinstance(data[0], AIMessageChunk) for mode, data in events)
        return events[-1][1]["messages"][-1].text

    @staticmethod
    def recorded(context):
        messages = convert_to_messages(context["messages"])
        return comparable(messages, context.get("tools"), context["model"], context["settings"].get("temperature"))


@tool
def refund(order: int) -> str:
    """Refund an order, once a person agrees."""
    interrupt("May I?")
    return "refunded"


@tool
def transfer_to_billing(runtime: ToolRuntime) -> Command:
    """Hand over to billing."""
    messages = [*runtime.state["messages"], ToolMessage("transferred", tool_call_id=runtime.tool_call_id)]
    return Command(goto="billing", graph=Command.PARENT, update={"messages": messages})
