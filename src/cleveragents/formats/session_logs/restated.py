"""Read the log of another agent by restating its lines as those of Claude Code, which can say all that they do."""

from collections.abc import Iterator, Sequence
from typing import Any

from cleveragents.formats.session_logs.claude_code_agent import AgentReader
from cleveragents.formats.session_logs.lines import Line, Oddities
from cleveragents.formats.transcript import Run


def spoken(line: Line, role: str, message: dict[str, Any], **about: Any) -> Line:
    """A line that holds a message in Anthropic's form."""
    return line._replace(data={"type": role, "message": message, **about})


def restated_runs(format: str, name: str, lines: Sequence[Line], oddities: Oddities) -> Iterator[Run]:
    """The run of these lines, unless nothing was said in them."""
    if not lines:
        return
    transcript = AgentReader(lines, set(), oddities, lambda _: ()).read()
    if transcript.events or transcript.task:
        yield Run(format, name or None, transcript, [line.data for line in lines], oddities.warnings())
