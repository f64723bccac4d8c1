"""A shop's agent on Pydantic AI, whose real client talks to the scripted server."""

import asyncio

from pydantic_ai import (
    Agent,
    BinaryContent,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    Tool,
    ToolApproved,
    ToolDenied,
    ToolReturn,
    capture_run_messages,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls, Hooks, ModelFallback, NativeTool
from pydantic_ai.exceptions import SkipModelRequest, SkipToolExecution
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.native_tools import CodeExecutionTool, ImageGenerationTool, MCPServerTool, WebSearchTool
from pydantic_ai.usage import RequestUsage
from support.model_server import clients

RECEIPT = ToolReturn("printed", content=["Here:", BinaryContent(b"\xff\xfe", media_type="image/png")], metadata=[7])
VERDICTS = {
    "approves": True,
    "changes the order to 8": ToolApproved(override_args={"order": 8}),
    "rejects": ToolDenied("Too late."),
}


def stored_reply():
    return ModelResponse([TextPart("Stored.")], usage=RequestUsage(input_tokens=20))


def raising(make, when=lambda found: True, passing=None):
    async def hook(ctx, *_, **found):
        if when(found):
            raise make()
        return found[passing]

    return hook


def giving(make):
    async def hook(ctx, **_):
        return make()

    return hook


def retry():
    return ModelRetry("Not that.")


def refuse():
    return PermissionError("Not that.")


def is_rude(found):
    return found["response"].text == "Go away."


HOOKS = {
    "refuses the request": Hooks(before_model_request=raising(refuse)),
    "asks for another reply": Hooks(after_model_request=raising(retry, is_rude, "response")),
    "refuses the reply": Hooks(after_model_request=raising(refuse)),
    "replaces the reply": Hooks(after_model_request=giving(stored_reply)),
    "refuses the output": Hooks(after_output_process=raising(refuse)),
    "replaces the output": Hooks(after_output_process=giving(lambda: "Stored.")),
    "refuses the run's result": Hooks(after_run=raising(refuse)),
    "refuses valid arguments": Hooks(after_tool_validate=raising(retry)),
    "refuses before the tool": Hooks(before_tool_execute=raising(retry)),
    "refuses around the tool": Hooks(tool_execute=raising(retry)),
    "skips the tool": Hooks(before_tool_execute=raising(lambda: SkipToolExecution("Not that."))),
    "refuses the tool's result": Hooks(after_tool_execute=raising(retry)),
    "answers before the request": Hooks(before_model_request=raising(lambda: SkipModelRequest(stored_reply()))),
    "answers around the request": Hooks(model_request=giving(stored_reply)),
}


class Shop:
    def __init__(self, server, api):
        self.server, self.api = server, api
        self.capabilities, self.settings, self.validators = [], {}, []
        self.needs_approval, self.says, self.after_refund = False, "refunded", lambda: None
        self.deferred_as = None
        self.refunds, self.messages, self.output, self.error = [], [], None, None

    def offer_hosted_tools(self):
        self.capabilities += [NativeTool(WebSearchTool()), NativeTool(CodeExecutionTool())]

    def offer_images_and_mcp(self):
        server = MCPServerTool(id="shop", url="https://shop.invalid/mcp")
        self.capabilities += [NativeTool(ImageGenerationTool()), NativeTool(server)]

    def fall_back_on(self, model):
        self.capabilities.append(ModelFallback(clients.pydantic_ai_model(self.server, self.api, model=model)))

    def reject_rude_answers(self):
        def polite(output):
            if output == "Go away.":
                raise retry()
            return output

        self.validators.append(polite)

    def review_within_the_run(self, verdict):
        def review(ctx, requests):
            ids = [call.tool_call_id for call in requests.approvals]
            return DeferredToolResults(approvals=dict.fromkeys(ids, verdict), answered_by=dict.fromkeys(ids, "policy"))

        self.capabilities.append(HandleDeferredToolCalls(review))

    def run(self, recorder, prompt, mode="async", **options):
        def refund(order: int) -> str:
            """Refund an order."""
            if self.deferred_as:
                raise CallDeferred(kind=self.deferred_as)
            self.refunds.append(order)
            self.after_refund()
            return self.says.format(order=order)

        def receipt():
            """Print a receipt."""
            return RECEIPT

        model = clients.pydantic_ai_model(self.server, self.api)
        agent = Agent(
            model,
            name="shop",
            instructions="Be kind.",
            tools=[Tool(refund, requires_approval=self.needs_approval), receipt],
            output_type=[str, DeferredToolRequests],
            capabilities=[recorder, *self.capabilities],
            model_settings=self.settings,
        )
        for validator in self.validators:
            agent.output_validator(validator)
        options |= {"message_history": self.messages, "conversation_id": "plan"}
        self.error = None
        with capture_run_messages() as self.messages, asyncio.Runner() as runner:
            try:
                if mode == "sync":
                    self.output = agent.run_sync(prompt, **options).output
                else:
                    self.output = runner.run(_run(agent, prompt, mode, options))
            except Exception as error:
                self.error = error
            runner.run(model.client.close())


async def _run(agent, prompt, mode, options):
    if mode == "async":
        return (await agent.run(prompt, **options)).output
    if mode == "as events":
        async with agent.run_stream_events(prompt, **options) as events:
            return [event async for event in events][-1].result.output
    async with agent.run_stream(prompt, **options) as stream:
        if mode == "streamed":
            return await stream.get_output()
        text = await anext(stream.stream_text(debounce_by=None))
        if mode == "until it is cancelled":
            await stream.cancel()
        return text
