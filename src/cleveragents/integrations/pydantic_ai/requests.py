"""What a model was sent."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.tools import ToolDefinition

from cleveragents.codec.credentials import without_credentials
from cleveragents.codec.storable import storable
from cleveragents.integrations.pydantic_ai.messages import as_sent, latest_parts, latest_results, read_part, sent_fields
from cleveragents.integrations.recording.exchange import LastSent, Request


def request_with(ctx: RunContext[Any], messages: Sequence[ModelMessage]) -> Request:
    """What the messages say of the user and the tools. It has no context, which costs more to make."""
    spoken = (p for m in reversed(messages) for p in reversed(m.parts) if p.part_kind == "user-prompt")
    return Request(
        {},
        actor=ctx.agent.name if ctx.agent else None,
        user_text=next((read_part(part).text for part in spoken), ""),
        user_spoke=any(part.part_kind == "user-prompt" for part in latest_parts(messages)),
        has_history=any(message.kind == "response" for message in messages),
        results=lambda: latest_results(messages),
    )


def whole_request(ctx: RunContext[Any], request: ModelRequestContext, started_at: datetime, last: LastSent) -> Request:
    messages, settings, parameters = request.messages, request.model_settings, request.model_request_parameters
    tools = [*map(_tool, parameters.declared_tool_defs.values()), *parameters.native_tools]
    context = {
        "model": request.model.model_name,
        "settings": without_credentials({**(settings or {}), "thinking": parameters.thinking}) or None,
        "tools": last.tools.of(tools, without_credentials) or None,
        "output": storable(parameters.output_object),
        "system": "\n\n".join(part.content for part in parameters.instruction_parts or ()) or None,
        "messages": last.messages.of(messages, as_sent, sent_fields),
    }
    return replace(request_with(ctx, messages), context=context, started_at=started_at)


def answered_by(model: Model, response: ModelResponse) -> tuple[Model, list[tuple[Model, str]]]:
    """The model that answered, and those that a fallback tried first, each with its kind of failure."""
    chain, attempts = fallbacks(model), response.failed_attempts or []
    for count in range(min(len(chain) - 1, len(attempts)), 0, -1):
        tried = list(zip(chain, attempts[-count:], strict=False))
        if all(each.model_name == attempt.model_name for each, attempt in tried):
            return chain[count], [(each, (attempt.error or "rejected").partition(":")[0]) for each, attempt in tried]
    return chain[0], []


def fallbacks(model: Model) -> list[Model]:
    inner = model
    while isinstance(inner, WrapperModel):
        inner = inner.wrapped
    return (
        [each for member in inner.models for each in fallbacks(member)] if isinstance(inner, FallbackModel) else [model]
    )


def as_sent_to(model: Model, request: ModelRequestContext) -> ModelRequestContext:
    """As the model does: merge in its own settings, and fit the tools and output mode to its profile."""
    asked, messages = request.model_request_parameters, request.messages
    settings, parameters = model.prepare_request(request.model_settings, asked)
    if model is not request.model:
        messages = model.prepare_messages(messages, asked)
    return replace(
        request, model=model, messages=messages, model_settings=settings, model_request_parameters=parameters
    )


def _tool(tool: ToolDefinition) -> dict[str, Any]:
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters_json_schema,
        "strict": tool.strict,
    }
