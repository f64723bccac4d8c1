"""An agent on the SDK's real models, and the cases that it meets."""

import asyncio
from contextlib import aclosing, nullcontext, suppress
from typing import NamedTuple

import agents
import openai
from agents.testing import assistant_message
from support.model_server import Call, CodeRun, McpApproval, ModelServer, Reply, Thinking, Usage, WebSearch, clients

from cleveragents import StorageError
from cleveragents.integrations.openai_agents import DecisionRecorder

REFUND = Call("refund", {"order": 7}, id="1")
FIRST_REPLIES = {
    "an output guardrail": Reply("Done."),
    "an MCP approval": Reply(hosted=[McpApproval("ship")]),
    "two approvals": Reply(calls=[REFUND, Call("refund", {"order": 8}, id="2")]),
    "a refusal": Reply(refusal="No."),
    "a cut-off reply": Reply("Half a", cut_off=True),
    "a server error": Reply(status=500),
    "an empty call id": Reply(calls=[Call("refund", {"order": 7}, id="")]),
    "a repeated call": Reply(calls=[REFUND, REFUND]),
    "a failed search": Reply("Sorry.", hosted=[WebSearch("shops", failed=True)]),
    "failed code": Reply("Sorry.", hosted=[CodeRun("1/0", failed=True)]),
    "a flex reply": Reply("Done.", service_tier="flex", model="gpt-x", usage=Usage(20, 10, cached=8, reasoning=4)),
    "encrypted reasoning": Reply(thinking=Thinking("It is due.", signature="gAAAAABsealed"), calls=[REFUND]),
    "half an emoji in a reply": Reply("Done \ud83d"),
    "a namespace": Reply(calls=[Call("refund", {"order": 7}, namespace="billing")]),
}
SHIPPED = {
    "type": "mcp_call",
    "id": "mcp_1",
    "approval_request_id": "mcpr_1_0",
    "server_label": "shop",
    "name": "ship",
    "arguments": "{}",
    "output": "shipped",
    "status": "completed",
}
DONE = {
    "type": "message",
    "id": "msg_2",
    "role": "assistant",
    "status": "completed",
    "content": [{"type": "output_text", "text": "Done.", "annotations": []}],
}
SECOND_REPLIES = {"an MCP approval": Reply(raw={"output": [SHIPPED, DONE]})}
RESULTS = {
    "half an emoji in a result": "refunded \ud83d",
    "a result of 9000 characters": "x" * 9000,
    "a result with an image": [
        agents.ToolOutputText(text="refunded"),
        agents.ToolOutputImage(image_url="https://shop.invalid/receipt.png"),
    ],
}


def veto(context, agent, said):
    return agents.GuardrailFunctionOutput("rude", tripwire_triggered=True)


def too_much(data):
    return agents.ToolGuardrailFunctionOutput.reject_content("Too much.")


def clerk(case, model):
    def refund(order: int):
        """Refund an order."""
        if case == "a tool that changes its schema":
            tools[0].params_json_schema["properties"]["order"]["minimum"] = 8
        return RESULTS.get(case, "refunded")

    tool_options = {
        "a call's guardrail": {"tool_input_guardrails": [agents.ToolInputGuardrail(too_much)]},
        "a result's guardrail": {"tool_output_guardrails": [agents.ToolOutputGuardrail(too_much)]},
        "an approval": {"needs_approval": True},
        "two approvals": {"needs_approval": True},
        "a result with custom data": {"custom_data_extractor": lambda call: {"receipt": 12}},
    }
    tools = [agents.function_tool(refund, **tool_options.get(case, {}))]
    in_oslo = {"type": "eq", "key": "city", "value": "Oslo"}
    recent = {"type": "gte", "key": "year", "value": 2024}
    search = agents.FileSearchTool(["vs_1"], max_num_results=3, filters={"type": "and", "filters": [in_oslo, recent]})
    settings = agents.ModelSettings(temperature=0, top_p=0.5, max_tokens=300, parallel_tool_calls=False)
    shop = {"type": "mcp", "server_label": "shop", "server_url": "https://shop.invalid"}
    options = {
        "an input guardrail": {"input_guardrails": [agents.InputGuardrail(veto, run_in_parallel=False)]},
        "an output guardrail": {"output_guardrails": [agents.OutputGuardrail(veto)]},
        "an MCP approval": {"tools": [agents.HostedMCPTool(shop)]},
        "a flex reply": {
            "model_settings": agents.ModelSettings(include_usage=True, extra_args={"service_tier": "flex"})
        },
        "settings": {"model_settings": settings, "instructions": "Be kind."},
        "a file search": {"tools": [*tools, search]},
        "a namespace": {"tools": agents.tool_namespace(name="billing", description="Money.", tools=tools)},
    }
    return agents.Agent("clerk", model=model, **{"tools": tools} | options.get(case, {}))


class Visit(NamedTuple):
    exchanges: list
    ending: str  # The run's answer, or the name of its error.


def meet(svc, case, api, mode, *, before_approval=lambda: None):
    """Without a service, the run has no recorder."""
    config = agents.RunConfig(tracing_disabled=True, workflow_name="Refunds", trace_metadata={"shop": "Oslo"})

    async def run(agent, given):
        options = {"run_config": config, "max_turns": 1 if case == "a limit of one turn" else 10}
        if svc:
            options["hooks"] = DecisionRecorder(svc, "clerk")
        if mode == "whole":
            result = await agents.Runner.run(agent, given, **options)
        else:
            result = agents.Runner.run_streamed(agent, given, **options)
            async for _ in result.stream_events():
                pass
        if not result.interruptions:
            return result.final_output
        before_approval()
        state = result.to_state()
        state.approve(result.interruptions[0])
        return await run(agent, state)

    script = [
        FIRST_REPLIES.get(case, Reply(calls=[REFUND], model="served-1")),
        SECOND_REPLIES.get(case, Reply("Done.", model="served-1")),
    ]
    with ModelServer(script) as server:
        try:
            ending = asyncio.run(run(clerk(case, clients.openai_agents_model(server, api)), "Help"))
        except (agents.AgentsException, openai.APIStatusError, UnicodeEncodeError) as error:
            ending = type(error).__name__
    return Visit(server.exchanges, ending)


def pause_and_resume(svc, case, mode, how=None):
    """The run is for "ada". Its traces are made and go nowhere. Without `how`, it is not resumed."""

    async def run(agent, given, metadata):
        options = {"run_config": agents.RunConfig(trace_metadata=metadata), "hooks": DecisionRecorder(svc, "clerk")}
        if mode == "whole":
            return await agents.Runner.run(agent, given, **options)
        result = agents.Runner.run_streamed(agent, given, **options)
        async for _ in result.stream_events():
            pass
        return result

    async def both(agent):
        paused = await run(agent, "Help", {"user_id": "ada"})
        while how and paused.interruptions:
            state, maria = paused.to_state(), {"user_id": "maria"}
            state.approve(paused.interruptions[0])
            with agents.trace("Review", metadata=maria) if how == "within maria's trace" else nullcontext():
                paused = await run(agent, state, maria if how == "with maria's trace metadata" else None)

    script = [FIRST_REPLIES.get(case, Reply(calls=[REFUND])), SECOND_REPLIES.get(case, Reply("Done."))]
    if has_expert := case == "an unrecorded expert":
        script = [
            Reply(calls=[Call("expert", {"input": "Refund"})]),
            Reply(calls=[REFUND]),
            Reply("Paid."),
            Reply("Done."),
        ]
    with ModelServer(script) as server:
        agent = clerk("an approval" if has_expert else case, clients.openai_agents_model(server, "responses"))
        if has_expert:
            agent = agent.clone(tools=[agent.as_tool("expert", "Ask the expert.")])
        agents.set_trace_processors([])
        agents.set_tracing_disabled(False)
        try:
            asyncio.run(both(agent))
        finally:
            agents.set_tracing_disabled(True)


def die_and_recover(restart, approver, worker):
    """`restart` gives a new service. The first refund closes its own, so that nothing more of that run is recorded."""
    services = []

    def refund(order: int):
        """Refund an order."""
        if len(services) == 2:
            services[-1].close()
        return "refunded"

    async def run(agent, given, user):
        services.append(restart())
        config = agents.RunConfig(tracing_disabled=True, trace_metadata={"user_id": user})
        return await agents.Runner.run(agent, given, run_config=config, hooks=DecisionRecorder(services[-1], "clerk"))

    async def all_three(agent):
        paused = await run(agent, "Help", "ada")
        state = paused.to_state()
        state.approve(paused.interruptions[0])
        stored = state.to_string()
        with suppress(StorageError):
            await run(agent, await agents.RunState.from_string(agent, stored), approver)
        await run(agent, await agents.RunState.from_string(agent, stored), worker)

    with ModelServer(lambda request: Reply(calls=[REFUND]) if request.number == 1 else Reply("Done.")) as server:
        tools = [agents.function_tool(refund, needs_approval=True)]
        asyncio.run(
            all_three(agents.Agent("clerk", model=clients.openai_agents_model(server, "responses"), tools=tools))
        )


def refund_three_orders(svc, before_reply):
    """The recorder only logs its failures. `before_reply` gets the number of each request."""

    def script(request):
        before_reply(request.number)
        return Reply(calls=[Call("refund", {"order": request.number})]) if request.number <= 3 else Reply("Done.")

    with ModelServer(script) as server:
        agent = clerk("a refund", clients.openai_agents_model(server, "responses"))
        asyncio.run(agents.Runner.run(agent, "Help", hooks=DecisionRecorder(svc, "clerk", on_error="log")))


class OwnModel(agents.Model):
    """Its helper has the name of one that the SDK's models have."""

    def _fetch_response(self):
        return [assistant_message("Done.")]

    async def get_response(self, *args, **kwargs):
        return agents.ModelResponse(self._fetch_response(), agents.Usage(), None)

    def stream_response(self, *args, **kwargs):
        raise NotImplementedError


def ask_own_model(svc):
    agent = agents.Agent("clerk", model=OwnModel())
    config = agents.RunConfig(tracing_disabled=True)
    asyncio.run(agents.Runner.run(agent, "Help", hooks=DecisionRecorder(svc, "clerk"), run_config=config))


def ask_for_refund(svc, session, script, after_refund):
    def refund(order: int) -> str:
        after_refund()
        return "refunded"

    with ModelServer(script) as server, suppress(StorageError, agents.UserError):
        tools = [agents.function_tool(refund, failure_error_function=None)]
        agent = agents.Agent("clerk", model=clients.openai_agents_model(server, "responses"), tools=tools)
        asyncio.run(agents.Runner.run(agent, "Help", hooks=DecisionRecorder(svc, "clerk"), session=session))


def cancel_stream(svc, api):
    async def run(model):
        original = model.stream_response

        async def stalling(*args, **kwargs):
            async with aclosing(original(*args, **kwargs)) as events:
                async for event in events:
                    yield event
                    if event.type == "response.output_text.delta":
                        await asyncio.Event().wait()

        model.stream_response = stalling
        result = agents.Runner.run_streamed(
            agents.Agent("clerk", model=model), "Help", hooks=DecisionRecorder(svc, "clerk")
        )
        async for event in result.stream_events():
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                result.cancel()

    with ModelServer([Reply("Half way")]) as server:
        asyncio.run(run(clients.openai_agents_model(server, api)))
