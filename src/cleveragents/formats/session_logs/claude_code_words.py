"""Tell a person's words from what Claude Code writes in the user's role."""

import re

from cleveragents.codec.dialects.fields import Data, blocks, kind, mapping, string
from cleveragents.domain.messages import text_of

_NOT_TYPED = re.compile(
    r"\s*(<(local-command-\w+|bash-(input|stdout|stderr)|command-(name|message)|task-notification|tick"
    r"|user-memory-input|[\w-]+-hook|teammate-message)[ >]"
    r"|\[Request interrupted by user|Caveat: The messages below were generated|Stop hook feedback:)"
)
_ADDED = re.compile(r"\s*<(system-reminder|ide_\w+)>")
_COMMAND = re.compile(r"\s*<command-(name|message)>")


def typed_words(line: Data, content: object) -> str:
    """What a person said in a line of the user's role. It is empty if they said nothing."""
    origin = mapping(line.get("origin")).get("kind", "human")
    if line.get("isMeta") or line.get("isSynthetic") or line.get("isCompactSummary") or origin != "human":
        return ""
    texts = (_without_additions(text_of(block)) for block in blocks(content) if kind(block) != "tool_result")
    return "\n".join(text for text in texts if text.strip() and not _NOT_TYPED.match(text))


def slash_command(content: object) -> str | None:
    """The command as it was typed, if the line is one."""
    text = next((text for block in blocks(content) if _COMMAND.match(text := string(block.get("text")))), None)
    return text and f"{_inside('command-name', text)} {_inside('command-args', text)}".strip()


def is_command_output(content: object) -> bool:
    """Whether it is the output of a command that Claude Code ran without the model."""
    return text_of(content).lstrip().startswith("<local-command-std")


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]


def _without_additions(text: str) -> str:
    start = 0
    while (opened := _ADDED.match(text, start)) and (end := text.find(f"</{opened[1]}>", start)) >= 0:
        start = end + len(f"</{opened[1]}>")
    return text[start:].lstrip() if start else text
