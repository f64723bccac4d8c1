"""Turns LangChain's requests, replies and tool results into a track's terms."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import takewhile
from operator import itemgetter
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
    message_chunk_to_message,
)
from langchain_core.outputs import ChatGeneration, Generation
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from cleveragents.codec.conversions import Fields
from cleveragents.codec.credentials import without_credentials
from cleveragents.codec.dialects import LANGCHAIN, Answer, Approval, ToolResult, last_user_text
from cleveragents.codec.storable import storable
from cleveragents.domain.models.core.turn import Reply
from cleveragents.integrations.langchain.objects import described
from cleveragents.integrations.recording.exchange import LastSent, Request, Result, Results, token_usage
from cleveragents.integrations.recording.labels import labels_of

# The other fields (ids, usage, artifacts, response headers) are not sent to the model.
_SENT_FIELDS = ("role", "name", "status", "tool_calls", "invalid_tool_calls", "tool_call_id", "additional_kwargs")
_ROLES = ((AIMessage, "assistant"), (ToolMessage, "tool"), (HumanMessage, "user"), (SystemMessage, "system"))
# ChatAnthropic sends these, but leaves them out of the parameters that it reports.
_UNREPORTED_SETTINGS = (
    "stop_sequences",
    "betas",
    "mcp_servers",
    "context_management",
    "inference_geo",
    "container",
    "user_profile_id",
)
_REQUIRED = ("content", "tool_call_id")
_FRAMEWORK_METADATA = ("ls_", "lc_", "langgraph_", "checkpoint_", "thread_id")


def request_of(
    messages: Sequence[BaseMessage], model: Any, event: Mapping[str, Any], actor: str | None, last: LastSent
) -> Request:
    """`model` is the model in LangChain's serialized form."""
    given = (model or {}).get("kwargs") or {}
    settings = {name: given[name] for name in _UNREPORTED_SETTINGS if name in given}
    settings |= event.get("invocation_params") or {}
    if settings.get("stop"):
        settings.pop("stop_sequences", None)  # The call's own take their place.
    names = [settings.pop(key, None) for key in ("model", "model_name", "model_id")]
    names += [(event.get("metadata") or {}).get("ls_model_name"), settings.pop("_type", None)]
    tools = [
        convert_to_openai_tool(tool) if isinstance(tool, BaseTool) or callable(tool) else tool
        for tool in settings.pop("tools", None) or ()
    ]
    context = {
        "model": next((name for name in names if name and isinstance(name, str)), None),
        "settings": without_credentials(settings) or None,
        "tools": last.tools.of(tools, without_credentials) or None,
        "messages": last.messages.of(messages, _as_sent, _sent_fields),
    }
    return Request.from_chat(context, actor, lambda: results_in(messages))


def labels_in(event: Mapping[str, Any]) -> dict[str, str]:
    given = event.get("metadata") or {}
    own = {name: value for name, value in given.items() if not str(name).startswith(_FRAMEWORK_METADATA)}
    return labels_of(tags=event.get("tags"), metadata=own)


def answer_of(generation: Generation) -> Answer:
    message = generation.message if isinstance(generation, ChatGeneration) else None
    if not isinstance(message, AIMessage):
        reason = (generation.generation_info or {}).get("finish_reason")
        return Answer(Reply(generation.text, finish_reason=reason if isinstance(reason, str) else None), {}, ())
    native = native_message(message_chunk_to_message(message))
    answer = LANGCHAIN.read_reply(native)
    usage = token_usage(answer.reply.usage) if message.usage_metadata else None
    # This is the only mark that LangChain leaves on a reply from its cache.
    from_cache = native.get("usage_metadata", {}).get("total_cost") == 0
    return answer._replace(reply=answer.reply.model_copy(update={"usage": usage, "from_cache": from_cache}))


def hosted_results(answer: Answer) -> Results:
    """The results of the tools that the provider ran itself."""
    own = [(answer.reply.calls[index].id, told) for index, told in sorted(answer.results.items())]
    return [(key, _result(told)) for key, told in own + [(told.call_id, told) for told in answer.earlier_results]]


def results_in(messages: Sequence[Any]) -> Results:
    """The results since the model's last message. Earlier turns may have used the same call ids."""
    return [(each.tool_call_id, result_of(each)) for each in since_reply(messages) if isinstance(each, ToolMessage)]


def approvals_in(messages: Sequence[BaseMessage]) -> list[Approval]:
    """What a person has said, since the model's last message, to calls that the provider would run."""
    in_blocks = (message for message in since_reply(messages) if isinstance(message.content, list))
    return [approval for message in in_blocks for approval in LANGCHAIN.read_message(_as_sent(message)).approvals]


def result_of(message: ToolMessage) -> Result:
    (told,) = LANGCHAIN.read_message(_as_sent(message)).results
    return _result(told)._replace(native=native_message(message) if has_more_than_result(message) else None)


def has_more_than_result(message: ToolMessage) -> bool:
    loses_blocks = message.status == "error" and not isinstance(message.content, str)
    return bool(message.artifact is not None or message.additional_kwargs or message.response_metadata or loses_blocks)


def since_reply(messages: Sequence[Any]) -> list[Any]:
    return list(takewhile(lambda message: not isinstance(message, AIMessage), reversed(messages)))[::-1]


def newest_first(state: Any) -> Iterator[BaseMessage]:
    """The messages of a graph's input or update, in whichever of LangChain's forms they were given."""
    messages = state.get("messages", []) if isinstance(state, dict) else getattr(state, "messages", [])
    for item in reversed(messages if isinstance(messages, list) else [messages]):
        try:
            (message,) = [item] if isinstance(item, BaseMessage) else convert_to_messages([item])
        except (ValueError, TypeError, KeyError, NotImplementedError):
            # A graph may keep anything under this name. These are LangChain's ways to say that it is no message.
            continue
        yield message


def is_command(value: Any) -> bool:
    """LangGraph's classes are told by their shape or name, since it need not be installed."""
    return hasattr(value, "goto") and hasattr(value, "update")


def written_by(output: Any) -> list[BaseMessage]:
    """The messages that a node or tool returned, in order. They may be inside LangGraph commands."""
    written: list[BaseMessage] = []
    for item in output if isinstance(output, list) else [output]:
        if isinstance(item, BaseMessage):
            written.append(item)
        else:
            written += list(newest_first(item.update if is_command(item) else item))[::-1]
    return written


def task_in(inputs: Any) -> str:
    """The task of a run that does something before any model is asked, from the run's input."""
    if user_text := last_user_text([_as_sent(message) for message in newest_first(inputs)][::-1]):
        return user_text
    if isinstance(inputs, dict):
        return json.dumps(without_credentials(inputs), ensure_ascii=False)
    return inputs if isinstance(inputs, str) else ""


def _result(told: ToolResult) -> Result:
    return Result(None, False, told.error) if told.success is False else Result(told.value, told.success)


def native_message(message: BaseMessage) -> dict[str, Any]:
    """The keywords that make the message again, less the response's headers."""
    fields = {name: value for name, value in message if name != "artifact" and (value or name in _REQUIRED)}
    if (artifact := getattr(message, "artifact", None)) is not None:
        fields["artifact"] = described(artifact)
    if "headers" in message.response_metadata:
        fields["response_metadata"] = {k: v for k, v in message.response_metadata.items() if k != "headers"}
    native: dict[str, Any] = storable(fields)
    return native


def _as_sent(message: BaseMessage) -> dict[str, Any]:
    fields, content = message.__dict__, message.content
    role, names = _layout(type(message))
    sent = {"role": role, "content": content if type(content) is str else storable(content)}
    for name in names:
        if (value := fields[name]) and (name != "status" or value != "success"):
            sent[name] = value if type(value) is str else storable(value)
        elif name == "tool_call_id":
            sent[name] = value
    return sent


def _sent_fields(message: BaseMessage) -> Fields:
    kind = type(message)
    return (kind, *_reader(kind)(vars(message)))


@cache
def _reader(kind: type[BaseMessage]) -> Callable[[Mapping[str, Any]], Fields]:
    _, names = _layout(kind)
    return itemgetter("content", *names)


@cache
def _layout(kind: type[BaseMessage]) -> tuple[str, tuple[str, ...]]:
    """The role of a class of messages, and which of the sent fields it has."""
    role = next((role for base, role in _ROLES if issubclass(kind, base)), "function")
    return role, tuple(name for name in _SENT_FIELDS if name in kind.model_fields)
