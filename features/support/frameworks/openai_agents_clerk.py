"""An agent on the SDK's real models, and the cases that it meets."""

import asyncio
from contextlib import aclosing, suppress

import agents
import openai
from support.model_server import Call, McpApproval, ModelServer, Reply, clients

from cleveragents import StorageError
from cleveragents.integrations.openai_agents import DecisionRecorder

REFUND = Call("refund", {"order": 7}, id="1")
FIRST_REPLIES = {
    "an output guardrail": Reply("Done."),
    "an MCP approval": Reply(hosted=[McpApproval("ship")]),
    "a refusal": Reply(refusal="No."),
    "a cut-off reply": Reply("Half a", cut_off=True),
    "a server error": Reply(status=500),
    "an empty call id": Reply(calls=[Call("refund", {"order": 7}, id="")]),
    "a repeated call": Reply(calls=[REFUND, REFUND]),
}


def refund(order: int) -> str:
    return "refunded"


def veto(context, agent, said):
    return agents.GuardrailFunctionOutput("rude", tripwire_triggered=True)


def too_much(data):
    return agents.ToolGuardrailFunctionOutput.reject_content("Too much.")


def clerk(case, model):
    tool_options = {
        "a call's guardrail": {"tool_input_guardrails": [agents.ToolInputGuardrail(too_much)]},
        "a result's guardrail": {"tool_output_guardrails": [agents.ToolOutputGuardrail(too_much)]},
        "an approval": {"needs_approval": True},
    }
    shop = {"type": "mcp", "server_label": "shop", "server_url": "https://shop.invalid"}
    options = {
        "an input guardrail": {"input_guardrails": [agents.InputGuardrail(veto, run_in_parallel=False)]},
        "an output guardrail": {"output_guardrails": [agents.OutputGuardrail(veto)]},
        "an MCP approval": {"tools": [agents.HostedMCPTool(shop)]},
    }
    tools = [agents.function_tool(refund, **tool_options.get(case, {}))]
    return agents.Agent("clerk", model=model, **{"tools": tools} | options.get(case, {}))


def meet(svc, case, api, mode):
    """Returns the server's exchanges."""
    config = agents.RunConfig(tracing_disabled=True, workflow_name="Refunds", trace_metadata={"shop": "Oslo"})

    async def run(agent, given):
        options = {"hooks": DecisionRecorder(svc, "clerk"), "run_config": config}
        if mode == "whole":
            result = await agents.Runner.run(agent, given, **options)
        else:
            result = agents.Runner.run_streamed(agent, given, **options)
            async for _ in result.stream_events():
                pass
        if result.interruptions:
            state = result.to_state()
            state.approve(result.interruptions[0])
            await run(agent, state)

    script = [FIRST_REPLIES.get(case, Reply(calls=[REFUND], model="served-1")), Reply("Done.", model="served-1")]
    with ModelServer(script) as server, suppress(agents.AgentsException, openai.APIStatusError):
        asyncio.run(run(clerk(case, clients.openai_agents_model(server, api)), "Help"))
    return server.exchanges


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
