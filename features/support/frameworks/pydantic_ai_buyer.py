"""A buyer's agent on Pydantic AI, to be replayed. Its model calls the same tools for each order, and then reports."""

import asyncio
import json
import re
from datetime import date

import pydantic
import pydantic_ai as ai
from pydantic_ai import capabilities as can
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.native_tools import WebSearchTool
from support.model_server import Call, ModelServer, Reply, Thinking, WebSearch, clients

from cleveragents.integrations.pydantic_ai import DecisionRecorder

PICTURE = ai.BinaryImage(b"\xff\xfe", media_type="image/png")
VERDICTS = {
    "approves": True,
    "edits": ai.ToolApproved(override_args={"vendor": "zeta"}),
    "rejects": ai.ToolDenied("Too dear."),
}


class Offer(pydantic.BaseModel):
    vendor: str
    until: date = pydantic.Field(date(2030, 1, 2), serialization_alias="validUntil")


BEHAVIOURS = {
    "returns text": lambda vendor: f"{vendor} asks 5",
    "returns nothing": lambda vendor: None,
    "returns a Pydantic model": lambda vendor: Offer(vendor=vendor),
    "returns a picture among text": lambda vendor: [vendor, PICTURE],
    "returns a ToolReturn": lambda vendor: ai.ToolReturn(vendor, content=["Here:", PICTURE], metadata=[7]),
    "raises ModelRetry": lambda vendor: ai.ModelRetry("Ask later."),
    "raises ToolFailed": lambda vendor: ai.ToolFailed("They are shut."),
    "raises KeyError": lambda vendor: KeyError(vendor),
    "fails to validate something": lambda vendor: Offer(vendor=5),
}


async def shout(ctx, *, result, **_):
    return f"{result}!"


async def turn_down(ctx, **_):
    raise ai.ModelRetry("Not that.")


async def recover(ctx, **_):
    return "No quote."


async def ask_a_guard(ctx, request_context):
    await ai.Agent(ctx.model).run("Is this safe?")
    return request_context


CAPABILITIES = {
    "adds to each result": lambda: can.Hooks(after_tool_execute=shout),
    "turns down each result": lambda: can.Hooks(after_tool_execute=turn_down),
    "stops each call": lambda: can.Hooks(before_tool_execute=turn_down),
    "recovers from a tool's error": lambda: can.Hooks(tool_execute_error=recover),
    "keeps the last three messages": lambda: can.ProcessHistory(lambda messages: messages[-3:]),
    "lets the provider search": lambda: can.NativeTool(WebSearchTool()),
    "is loaded on demand": lambda: can.Capability(id="thrift", instructions="Save.", defer_loading=True),
    "asks an agent of its own": lambda: can.Hooks(before_model_request=ask_a_guard),
}


class Buyer:
    def __init__(self, api, calls):
        self.api, self.calls, self.server = api, calls, ModelServer(self.reply)
        self.behaviour, self.capabilities = BEHAVIOURS["returns text"], []
        self.approval = self.verdict = self.note = self.fallback = self.output_function = self.limits = None
        self.output_type, self.is_down, self.has_recorder, self.retries = str, False, True, 1
        self.also = self.settings = None
        self.instead = {}  # What a fresh run has in place of a corrected value.
        self.ran, self.questions = [], []

    def reply(self, request):
        body, results = json.dumps(request.body), request.tool_results
        vendors = re.findall(r"(?:Order|Research) from (\w+)", body) or ["nobody"]
        if (self.fallback and request.body["model"] != "spare") or (self.is_down and results):
            return Reply(status=500)
        calls = ["quote"] if "Research from" in body else self.calls
        if len(results) < len(calls) * len(vendors):
            arguments = {name: {"vendor": self.instead.get(("arguments", name), vendors[-1])} for name in calls}
            return Reply(calls=[Call(*each) for each in arguments.items()], thinking=Thinking("First ask."))
        if "final_result" in body and "Research from" not in body:
            return Reply(calls=[Call("final_result", {"vendor": vendors[-1]})])
        text = f"Heard {results[-len(calls) :]}" if calls else "Heard nothing"
        hosted = [WebSearch("vendors")] if "web_search" in body else []
        return Reply(self.instead.get(("reply", vendors[-1]), text), hosted=hosted)

    def run(self, svc, turns, mode):
        """What the user is told in each turn, and the tool results in the history."""
        self.ran, self.questions = [], []
        with asyncio.Runner() as runner:
            models = [clients.pydantic_ai_model(self.server, self.api)]
            models += [clients.pydantic_ai_model(self.server, self.api, model="spare")] if self.fallback else []
            agent, history, outputs = self._agent(svc, *models), [], []
            try:
                for text in turns:
                    answers = None
                    while text or answers:
                        options = {"message_history": history, "deferred_tool_results": answers}
                        options |= {"conversation_id": "order", "usage_limits": self.limits}
                        if mode == "sync":
                            result = agent.run_sync(text, **options)
                            output = result.output
                        else:
                            output, result = runner.run(_run(agent, text, mode, options))
                        history, text = result.all_messages(), None
                        answers = self._answer(None, output) if isinstance(output, ai.DeferredToolRequests) else None
                    outputs.append((output, result.usage.input_tokens, result.usage.tool_calls))
            finally:
                for model in models:
                    runner.run(model.client.close())
        returns = [part for message in history for part in message.parts if part.part_kind == "tool-return"]
        return outputs, [(part.model_response_str(), part.outcome, part.metadata, part.files) for part in returns]

    def _answer(self, ctx, requests):
        self.questions += requests.metadata.values()
        return requests.build_results(
            approvals={call.tool_call_id: VERDICTS[self.verdict] for call in requests.approvals},
            calls={call.tool_call_id: "Told by phone." for call in requests.calls},
            metadata={call.tool_call_id: {"note": self.note} for call in requests.approvals if self.note},
        )

    def _quote(self, vendor):
        if ("result", "quote") in self.instead:
            return self.instead["result", "quote"]
        self.ran.append(f"quote {vendor}")
        if isinstance(result := self.behaviour(vendor), Exception):
            raise result
        return result

    def _agent(self, svc, model, spare=None):
        async def quote(ctx: ai.RunContext, vendor: str):
            if (self.approval or "").startswith("waits"):
                raise ai.CallDeferred({"vendor": vendor})
            if (self.approval or "").startswith("asks") and not ctx.tool_call_approved:
                raise ai.ApprovalRequired({"vendor": vendor})
            if self.also == "enqueues a message":
                ctx.enqueue("Mind the budget.")
            elif self.also == "loads a capability":
                ctx.load_capability("thrift")
            elif self.also == "submits the output":
                await ctx.submit_output("final_result", {"vendor": vendor})
            return self._quote(vendor)

        def email(vendor: str):
            self.ran.append(f"email {vendor}")
            return "sent"

        async def research(vendor: str):
            researcher = ai.Agent(model, name="researcher", tools=[quote], capabilities=[DecisionRecorder(svc)])
            return (await researcher.run(f"Research from {vendor}")).output

        async def sign(vendor: str):
            if self.output_function == "hands over to a researcher":
                return await research(vendor)
            self.ran.append(f"sign {vendor}")
            if self.output_function == "asks for a retry once" and self.ran.count(f"sign {vendor}") == 1:
                raise ai.ModelRetry("Once more.")
            return object() if self.output_function == "returns an open connection" else [Offer(vendor=vendor)]

        capabilities = [CAPABILITIES[each]() for each in self.capabilities]
        capabilities += [DecisionRecorder(svc)] if self.has_recorder else []
        capabilities += [can.ModelFallback(spare)] if self.fallback == "ModelFallback" else []
        if (self.approval or "").endswith("within the run"):
            capabilities.append(can.HandleDeferredToolCalls(self._answer))
        return ai.Agent(
            FallbackModel(model, spare) if self.fallback == "FallbackModel" else model,
            name="buyer",
            tools=[ai.Tool(quote, requires_approval=self.approval == "needs approval"), email, research],
            output_type=[sign if self.output_function else self.output_type, ai.DeferredToolRequests],
            capabilities=capabilities,
            retries=self.retries,
            model_settings=self.settings,
        )


async def _run(agent, text, mode, options):
    if mode == "run_stream":
        async with agent.run_stream(text, **options) as stream:
            return [output async for output in stream.stream_output(debounce_by=None)][-1], stream
    if mode == "run_stream_events":
        async with agent.run_stream_events(text, **options) as events:
            result = [event async for event in events][-1].result
    elif mode == "iter":
        async with agent.iter(text, **options) as run:
            async for _ in run:
                pass
        result = run.result
    else:
        result = await agent.run(text, **options)
    return result.output, result
