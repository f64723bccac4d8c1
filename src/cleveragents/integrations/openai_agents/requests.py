"""A request to a model, as its context and what it shows of the conversation."""

from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any

from agents import Agent, FunctionTool, Handoff, Model, Tool

from cleveragents.codec.credentials import without_credentials
from cleveragents.codec.dialects import RESPONSES, Message, ToolResult
from cleveragents.codec.storable import storable
from cleveragents.integrations.openai_agents import runner
from cleveragents.integrations.recording.exchange import LastSent, Request, Result, Results


def read_request(
    agent: Agent[Any], system: str | None, items: list[Any], sent: Mapping[str, Any], last: LastSent
) -> Request:
    schema, server = sent["output_schema"], sent["server_conversation_tracker"]
    tools = [*map(_tool, [*sent["all_tools"], *sent["handoffs"]])]
    context = {
        "model": _model_name(sent["model"]),
        "settings": without_credentials(sent["model_settings"]) or None,
        "tools": last.tools.of(tools, without_credentials) or None,
        "output": schema.json_schema() if schema and not schema.is_plain_text() else None,
        "prompt": storable(sent.get("prompt_config")),
        "conversation_id": server and server.conversation_id,
        "previous_response_id": server and server.previous_response_id,
        "system": system,
        "messages": items,
    }
    return request_for(context, agent.name, items)


def request_for(context: dict[str, Any], actor: str, items: list[Any]) -> Request:
    latest = since_last_reply(items)
    said = (RESPONSES.read_message(item).text for item in reversed(items) if item.get("role") == "user")
    return Request(
        context,
        actor=actor,
        user_text=next(said, ""),
        user_spoke=any(each.role == "user" for each in latest),
        has_history=len(latest) < len(items),
        results=lambda: results_in(items[len(items) - len(latest) :]),
    )


def since_last_reply(items: list[Any]) -> list[Message]:
    newest_first = map(RESPONSES.read_message, reversed(items))
    return list(takewhile(lambda each: each.role != "assistant", newest_first))[::-1]


def results_in(items: list[Any]) -> Results:
    found = []
    for item in items:
        # A shell's result may have set this limit, and the model is told it.
        limit = {"max_output_length": item["max_output_length"]} if item.get("max_output_length") else None
        results = results_of(RESPONSES.read_message(item).results)
        found += [(call_id, result._replace(native=limit)) for call_id, result in results]
    return found


def results_of(results: Iterable[ToolResult]) -> Results:
    return [(each.call_id, Result(each.value, each.success, each.error)) for each in results]


def _model_name(model: Model) -> str:
    name = getattr(model, "model", None)
    return name if isinstance(name, str) else type(model).__name__


def _tool(tool: Tool | Handoff[Any, Any]) -> dict[str, Any]:
    if isinstance(tool, FunctionTool):
        parameters, strict = tool.params_json_schema, tool.strict_json_schema
        return {
            "name": tool.name,
            "description": tool.description,
            "parameters": parameters,
            "strict": strict,
            "defer_loading": tool.defer_loading or None,
            **runner.namespace_of(tool),
        }
    if isinstance(tool, Handoff):
        return {
            "name": tool.tool_name,
            "description": tool.tool_description,
            "parameters": tool.input_json_schema,
        }
    local = ("computer", "editor", "executor")
    return {"name": tool.name} | {
        k: v for k, v in vars(tool).items() if k not in local and k[0] != "_" and not callable(v)
    }
