"""Read one agent's lines of a Claude Code log into a transcript."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from cleveragents.codec.dialects import ANTHROPIC, Answer
from cleveragents.codec.dialects import Message as Said
from cleveragents.codec.dialects.anthropic import read_block
from cleveragents.codec.dialects.fields import Data, blocks, error_text, first, kind, mapping, string
from cleveragents.domain.messages import text_of
from cleveragents.domain.models.core.turn import Reply
from cleveragents.formats.documents import at
from cleveragents.formats.session_logs.claude_code_words import is_command_output, slash_command, typed_words
from cleveragents.formats.session_logs.lines import NO_SYSTEM_PROMPT, Line, Oddities, Results
from cleveragents.formats.transcript import Compaction, Delegation, Message, Point, Prompt, Transcript, Turn

_BOOKKEEPING = frozenset((
    "agent-color", "agent-name", "agent-setting", "ai-title", "atis-latch", "attribution-snapshot", "bridge-session",
    "content-replacement", "cost-state", "custom-title", "file-history-delta", "file-history-snapshot",
    "fork-context-ref", "frame-link", "last-prompt", "mode", "permission-mode", "pr-link", "progress",
    "queue-operation", "rate_limit_event", "relocated", "result", "speculation-accept", "stream_event", "summary",
    "tag", "task-summary", "worktree-state",
))  # fmt: skip
_BLOCKS = ("text", "thinking", "redacted_thinking", "image", "document")
_HOOKS_THAT_THE_MODEL_SEES = ("hook_additional_context", "hook_blocking_error")
_ABOUT_SESSION = ("sessionId", "agentId", "cwd", "gitBranch", "version")


@dataclass(eq=False)
class _Stretch:
    """A prompt or reply with the lines that follow it. Parent ids fork within one without meaning a rewind."""

    end: Point
    is_prompt: bool = False


class AgentReader:
    """Reads the lines of the main agent or of one sub-agent.

    Args:
        lines: The lines, each once, in the order in which they were written.
        copied: The ids of lines that another log or agent has recorded. They are only context here.
        oddities: Where warnings go.
        subagents: Gives the sub-agents that belong before a line, or after a turn.
    """

    def __init__(
        self,
        lines: Sequence[Line],
        copied: set[str],
        oddities: Oddities,
        subagents: Callable[[Line | Turn], Iterable[Delegation]],
    ) -> None:
        self._lines, self._copied, self._oddities, self._subagents = lines, copied, oddities, subagents
        opening = next((line for line in lines if line.kind in ("user", "assistant")), lines[0])
        about = {key: opening.data[key] for key in _ABOUT_SESSION if opening.data.get(key)}
        self._transcript = Transcript(
            opening.place, {"source": about} if about else {}, timestamp=opening.time, partial=NO_SYSTEM_PROMPT
        )
        self._results = Results(self._transcript, oddities)
        self._start = self._now = _Stretch(self._transcript.point())
        self._stretches: dict[str, _Stretch] = {}
        self._messages: dict[str, Message] = {}
        self._replies = _replies(lines)
        self._is_chained = False
        self._command: Prompt | None = None
        self._boundary: Line | None = None
        self._model: str | None = None

    def read(self, actor: str | None = None) -> Transcript:
        """Read all lines."""
        self._transcript.actor = actor
        for index, line in enumerate(self._lines):
            parent = self._stretches.get(string(line.data.get("parentUuid")))
            self._is_chained |= parent is not None
            with at(line.place):
                stretch = self._read_line(index, line, parent)
            self._now.end = self._transcript.point()
            if own_id := string(line.data.get("uuid")):
                self._stretches[own_id] = stretch or self._now
        return self._transcript

    def _read_line(self, index: int, line: Line, parent: _Stretch | None) -> _Stretch | None:
        """Returns the stretch that the line belongs to, if that may not be the present one."""
        if line.kind in ("user", "assistant") and "content" not in mapping(line.data.get("message")):
            self._oddities.note(line.place, f"a line of type {line.kind} without message.content was left out")
        elif line.kind == "assistant":
            if index in self._replies:
                self._read_reply(self._replies[index], parent)
        elif line.kind == "user":
            self._read_user(line, parent)
        elif line.kind == "attachment":
            self._read_attachment(line)
            return parent
        elif line.kind == "system":
            self._read_system(line)
            # A failed attempt is written late, under the line before the reply that succeeded.
            return None if line.data.get("subtype") in ("api_error", "compact_boundary") else parent
        elif line.kind not in _BOOKKEEPING:
            self._oddities.unknown(line.place, "a line", line.kind)
        return None

    def _read_user(self, line: Line, parent: _Stretch | None) -> None:
        content = line.data["message"]["content"]
        message = self._messages[string(line.data.get("uuid"))] = {"role": "user", "content": content}
        results = ANTHROPIC.read_message(message).results
        is_summary = bool(line.data.get("isCompactSummary"))
        if is_summary or self._boundary:
            self._compact(line, message if is_summary else None)
            if is_summary:
                return
        if self._is_copied(line):
            self._transcript.hear(message)
            return
        words, command = typed_words(line.data, content), slash_command(content)
        if results:
            placed = [self._results.place(line, result) for result in results]
            (self._transcript.pass_on if all(placed) else self._transcript.hear)(message)
            return
        if words or command:
            self._go_back(line, parent)
            self._now = _Stretch(self._now.end, is_prompt=True)
        if words or command or is_command_output(content):
            # A command is a prompt only if the model answers it.
            self._command = Prompt(place=line.place, timestamp=line.time, text=command) if command else None
        if words:
            self._transcript.ask(message, Prompt(place=line.place, timestamp=line.time, text=words))
        else:
            self._transcript.hear(message)

    def _go_back(self, line: Line, parent: _Stretch | None) -> None:
        if parent is None and self._is_chained and line.data.get("parentUuid", "") is None:
            parent = self._start
        if parent and parent is not self._now:
            self._transcript.rewind(parent.end)
            self._now = parent

    def _read_attachment(self, line: Line) -> None:
        attachment = mapping(line.data.get("attachment"))
        name, prompt = kind(attachment), attachment.get("prompt")
        if name == "queued_command" and prompt:
            is_typed = attachment.get("commandMode", "prompt") == "prompt" and not self._is_copied(line)
            if is_typed and (words := typed_words(attachment, prompt)):
                self._transcript.ask(None, Prompt(place=line.place, timestamp=line.time, text=words))
            self._transcript.hear({"role": "user", "content": prompt})
        elif not name.startswith("hook_") or name in _HOOKS_THAT_THE_MODEL_SEES:
            # The log has the attachment's data, but not the words in which the model was told it.
            self._transcript.hear({"role": "attachment", "content": [dict(attachment)]})

    def _read_system(self, line: Line) -> None:
        match line.data.get("subtype"):
            case "compact_boundary":
                self._boundary = line
            case "api_error" if not self._is_copied(line):
                self._fail(line, error_text(first(line.data, "error", "cause", "content")))
            case "local_command" if is_command_output(line.data.get("content")):
                self._command = None
            case "microcompact_boundary":
                self._transcript.partial = f"{NO_SYSTEM_PROMPT}, and the model no longer saw some older results"

    def _compact(self, line: Line, summary: Message | None) -> None:
        boundary, self._boundary = self._boundary or line, None
        about = mapping(boundary.data.get("compactMetadata"))
        text = text_of(summary["content"]) if summary else ""
        self._transcript.compact(Compaction(place=boundary.place, timestamp=boundary.time, summary=text))
        self._now, self._command = _Stretch(self._now.end), None
        kept = self._kept(mapping(about.get("preservedSegment")))
        for message in [summary, *kept] if summary else kept:
            self._transcript.hear(message)

    def _kept(self, segment: Data) -> list[Message]:
        """The messages that a compaction left as they were."""
        head, tail = string(segment.get("headUuid")), string(segment.get("tailUuid"))
        if head not in self._stretches or tail not in self._stretches:
            return []
        ids = list(self._stretches)
        return [self._messages[each] for each in ids[ids.index(head) : ids.index(tail) + 1] if each in self._messages]

    def _read_reply(self, lines: Sequence[Line], parent: _Stretch | None) -> None:
        line, whole = lines[0], _whole_reply(lines)
        message: Message = {"role": "assistant", "content": whole["content"]}
        self._messages[string(line.data.get("uuid"))] = message
        if self._boundary:
            self._compact(line, None)
        is_error = bool(line.data.get("isApiErrorMessage"))
        if self._is_copied(line) or (whole.get("model") == "<synthetic>" and not is_error):
            if not is_error:
                self._transcript.hear(message)
            return
        if parent and parent.is_prompt and parent is not self._now:
            self._go_back(line, parent)
        if self._command:
            self._transcript.ask(None, self._command)
        self._now, self._command = _Stretch(self._now.end), None
        if is_error:
            self._fail(line, text_of(whole["content"]))
        else:
            self._say(lines, whole, message)

    def _say(self, lines: Sequence[Line], whole: Data, message: Message) -> None:
        line = lines[0]
        said = Said.from_pieces(map(read_block, whole["content"]), "\n\n")
        for each in lines:
            for block in blocks(each.data["message"]["content"]):
                if kind(block).endswith("tool_use"):
                    self._results.asked_at[string(block.get("id"))] = each.time
                elif kind(block) not in _BLOCKS and not kind(block).endswith("tool_result"):
                    self._oddities.unknown(each.place, "a block", kind(block), "is kept as data only")
        if not (said.text.strip() or said.calls):
            self._oddities.note(line.place, "a reply has neither text nor a call")
        self._model = string(whole.get("model")) or None
        answer = Answer.from_message(
            said,
            whole,
            usage=whole.get("usage"),
            ending=whole.get("stop_reason"),
            served_by=self._model,
            response_id=whole.get("id"),
        )
        turn = self._turn(line, answer.reply)
        if self._transcript.events:
            self._transcript.events += self._subagents(line)
        self._transcript.say(message, turn)
        self._results.place_hosted(line, turn, answer)
        self._transcript.events += self._subagents(turn)

    def _fail(self, line: Line, error: str | None) -> None:
        self._transcript.say(None, self._turn(line, Reply(), error or "the request failed"))

    def _turn(self, line: Line, reply: Reply, error: str | None = None) -> Turn:
        request = {"model": self._model} if self._model else {}
        actor = self._transcript.actor
        return Turn(place=line.place, timestamp=line.time, reply=reply, request=request, actor=actor, error=error)

    def _is_copied(self, line: Line) -> bool:
        return string(line.data.get("uuid")) in self._copied


def _replies(lines: Sequence[Line]) -> dict[int, list[Line]]:
    """The lines of each reply, by the index of its first. Results may come between them."""
    replies: dict[int, list[Line]] = {}
    latest: list[Line] = []
    latest_id = None
    for index, line in enumerate(lines):
        message = mapping(line.data.get("message"))
        if line.kind == "user" and latest_id and typed_words(line.data, message.get("content")):
            latest_id = None
        if line.kind != "assistant" or "content" not in message:
            continue
        reply_id = (message.get("id"), line.data.get("requestId"))
        if reply_id != latest_id or not any(reply_id):
            latest = replies[index] = []
        latest.append(line)
        latest_id = reply_id
    return replies


def _whole_reply(lines: Sequence[Line]) -> Message:
    """Join a reply's lines. Each repeats the usage so far, so the one with most output has it all."""
    messages = [line.data["message"] for line in lines]
    content: list[Data] = []
    for message in messages:
        added = blocks(message["content"])
        # Some versions write the whole reply so far on each line.
        content += added[len(content) :] if added[: len(content)] == content else added
    whole: Message = {key: value for message in messages for key, value in message.items() if value is not None}
    if counts := [message["usage"] for message in reversed(messages) if mapping(message.get("usage"))]:
        whole["usage"] = max(counts, key=lambda usage: n if isinstance(n := usage.get("output_tokens"), int) else 0)
    return whole | {"content": content}
