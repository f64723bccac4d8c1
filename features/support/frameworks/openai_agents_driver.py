import asyncio
import copy
from base64 import b64encode

from agents import (
    Agent,
    HostedMCPTool,
    ModelRetrySettings,
    ModelSettings,
    RunConfig,
    Runner,
    SQLiteSession,
    Usage,
    function_tool,
    set_tracing_disabled,
)
from agents.run import ModelInputData
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseFunctionWebSearch, ResponseReasoningItem

from . import IMAGE, KEY, MODEL, USAGE, Driver

set_tracing_disabled(True)


class FakeModel(ScriptedModel):
    """The SDK's fake, with each step chosen when it is asked for."""

    model = MODEL

    def __init__(self, driver):
        super().__init__()
        self.driver = driver

    def fake_for(self, system_instructions, input, model_settings, tools, handoffs, **_):
        def request():
            offered = [(tool.name, getattr(tool, "params_json_schema", None)) for tool in tools]
            offered += [(handoff.tool_name, handoff.input_json_schema) for handoff in handoffs]
            return comparable(copy.deepcopy(input), system_instructions, offered, MODEL, model_settings.temperature)

        said = next(item["content"] for item in reversed(input) if item.get("role") == "user")
        turn = self.driver.next_turn(said if isinstance(said, str) else said[0]["text"], request)
        summary = [{"type": "summary_text", "text": turn.reasoning}]
        output = [ResponseReasoningItem(id="thought", type="reasoning", summary=summary)] if turn.reasoning else []
        if turn.hosted_search:
            action = {"type": "search", "query": "trains"}
            output += [
                ResponseFunctionWebSearch(id="hosted", type="web_search_call", status="completed", action=action)
            ]
        output += [assistant_message(turn.text, item_id=f"message-{len(input)}")] if turn.text else []
        output += [function_call(name, arguments, call_id=id) for id, name, arguments in turn.calls]
        return ScriptedModel([ModelStep(output, Usage(requests=1, **USAGE))])

    async def get_response(self, **request):
        # The fake would copy the whole input, which is slow in a long replay.
        return await self.fake_for(**request).get_response(**request | {"input": []})

    def stream_response(
        self, system_instructions, input, model_settings, tools, output_schema, handoffs, *args, **kwargs
    ):
        fake = self.fake_for(system_instructions, input, model_settings, tools, handoffs)
        return fake.stream_response(
            system_instructions, [], model_settings, tools, output_schema, handoffs, *args, **kwargs
        )


def comparable(messages, system, tools, model, temperature):
    return {
        "messages": messages,
        "system": system,
        "tools": tools,
        "model": model,
        "temperature": temperature,
    }


def trim(call):
    items = call.model_data.input
    return ModelInputData(items[:1] + items[1:][-2:], call.model_data.instructions)


def refund(order: int) -> str:
    """Refund an order, once a person agrees."""
    return "refunded"


class FrameworkDriver(Driver):
    def build(self):
        self.sessions, self.paused = {}, None
        handling = {"failure_error_function": None} if "fatal errors" in self.extras else {}
        tools = [function_tool(tool, **handling) for tool in self.tools]
        tools += [function_tool(refund, name_override="disabled", is_enabled=lambda context, agent: False)]
        tools += [function_tool(refund, needs_approval=True)] * ("approval" in self.extras)
        if "subagent" in self.extras:
            tools += [Agent("expert", tools=list(tools)).as_tool("ask_expert", "Ask the expert.", hooks=self.recorder)]
        server = {
            "type": "mcp",
            "server_label": "maps",
            "server_url": "https://maps.invalid",
            "authorization": KEY,
        }
        # The runner will not retry a request that offers a hosted MCP server.
        if self.keep_requests and "retry" not in self.extras:
            tools += [HostedMCPTool({**server, "headers": {"X-Pass": KEY}})]
        handoffs = [Agent("billing", tools=tools)] * ("handoff" in self.extras)
        # The run overrides the agent's model and settings, which the hooks are not told.
        settings = ModelSettings(temperature=1)
        self.agent = Agent(
            "agent",
            instructions=self.system,
            model="other",
            model_settings=settings,
            tools=tools,
            handoffs=handoffs,
        )
        rewrite = self.rewrite if "rewriting" in self.extras else None
        retry = ModelRetrySettings(max_retries=1, backoff={"initial_delay": 0}, policy=lambda context: True)
        self.config = RunConfig(
            model=FakeModel(self),
            model_settings=ModelSettings(
                temperature=0.25,
                extra_headers={"X-Pass": KEY},
                retry=retry if "retry" in self.extras else None,
            ),
            call_model_input_filter=trim if "trimming" in self.extras else rewrite,
            tool_not_found_behavior="return_error_to_model",
            tracing_disabled=True,
        )

    def rewrite(self, call):
        if len(call.model_data.input) > 1:
            call.model_data.input[1]["note"] = self.next_note()
        return call.model_data

    def arguments(self, text, thread=None, image=False, approve=False):
        picture = {"type": "input_image", "image_url": f"data:image/png;base64,{b64encode(IMAGE).decode()}"}
        prompt = [{"role": "user", "content": [{"type": "input_text", "text": text}, picture]}] if image else text
        if approve:
            prompt = self.paused.to_state()
            prompt.approve(self.paused.interruptions[0])
        if thread and thread not in self.sessions:
            self.sessions[thread] = SQLiteSession(thread)
        session = self.sessions.get(thread)
        return {
            "input": prompt,
            "hooks": self.recorder,
            "run_config": self.config,
            "session": session,
            "max_turns": 100_000,
        }

    def answer(self, result):
        self.paused = result
        return result.final_output

    def run_sync(self, text, **options):
        with asyncio.Runner():
            return self.answer(Runner.run_sync(self.agent, **self.arguments(text, **options)))

    async def run_async(self, text, **options):
        return self.answer(await Runner.run(self.agent, **self.arguments(text, **options)))

    async def stream(self, text, **options):
        result = Runner.run_streamed(self.agent, **self.arguments(text, **options))
        async for _ in result.stream_events():
            pass
        return self.answer(result)

    @staticmethod
    def recorded(context):
        tools = [(tool["name"], tool.get("parameters")) for tool in context["tools"]]
        return comparable(
            context["messages"],
            context.get("system"),
            tools,
            context["model"],
            context["settings"]["temperature"],
        )
