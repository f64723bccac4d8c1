"""Read a Codex session: its log, its sub-agents' logs, and what it repeats of the one that it was forked from."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cleveragents.codec.dialects.fields import Data, first, kind, mapping, string
from cleveragents.domain.errors import ValidationError
from cleveragents.formats.format import FileFormat, Source
from cleveragents.formats.session_logs.codex_replies import payload
from cleveragents.formats.session_logs.codex_thread import ThreadReader
from cleveragents.formats.session_logs.lines import (
    NO_PARENT_LOG,
    NO_SUBAGENT_LOG,
    Line,
    Oddities,
    check_depth,
    first_objects,
    read_lines,
)
from cleveragents.formats.session_logs.neighbours import logs_in
from cleveragents.formats.transcript import Action, Delegation, Run, Transcript

_DAY = "[0-9][0-9][0-9][0-9]/[0-9][0-9]/[0-9][0-9]"


class _Thread(NamedTuple):
    """What the first line of a log says. `agent_path` is the name by which a sub-agent's parent knows it."""

    path: Path
    id: str
    parent_id: str
    agent_path: str


def _recognises(head: list[Any]) -> bool:
    lines = first_objects(head)
    if len(lines) < 2:
        return any(_is_bare_header(line) or (kind(line) == "session_meta" and "payload" in line) for line in lines)
    return (
        _is_bare_header(lines[0])
        or kind(lines[0]) == "thread.started"
        or any(kind(line) in ("session_meta", "response_item") and "payload" in line for line in lines)
        or any(line.get("record_type") == "state" for line in lines)
    )


def _is_bare_header(line: Data) -> bool:
    return {"id", "timestamp", "instructions"} <= line.keys() <= {"id", "timestamp", "instructions", "git"}


def _read(source: Source) -> Iterator[Run]:
    if kind(first_objects(source.head)[0]) == "thread.started":
        raise ValidationError(
            f"{source.path}: this is the output of `codex exec --json`, which lacks the prompt and the model's turns; "
            "import the session's rollout file from Codex's sessions folder"
        )
    oddities = Oddities()
    for lines in _split_sessions(_lines(source, source.path, oddities)):
        session = _Session(source, oddities)
        transcript = session.read(lines, 0)
        if transcript.has_begun:
            name = string(payload(lines[0]).get("id")) if lines[0].kind == "session_meta" else ""
            if (own := _describe(source.path, [lines[0].data])) and own.parent_id:
                oddities.note(lines[0].place, NO_PARENT_LOG)
            warnings = oddities.warnings()
            yield Run(
                "codex", name or None, transcript, session.all_read, warnings, subagent_names=session.subagent_ids
            )
            oddities = Oddities()
        else:
            source.note_early()
    source.warnings += oddities.warnings()


def _lines(source: Source, path: Path, oddities: Oddities) -> list[Line]:
    """The lines in today's form. The first versions wrote a header and then bare items."""
    lines = []
    for line in read_lines(source.documents(path), oddities):
        if "payload" in line.data:
            lines.append(line)
        elif "record_type" not in line.data:
            name = "session_meta" if "id" in line.data and not line.kind else "response_item"
            lines.append(line._replace(data={"type": name, "payload": line.data}))
    return lines


def _split_sessions(lines: Sequence[Line]) -> list[list[Line]]:
    """A file has several sessions if logs were joined. The header that a fork copies begins none."""
    sessions: list[list[Line]] = []
    known: set[str] = set()
    for line in lines:
        header = payload(line) if line.kind == "session_meta" else {}
        is_new = header and string(header.get("id")) not in known
        if not sessions or (is_new and any(each.kind == "response_item" for each in sessions[-1])):
            sessions.append([])
        known |= {string(header.get("id")), string(header.get("forked_from_id"))}
        sessions[-1].append(line)
    return sessions


class _Session:
    """Reads a session's agents, and hangs each sub-agent under the call that began it."""

    def __init__(self, source: Source, oddities: Oddities) -> None:
        self._source, self._oddities = source, oddities
        self._taken = {source.path}
        self.all_read: list[Any] = []
        self.subagent_ids: list[str] = []

    def read(self, lines: Sequence[Line], depth: int) -> Transcript:
        check_depth(lines, depth)
        self.all_read += [line.data for line in lines]
        children = _children(self._source, lines)

        def begun_by(call: Action, result: Data) -> Iterator[Delegation]:
            if call.turn.reply.calls[call.position].name != "spawn_agent":
                return
            if not (name := string(first(result, "agent_id", "task_name"))):
                return
            for child in children:
                if name in (child.id, child.agent_path) and child.path not in self._taken:
                    yield self._delegate(child, call, depth)
                    return
            self._oddities.note(call.turn.place, NO_SUBAGENT_LOG)

        transcript = ThreadReader(lines, self._original(lines, depth), self._oddities, begun_by).read()
        transcript.events += [self._delegate(each, None, depth) for each in children if each.path not in self._taken]
        return transcript

    def _delegate(self, child: _Thread, call: Action | None, depth: int) -> Delegation:
        self._taken.add(child.path)
        self.subagent_ids.append(child.id)
        return Delegation(self.read(_lines(self._source, child.path, self._oddities), depth + 1), call)

    def _original(self, lines: Sequence[Line], depth: int) -> list[Line]:
        """The lines of the log that this one was forked from, if it is at hand."""
        own = string(payload(lines[0]).get("id"))
        headers = (string(payload(line).get("id")) for line in lines if line.kind == "session_meta")
        origin = string(payload(lines[0]).get("forked_from_id")) or next((each for each in headers if each != own), "")
        found = next((each for each in _threads(self._source) if each.id == origin), None) if origin else None
        if found is None or origin == own:
            return []
        if depth == 0:
            self._oddities.note(lines[0].place, f"the turns that it repeats from {found.path.name} are only context")
        return _lines(Source(found.path), found.path, Oddities())


def _describe(path: Path, head: list[dict[str, Any]]) -> _Thread | None:
    if not head or kind(head[0]) != "session_meta":
        return None
    header = mapping(head[0].get("payload"))
    spawn = mapping(mapping(mapping(header.get("source")).get("subagent")).get("thread_spawn"))
    return _Thread(
        path, string(header.get("id")), string(spawn.get("parent_thread_id")), string(spawn.get("agent_path"))
    )


def _threads(source: Source) -> list[_Thread]:
    """The logs in the same folder, or in any day's folder if they are filed by day as Codex does."""
    folder = source.path.absolute().parent
    folders = sorted(filter(Path.is_dir, folder.parents[2].glob(_DAY))) if folder.match(_DAY) else [folder]
    return [thread for each in folders for thread in logs_in(each, _describe)]


def _children(source: Source, lines: Sequence[Line]) -> list[_Thread]:
    if not any(payload(line).get("name") == "spawn_agent" for line in lines):
        return []
    own = string(payload(lines[0]).get("id"))
    return [each for each in _threads(source) if own and each.parent_id == own != each.id]


def _related(source: Source) -> list[Path]:
    found = [source.path]
    for path in found:
        children = _children(source, _lines(Source(path), path, Oddities()))
        found += [child.path for child in children if child.path not in found]
    return found[1:]


def _parents(source: Source) -> list[Path]:
    """The logs of a sub-agent's ancestors, the eldest first."""
    thread = _describe(source.path, first_objects(source.head))
    if thread is None or not thread.parent_id:
        return []
    by_id = {each.id: each for each in _threads(source) if each.id not in ("", thread.id)}
    found: list[Path] = []
    while thread := by_id.pop(thread.parent_id, None):
        found.insert(0, thread.path)
    return found


CODEX = FileFormat("a Codex log", _recognises, _read, _related, _parents)
