"""A refund desk on Pydantic AI, whose model is a function of the conversation."""

import asyncio

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, Tool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

from cleveragents.integrations.pydantic_ai import DecisionRecorder


async def reply(messages, _info):
    last = messages[-1].parts[-1]
    if last.part_kind == "user-prompt":
        name = "lookup" if last.content.startswith("Refund") else "email"
        part = ToolCallPart(name, {"who": last.content.split()[-1]})
    elif last.tool_name == "lookup":
        part = ToolCallPart("refund", {"order": last.content})
    else:
        part = TextPart(f"Done: {last.content}")
    return ModelResponse([part], usage=RequestUsage(input_tokens=10, output_tokens=1))


class RefundDesk:
    def __init__(self, svc, *, needs_approval=False):
        self.refunds, self.while_refunding = [], lambda: None

        async def lookup(who: str) -> int:
            return 17

        async def refund(order: int) -> str:
            self.refunds.append(order)
            self.while_refunding()
            return f"refunded {order}"

        async def email(who: str) -> str:
            raise ModelRetry("no address")

        self.agent = Agent(
            FunctionModel(reply),
            tools=[lookup, Tool(refund, requires_approval=needs_approval), email],
            output_type=[str, DeferredToolRequests],
            capabilities=[DecisionRecorder(svc, "desk")],
            name="agent",
        )

    def serve(self, user_turns):
        self.history = None
        for text in user_turns:
            self._run(text)

    def reject(self):
        self._run(deferred_tool_results=DeferredToolResults(approvals={self.output.approvals[0].tool_call_id: False}))

    def _run(self, text=None, **options):
        result = asyncio.run(self.agent.run(text, message_history=self.history, conversation_id="desk", **options))
        self.history, self.output = result.all_messages(), result.output
