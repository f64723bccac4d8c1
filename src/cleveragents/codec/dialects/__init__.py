"""One reader for each dialect of messages. They take plain JSON data, and import no client or framework.

`read_reply` and `read_message` find the dialect themselves. Where it is known, use its reader, such as
`LANGCHAIN.read_reply(data)`.
"""

from cleveragents.codec.dialects.anthropic import ANTHROPIC
from cleveragents.codec.dialects.any_dialect import (
    dialect_of_messages,
    dialect_of_reply,
    last_user_text,
    read_message,
    read_reply,
    since_last_reply,
)
from cleveragents.codec.dialects.chat import CHAT
from cleveragents.codec.dialects.genai import GENAI
from cleveragents.codec.dialects.langchain import LANGCHAIN
from cleveragents.codec.dialects.model import Answer, Approval, Dialect, Message, ToolResult, match_results
from cleveragents.codec.dialects.parts import Part, is_message, read_parts
from cleveragents.codec.dialects.pydantic_ai import PYDANTIC_AI
from cleveragents.codec.dialects.responses import RESPONSES

__all__ = [
    "ANTHROPIC",
    "CHAT",
    "GENAI",
    "LANGCHAIN",
    "PYDANTIC_AI",
    "RESPONSES",
    "Answer",
    "Approval",
    "Dialect",
    "Message",
    "Part",
    "ToolResult",
    "dialect_of_messages",
    "dialect_of_reply",
    "is_message",
    "last_user_text",
    "match_results",
    "read_message",
    "read_parts",
    "read_reply",
    "since_last_reply",
]
