"""Tell which dialect data is in, and read it without knowing that beforehand."""

from collections.abc import Iterable, Mapping, Sequence

from cleveragents.codec.dialects.ai_sdk import AI_SDK
from cleveragents.codec.dialects.anthropic import ANTHROPIC
from cleveragents.codec.dialects.bedrock import BEDROCK
from cleveragents.codec.dialects.chat import CHAT
from cleveragents.codec.dialects.fields import mapping, mappings
from cleveragents.codec.dialects.gemini import GEMINI
from cleveragents.codec.dialects.genai import GENAI
from cleveragents.codec.dialects.langchain import LANGCHAIN
from cleveragents.codec.dialects.llama_factory import LLAMA_FACTORY
from cleveragents.codec.dialects.model import Answer, Dialect, Message
from cleveragents.codec.dialects.pydantic_ai import PYDANTIC_AI
from cleveragents.codec.dialects.responses import RESPONSES
from cleveragents.domain.errors import ValidationError

# LangChain comes before the providers whose blocks it holds, and after the dialects whose blocks look like its own.
_DIALECTS = (PYDANTIC_AI, GENAI, GEMINI, AI_SDK, BEDROCK, LLAMA_FACTORY, LANGCHAIN, ANTHROPIC, CHAT, RESPONSES)
_PLAIN_KEYS = frozenset({"role", "content", "name", "tool_calls", "tool_call_id"})


def _is_plain_chat(item: object) -> bool:
    """Whether it has only a role, text and OpenAI's calls. Most messages do, and no dialect need be asked of them."""
    return (
        isinstance(item, dict)
        and _PLAIN_KEYS.issuperset(item)
        and isinstance(item.get("role"), str)
        and isinstance(item.get("content"), str | None)
        # A call with `args` is LangChain's.
        and not ("tool_calls" in item and any("args" in call for call in mappings(item["tool_calls"])))
    )


def dialect_of_reply(data: object) -> Dialect | None:
    """The dialect in which this is a whole reply, if any."""
    if _is_plain_chat(data) or not isinstance(data, Mapping):
        return None
    return next((each for each in _DIALECTS if each.is_reply(data)), None)


def dialect_of_messages(messages: Iterable[object]) -> Dialect | None:
    """The dialect of some messages. Roles and text alone count as OpenAI chat. None if there is no message."""
    items = [item for item in messages if isinstance(item, Mapping)]
    if items and all(map(_is_plain_chat, items)):
        return CHAT
    marked = next((each for each in _DIALECTS if any(map(each.marks, items))), None)
    return marked or (CHAT if any(isinstance(item.get("role"), str) for item in items) else None)


def read_reply(data: object) -> Answer:
    """Read a whole reply in any dialect.

    Raises:
        ValidationError: It is a whole reply in none.
    """
    dialect = dialect_of_reply(data)
    if dialect is None or not isinstance(data, Mapping):
        raise ValidationError(
            "reply has no shape that is known; pass a Reply, or a whole Chat Completion, Response or Anthropic Message"
        )
    return dialect.read_reply(data)


def read_message(item: object) -> Message | None:
    """Read one message in any dialect. None if it is no message."""
    dialect = dialect_of_messages([item])
    return dialect.read_message(item) if dialect and isinstance(item, Mapping) else None


def since_last_reply(messages: Sequence[object]) -> list[Message]:
    """The messages after the model's last one, oldest first. Earlier ones are not read."""
    latest = []
    for message in filter(None, map(read_message, reversed(messages))):
        if message.role == "assistant":
            break
        latest.append(message)
    return latest[::-1]


def last_user_text(messages: Sequence[object]) -> str:
    """What the user said last; empty if they said nothing."""
    # A recorder asks at each step, and reading every reply of a long run would cost more than the rest of its work.
    others = (each for each in reversed(messages) if mapping(each).get("role") not in ("assistant", "tool"))
    read = filter(None, map(read_message, others))
    return next((message.text for message in read if message.role == "user"), "")
