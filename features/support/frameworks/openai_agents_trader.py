"""An OpenAI Agents program that asks for a quote, in many ways, on the SDK's real models and a scripted server."""

import asyncio
import json
from contextlib import suppress

import agents
import openai
from support.model_server import Call, McpApproval, ModelServer, Reply, Thinking, WebSearch, clients

from cleveragents.integrations.openai_agents import DecisionRecorder

from .openai_agents_clerk import DONE, SHIPPED
from .openai_agents_tools import LOCAL_CALLS, Market, Quote, local_tool, quote_tool

PLAN = "trader"


class Fallback(agents.Model):
    """A model of the program's own, which tries two of the SDK's."""

    def __init__(self, first, second):
        self.first, self.second = first, second

    async def get_response(self, *args, **kwargs):
        with suppress(openai.APIStatusError):
            return await self.first.get_response(*args, **kwargs)
        return await self.second.get_response(*args, **kwargs)

    def stream_response(self, *args, **kwargs):
        return self.second.stream_response(*args, **kwargs)


class Trader:
    """`ran` lists the tools that really ran. `swaps` makes the model and the tools say what a correction would."""

    def __init__(self, case, api):
        self.case, self.api, self.ran, self.swaps = case, api, [], {}
        self.verdict, self.pauses, self.streamed, self.crashes_at = "approves", 0, [], None
        self.server = ModelServer(self._reply).start()

    def work(self, svc, mode="whole", turns=("Buy from acme",), **recorder_options):
        """Returns the last answer, or the error that ended the run. Without a service it has no recorder."""
        self.hooks = svc and DecisionRecorder(svc, PLAN, **recorder_options)
        self.mode, self.pauses, self.streamed = mode, 0, []
        try:
            if mode == "sync":
                with asyncio.Runner():
                    return agents.Runner.run_sync(self._agent(), turns[0], hooks=self.hooks).final_output
            return asyncio.run(self.converse(turns))
        except (agents.AgentsException, openai.APIStatusError) as error:
            return f"{type(error).__name__}: {error}"

    async def converse(self, turns):
        agent, session, options = self._agent(), agents.SQLiteSession("chat"), {}
        if self.case == "history on the server":
            options["auto_previous_response_id"] = True
        elif self.case == "compaction":
            client = clients.openai_client(self.server, asynchronous=True)
            options["session"] = agents.OpenAIResponsesCompactionSession(
                "chat", session, client=client, should_trigger_compaction=lambda context: self.swaps.get("compact")
            )
        else:
            options["session"] = session
        if self.case == "a provider":
            provider = agents.OpenAIProvider(openai_client=clients.openai_client(self.server, asynchronous=True))
            options["run_config"] = agents.RunConfig(model_provider=provider)
        try:
            for text in turns:
                result = await self._answer(agent, text, options)
                if self.case == "history on the server":
                    options["previous_response_id"] = result.last_response_id
            return result.final_output
        finally:
            session.close()

    async def _answer(self, agent, text, options):
        try:
            result = await self._run(agent, text, options)
        except openai.InternalServerError as error:
            assert error.status_code == 500
            result = await self._run(agent.clone(model=self._model()), text, options)
        while result.interruptions and self.verdict != "leaves":
            self.pauses += 1
            state = result.to_state()
            (state.approve if self.verdict == "approves" else state.reject)(result.interruptions[0])
            result = await self._run(agent, state, options)
        return result

    async def _run(self, agent, given, options):
        if self.mode == "whole":
            return await agents.Runner.run(agent, given, hooks=self.hooks, **options)
        result = agents.Runner.run_streamed(agent, given, hooks=self.hooks, **options)
        async for event in result.stream_events():
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                self.streamed.append(event.data.delta)
        return result

    def _model(self, name=None):
        return clients.openai_agents_model(self.server, self.api, model=name)

    def _agent(self):
        case, model = self.case, self._model()

        async def email(text: str):
            """Tell the team."""
            self.ran.append("email")
            await asyncio.sleep(0.05 if case == "a slow email" else 0)
            return "sent"

        async def check(context, agent, said):
            if case == "a guardrail that asks a model":
                await model.get_response(
                    "checker", said, agents.ModelSettings(), [], None, [], agents.ModelTracing.DISABLED
                )
            else:
                hooks = None if case == "a guardrail agent" else self.hooks
                await agents.Runner.run(
                    agents.Agent("checker", instructions="checker", model=model), "Ok?", hooks=hooks
                )
            return agents.GuardrailFunctionOutput(None, tripwire_triggered=False)

        async def check_tool(data):
            await check(None, None, "")
            return agents.ToolGuardrailFunctionOutput.allow()

        tools = [quote_tool(case, self.ran, self.swaps), agents.function_tool(email)]
        expert = agents.Agent("expert", instructions="expert", model=model, tools=tools)
        retry = agents.ModelRetrySettings(max_retries=1, backoff={"initial_delay": 0}, policy=lambda context: True)
        shop = {"type": "mcp", "server_label": "shop", "server_url": "https://shop.invalid"}
        options = {
            "a handoff": {"handoffs": [expert]},
            "structured output": {"output_type": Quote},
            "a model as the answer": {"output_type": Quote, "tool_use_behavior": "stop_on_first_tool"},
            "an MCP server": {"tools": [], "mcp_servers": [Market(self.ran)]},
            "a hosted approval": {"tools": [agents.HostedMCPTool(shop)]},
            "a namespace": {"tools": agents.tool_namespace(name="shop", description="Shop.", tools=tools)},
            "a provider": {"model": "gpt-4.1"},
            "a fallback model": {"model": Fallback(self._model("broken"), model)},
            "a second try": {"model": self._model("broken")},
            "a retry": {"model_settings": agents.ModelSettings(retry=retry)},
        }.get(case, {})
        if case in LOCAL_CALLS:
            options["tools"] = [local_tool(case, self.ran)]
        if "expert" in case:
            hooks = None if "unrecorded" in case else self.hooks
            options["tools"] = [*tools, expert.as_tool("expert", "Ask the expert.", hooks=hooks)]
        if "guardrail agent" in case or case == "a guardrail that asks a model":
            options["input_guardrails"] = [agents.InputGuardrail(check, run_in_parallel="recorded" in case)]
        if case == "agents in every guardrail":
            options["input_guardrails"] = [agents.InputGuardrail(check, run_in_parallel=False)]
            options["output_guardrails"] = [agents.OutputGuardrail(check)]
            tools[0].tool_input_guardrails = [agents.ToolInputGuardrail(check_tool)]
            tools[0].tool_output_guardrails = [agents.ToolOutputGuardrail(check_tool)]
        if case == "a patched model":
            model.get_response = lambda *args, **kwargs: type(model).get_response(model, *args, **kwargs)
        return agents.Agent("trader", **{"instructions": "trader", "model": model, "tools": tools} | options)

    def _reply(self, request):
        body, case = request.body, self.case
        if request.number == self.crashes_at:
            return Reply(status=400)
        if body["model"] == "broken" or (case == "a retry" and request.number == 1):
            return Reply(status=500)
        items = body.get("messages") or body["input"]
        role = body.get("instructions") or items[0]["content"]
        spoke = max((at for at, item in enumerate(items) if item.get("role") == "user"), default=-1)
        latest = items[spoke + 1 :]
        heard = [each.get("output", each.get("content")) for each in latest if _is_result(each)]
        if role == "checker":
            return Reply("Fine.")
        if any(item.get("type") == "mcp_approval_response" for item in latest):
            return Reply(raw={"output": [SHIPPED, DONE]})
        if len(heard) > (case == "a handoff"):
            return self._conclude(heard)
        vendor = items[spoke]["content"].split()[-1]
        return self._begin(role, self.swaps.get("vendor", vendor))

    def _begin(self, role, vendor):
        quote = Call("quote", {"vendor": vendor}, namespace="shop" if self.case == "a namespace" else None)
        email = Call("email", {"text": "We are buying."})
        if role == "expert":
            return Reply(calls=[quote])
        if "expert" in self.case:
            return Reply(calls=[email, Call("expert", {"input": f"Ask {vendor}"})])
        replies = LOCAL_CALLS | {
            "parallel calls": Reply(thinking=Thinking("Both at once."), calls=[quote, email]),
            "a slow email": Reply(calls=[Call("email", {"text": vendor}), quote] if vendor == "bolt" else [quote]),
            "a handoff": Reply(calls=[Call("transfer_to_expert")]),
            "a web search": Reply("Found it.", thinking=Thinking("Look."), hosted=[WebSearch(vendor)]),
            "a hosted approval": Reply(hosted=[McpApproval("ship")]),
            "a repeated call": Reply(calls=[Call("quote", {"vendor": vendor}, id="1")] * 2),
            "a refusal": Reply(refusal="No."),
        }
        return replies.get(self.case, Reply(calls=[quote]))

    def _conclude(self, heard):
        if self.case == "structured output":
            text = json.dumps({"vendor": heard[0], "price": 5})
        else:
            text = f"Heard {' and '.join(map(_words, heard))}"
        return Reply(self.swaps.get(text, text))


def _is_result(item):
    return item.get("role") == "tool" or item.get("type", "").endswith("_output")


def _words(output):
    if isinstance(output, list):
        return " ".join(map(_words, output))
    if isinstance(output, dict):
        return output.get("text") or output.get("stdout") or output.get("stderr") or output.get("image_url")
    return output
