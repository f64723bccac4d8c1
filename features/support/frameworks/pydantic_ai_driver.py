import asyncio
import functools
import json

from pydantic_ai import Agent, BinaryContent, DeferredToolRequests, ModelRetry, RunContext, Tool
from pydantic_ai.capabilities import Hooks, ProcessHistory
from pydantic_ai.exceptions import RetryModelRequest
from pydantic_ai.messages import (
    ModelMessagesTypeAdapter,
    ModelResponse,
    NativeToolCallPart,
    NativeToolReturnPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
)
from pydantic_ai.models.function import DeltaThinkingPart, DeltaToolCall, FunctionModel
from pydantic_ai.output import ToolOutput
from pydantic_ai.usage import RequestUsage, UsageLimits

from . import IMAGE, KEY, MODEL, USAGE, Driver


def comparable(messages, system, tools, model, temperature):
    dumped = ModelMessagesTypeAdapter.dump_python(messages, mode="json")
    parts = [(message["kind"], [part | {"timestamp": None} for part in message["parts"]]) for message in dumped]
    return {"messages": parts, "system": system, "tools": tools, "model": model, "temperature": temperature}


def show_errors_to_model(function):
    @functools.wraps(function)
    def tool(*args, **kwargs):
        try:
            return function(*args, **kwargs)
        except Exception as error:
            raise ModelRetry(str(error)) from error

    return tool


async def try_again(ctx, *, request_context, error):
    raise RetryModelRequest


def refund(order: int) -> str:
    """Refund an order, once a person agrees."""
    return "refunded"


class FrameworkDriver(Driver):
    def build(self):
        self.threads, self.paused = {}, None
        model = FunctionModel(
            self.reply, stream_function=self.reply_in_pieces, model_name=MODEL, settings={"temperature": 0.25}
        )
        tools = [Tool(show_errors_to_model(tool) if "retry" in self.extras else tool) for tool in self.tools]
        tools.append(Tool(refund, name="disabled", prepare=lambda ctx, tool: None))
        capabilities, output_type = [self.recorder] if self.recorder else [], [str]
        if "approval" in self.extras:
            tools += [Tool(refund, requires_approval=True)]
            output_type += [DeferredToolRequests]
        if "trimming" in self.extras:
            capabilities += [ProcessHistory(lambda messages: messages[:1] + messages[1:][-2:])]
        if "rewriting" in self.extras:
            capabilities += [ProcessHistory(self.rewrite)]
        if "retry" in self.extras:
            capabilities += [Hooks(model_request_error=try_again)]
        common = {"capabilities": capabilities, "model_settings": {"extra_headers": {"X-Pass": KEY}}}
        expert, billing = (Agent(model, name=name, tools=tools, **common) for name in ("expert", "billing"))

        async def ask_expert(input: str) -> str:
            """Ask the expert."""
            return (await expert.run(input)).output

        async def transfer_to_billing(ctx: RunContext) -> str:
            """Hand over to billing."""
            return (await billing.run(message_history=ctx.messages[:-1])).output

        tools = tools + [ask_expert] * ("subagent" in self.extras)
        output_type += [ToolOutput(transfer_to_billing, name="transfer_to_billing")] * ("handoff" in self.extras)
        self.agent = Agent(
            model, name="agent", instructions=self.system, tools=tools, output_type=output_type, **common
        )

    def rewrite(self, messages):
        if len(messages) > 1:
            messages[1].parts[0].args = self.next_note()
        return messages

    def turn_for(self, messages, info):
        def request():
            tools = [(t.name, t.description, t.parameters_json_schema) for t in info.function_tools + info.output_tools]
            return comparable(messages, info.instructions, tools, MODEL, info.model_settings["temperature"])

        said = next(p.content for m in reversed(messages) for p in m.parts if p.part_kind == "user-prompt")
        return self.next_turn(said if isinstance(said, str) else said[0], request)

    async def reply(self, messages, info):
        turn = self.turn_for(messages, info)
        parts = [ThinkingPart(turn.reasoning)] if turn.reasoning else []
        if turn.hosted_search:
            parts += [
                NativeToolCallPart("web_search", {"query": "trains"}, "hosted"),
                NativeToolReturnPart("web_search", "3 pages", "hosted"),
            ]
        parts += [TextPart(turn.text)] if turn.text else []
        parts += [ToolCallPart(name, arguments, id) for id, name, arguments in turn.calls]
        return ModelResponse(parts, usage=RequestUsage(**USAGE))

    async def reply_in_pieces(self, messages, info):
        turn = self.turn_for(messages, info)
        if turn.reasoning:
            yield {0: DeltaThinkingPart(content=turn.reasoning)}
        for piece in filter(None, (turn.text[:3], turn.text[3:])):
            yield piece
        for index, (id, name, arguments) in enumerate(turn.calls, 1):
            yield {index: DeltaToolCall(name, json.dumps(arguments), tool_call_id=id)}

    def arguments(self, text, thread=None, image=False, approve=False):
        prompt = [text, BinaryContent(IMAGE, media_type="image/png", identifier="photo")] if image else text
        return {
            "user_prompt": None if approve else prompt,
            "deferred_tool_results": self.paused.build_results(approve_all=True) if approve else None,
            "conversation_id": thread,
            "message_history": self.threads.get(thread),
            "usage_limits": UsageLimits(request_limit=None),
        }

    def answer(self, result, thread=None, **_):
        if thread:
            self.threads[thread] = result.all_messages()
        if isinstance(result.output, DeferredToolRequests):
            self.paused = result.output
        return result.output

    def run_sync(self, text, **options):
        with asyncio.Runner():
            return self.answer(self.agent.run_sync(**self.arguments(text, **options)), **options)

    async def run_async(self, text, **options):
        return self.answer(await self.agent.run(**self.arguments(text, **options)), **options)

    async def stream(self, text, **options):
        async with self.agent.run_stream_events(**self.arguments(text, **options)) as stream:
            events = [event async for event in stream]
        return self.answer(events[-1].result, **options)

    @staticmethod
    def recorded(context):
        messages = ModelMessagesTypeAdapter.validate_json(json.dumps(context["messages"]))
        tools = [(tool["name"], tool.get("description"), tool["parameters"]) for tool in context.get("tools", ())]
        return comparable(messages, context.get("system"), tools, context["model"], context["settings"]["temperature"])
