"""Read one agent's lines of a Codex log into a transcript."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from cleveragents.codec.dialects import RESPONSES, Answer, ToolResult
from cleveragents.codec.dialects import Message as Said
from cleveragents.codec.dialects.fields import Data, blocks, error_text, first, kind, mapping, mappings, string
from cleveragents.domain.messages import parse_arguments, text_of
from cleveragents.domain.models.core.turn import Reply
from cleveragents.formats.documents import at
from cleveragents.formats.session_logs.codex_replies import LoggedReply, group_replies, identity, is_models, payload
from cleveragents.formats.session_logs.lines import NO_SYSTEM_PROMPT, Line, Oddities, Results
from cleveragents.formats.transcript import Action, Compaction, Delegation, Point, Prompt, Transcript, Turn

_BOOKKEEPING = ("session_meta", "world_state", "token_usage_record", "inter_agent_communication_metadata")
# These events repeat an item, or report progress that the model did not see.
_REPEATING_EVENTS = re.compile(
    r"(agent|collab|dynamic_tool_call|exec|guardian|hook|image_generation|item|mcp|patch_apply|realtime|task|thread"
    r"|turn|undo|web_search)_\w+|(entered|exited)_review_mode|token_count|user_message|context_compacted|warning"
    r"|sub_agent_activity|view_image_tool_call|plan_update|stream_error|background_event|session_configured"
)
_CONTEXT_ITEMS = ("message", "agent_message", "compaction", "compaction_summary", "context_compaction")
_NOT_TYPED = re.compile(
    r"\s*(</?(environment_context|user_instructions|user_shell_command|user_action|turn_aborted|skill|image"
    r"|subagent_notification|hook_prompt|goal_context|codex_\w+|recommended_plugins)[ >]|# AGENTS\.md instructions"
    r"|Warning: (apply_patch was requested|The maximum number of unified exec|Your account was flagged))"
)
_EDITOR_REQUEST = "## My request for Codex:"
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_NOT_RUN = re.compile(
    r"(Wall time: .*\n)?aborted( by user|$)|(exec command|patch) rejected|apply_patch verification failed"
    r"|failed to parse function arguments|unsupported call:|failed in sandbox|execution error:|\w+ failed: "
)
_ABOUT_SESSION = ("id", "forked_from_id", "cwd", "originator", "cli_version", "model_provider", "git")


class ThreadReader:
    """Reads the lines of the main agent or of one sub-agent.

    Args:
        lines: The lines, of which the first describes the session.
        original: The lines of the log that this one was forked from. What it repeats of them is only context.
        oddities: Where warnings go.
        subagents: Gives the sub-agents that a call began, from its result.
    """

    def __init__(
        self,
        lines: Sequence[Line],
        original: Sequence[Line],
        oddities: Oddities,
        subagents: Callable[[Action, Data], Iterable[Delegation]],
    ) -> None:
        self._oddities, self._subagents = oddities, subagents
        session = payload(lines[0]) if lines[0].kind == "session_meta" else {}
        instructions = session.get("base_instructions")
        instructions = string(mapping(instructions).get("text", instructions))
        self._request = {"instructions": instructions} if instructions else {}
        about = {key: session[key] for key in _ABOUT_SESSION if session.get(key)}
        self._transcript = Transcript(
            lines[0].place,
            {"source": about} if about else {},
            actor=string(first(session, "agent_nickname", "agent_role")) or None,
            timestamp=lines[0].time,
            partial=None if instructions else NO_SYSTEM_PROMPT,
        )
        if session.get("history_base"):
            self._transcript.partial = "the earlier messages are in the log that this one goes on from"
        counts = {identity(line) for line in original if kind(payload(line)) == "token_count"}
        self._steps = group_replies(lines, counts)
        self._copied = _count_copied(self._steps, original)
        self._results = Results(self._transcript, oddities)
        self._before_prompts: list[Point] = []
        self._calls: dict[str | None, Action] = {}
        self._reported: dict[str | None, bool] = {}

    def read(self) -> Transcript:
        """Read all lines."""
        for index, step in enumerate(self._steps):
            is_copied = index < self._copied
            with at(step.place if isinstance(step, Line) else step.lines[0].place):
                if isinstance(step, Line):
                    self._read_line(step, is_copied=is_copied)
                elif is_copied:
                    for line in step.lines:
                        self._transcript.hear(payload(line))
                else:
                    self._read_reply(step)
        return self._transcript

    def _read_line(self, line: Line, *, is_copied: bool) -> None:
        item = payload(line)
        if line.kind == "response_item":
            self._read_item(line, is_copied=is_copied)
        elif line.kind == "event_msg":
            self._read_event(line, is_copied=is_copied)
        elif line.kind == "turn_context":
            self._request = self._request | ({"model": item["model"]} if string(item.get("model")) else {})
        elif line.kind == "compacted":
            self._compact(line)
        elif line.kind == "inter_agent_communication":
            self._transcript.hear({"type": "agent_message"} | item)
        elif line.kind not in _BOOKKEEPING:
            self._oddities.unknown(line.place, "a line", line.kind)

    def _read_item(self, line: Line, *, is_copied: bool) -> None:
        item = payload(line)
        if kind(item) == "ghost_snapshot":
            return
        if words := _typed_words(item):
            self._before_prompts.append(self._transcript.point())
        if words and not is_copied:
            self._transcript.ask(item, Prompt(place=line.place, timestamp=line.time, text=words))
        elif kind(item).endswith("_output") and not is_copied:
            self._read_result(line)
        else:
            if not (kind(item) in _CONTEXT_ITEMS or "role" in item or is_copied):
                self._oddities.unknown(line.place, "an item", kind(item), "is in the contexts only")
            self._transcript.hear(item)

    def _read_result(self, line: Line) -> None:
        item = payload(line)
        (result,) = RESPONSES.read_message(item).results
        if self._copied and result.call_id not in self._calls:
            self._transcript.hear(item)  # It answers a call of the log that this one was forked from.
        elif self._results.place(line, _judged(result, self._reported.pop(result.call_id, None))):
            self._transcript.pass_on(item)
            if call := self._calls.get(result.call_id):
                self._transcript.events += self._subagents(call, mapping(parse_arguments(result.value)))
        else:
            self._transcript.hear(item)

    def _read_event(self, line: Line, *, is_copied: bool) -> None:
        event = payload(line)
        name, turns = kind(event), event.get("num_turns")
        if name == "thread_rolled_back" and isinstance(turns, int) and turns > 0 and self._before_prompts:
            self._transcript.rewind(self._before_prompts[-turns:][0])
            del self._before_prompts[-turns:]
        elif name == "error" or (name == "task_complete" and event.get("error")):
            error = error_text(first(event, "message", "error")) or "the request failed"
            latest = self._transcript.point().last
            if not is_copied and not (name == "task_complete" and isinstance(latest, Turn) and latest.error):
                self._transcript.say(None, self._turn(line, Reply(), error))
        elif not _REPEATING_EVENTS.fullmatch(name):
            self._oddities.unknown(line.place, "an event", name)
        elif (success := _reported_success(ended := mapping(event.get("item")) or event)) is not None:
            self._reported[string(first(ended, "call_id", "id"))] = success

    def _compact(self, line: Line) -> None:
        summary, kept = string(payload(line).get("message")), payload(line).get("replacement_history")
        self._transcript.compact(Compaction(place=line.place, timestamp=line.time, summary=summary))
        if kept is None:
            self._transcript.partial = "the log does not say which messages were kept beside the compaction's summary"
            kept = [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": summary}]}]
        for item in mappings(kept):
            if kind(item) != "ghost_snapshot":
                self._transcript.hear(dict(item))

    def _read_reply(self, reply: LoggedReply) -> None:
        items = [payload(line) for line in reply.lines]
        pieces = [RESPONSES.read_message(item) for item in items]
        said, line = Said.from_pieces(pieces, "\n\n"), reply.lines[0]
        if not (said.text.strip() or said.calls):
            self._oddities.note(line.place, "a reply has neither text nor a call")
        answer = Answer.from_message(
            said, {"output": items}, usage=reply.usage, ending=None, served_by=None, response_id=None
        )
        turn = self._turn(line, answer.reply)
        self._transcript.say(items, turn)
        self._results.place_hosted(line, turn, answer)
        self._calls |= {call.id: Action(turn, position) for position, call in enumerate(said.calls)}
        # The versions that count first write a call only once it has ended, so its line does not say when it began.
        if not reply.is_counted_first:
            for each, piece in zip(reply.lines, pieces, strict=True):
                self._results.asked_at |= {call.id: each.time for call in piece.calls}

    def _turn(self, line: Line, reply: Reply, error: str | None = None) -> Turn:
        actor = self._transcript.actor
        return Turn(place=line.place, timestamp=line.time, reply=reply, request=self._request, actor=actor, error=error)


def _count_copied(steps: Sequence[Line | LoggedReply], original: Sequence[Line]) -> int:
    """How many steps there are up to the last reply that repeats the original."""
    unmatched = Counter(identity(line) for line in original if is_models(line))
    count = 0
    for index, step in enumerate(steps):
        if isinstance(step, LoggedReply):
            own = Counter(map(identity, step.lines))
            if any(unmatched[key] < number for key, number in own.items()):
                break
            unmatched.subtract(own)
            count = index + 1
    return count


def _typed_words(item: Data) -> str:
    """What a person said in an item. Codex gives the user's role to its own instructions and notices too."""
    if item.get("role") != "user":
        return ""
    text = "\n".join(text for text in map(text_of, blocks(item.get("content"))) if not _NOT_TYPED.match(text))
    is_from_editor = text.lstrip().startswith(("# Context from my IDE", "# Files mentioned"))
    return (text.partition(_EDITOR_REQUEST)[2].strip() if is_from_editor else "") or text


def _reported_success(event: Data) -> bool | None:
    """What the event at the end of a command, patch or MCP call says of it."""
    result = mapping(event.get("result"))
    if type(event.get("exit_code")) is int:
        return bool(event["exit_code"] == 0)
    if isinstance(event.get("success"), bool):
        return bool(event["success"])
    if "Ok" in result or "Err" in result:
        return "Ok" in result and not mapping(result["Ok"]).get("isError")
    return {"completed": True, "failed": False, "declined": False}.get(string(event.get("status")))


def _judged(result: ToolResult, reported: bool | None) -> ToolResult:
    """A result with its success, which for a command is that its exit code is 0."""
    text = text_of(result.value)
    code = mapping(mapping(parse_arguments(result.value)).get("metadata")).get("exit_code")
    # Only the header counts, since the command's own output may hold the same words.
    is_headed = text.startswith(("Exit code:", "Chunk ID:", "Wall time:", "Command:", "Process exited"))
    if is_headed and (found := _EXIT_CODE.search(text.partition("\nOutput:")[0])):
        code = int(found[1])
    if type(code) is int:
        return result._replace(success=code == 0, error=f"exit code {code}" if code else None)
    if reported is None and _NOT_RUN.match(text):
        return result._replace(success=False, error=text)
    return result if reported is None else result._replace(success=reported)
