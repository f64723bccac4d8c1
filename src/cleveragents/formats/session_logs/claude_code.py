"""Read a Claude Code session: its log, its sub-agents' logs, and what it repeats of an earlier session."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cleveragents.codec.dialects.fields import Data, blocks, first, kind, mapping, string
from cleveragents.domain.messages import text_of
from cleveragents.formats.format import FileFormat, Source
from cleveragents.formats.session_logs.claude_code_agent import AgentReader
from cleveragents.formats.session_logs.lines import (
    NO_PARENT_LOG,
    NO_SUBAGENT_LOG,
    Line,
    Oddities,
    check_depth,
    first_objects,
    read_lines,
)
from cleveragents.formats.session_logs.neighbours import is_inside, logs_in
from cleveragents.formats.transcript import Action, Delegation, Run, Transcript, Turn

_SPEAKERS = ("user", "assistant")
_PREAMBLE = ("file-history-snapshot", "queue-operation")


class _Neighbour(NamedTuple):
    """How a log in the same folder begins."""

    path: Path
    session: str
    first_id: str
    is_subagent: bool


@dataclass(eq=False)
class _Subagent:
    lines: list[Line] = field(default_factory=list)
    call_id: str = ""
    name: str = ""
    is_read: bool = False

    @property
    def prompt(self) -> str:
        opening = next((line for line in self.lines if line.kind == "user"), None)
        return text_of(mapping(opening.data.get("message")).get("content")) if opening else ""

    @property
    def start(self) -> str:
        return next((line.time for line in self.lines if line.time), "")


def _recognises(head: list[Any]) -> bool:
    return any(_is_spoken(line) or "leafUuid" in line or kind(line) in _PREAMBLE for line in first_objects(head))


def _is_spoken(line: Data) -> bool:
    has_id = not line.keys().isdisjoint(("uuid", "sessionId", "session_id"))
    return has_id and kind(line) in _SPEAKERS and "content" in mapping(line.get("message"))


def _read(source: Source) -> Iterator[Run]:
    oddities = Oddities()
    lines = _each_once(read_lines(source.documents(), oddities))
    main, subagents = _split_agents(lines)
    if not any(line.kind in _SPEAKERS for line in main) and subagents:
        # This is a sub-agent's own log, given without its session.
        key = next(iter(subagents))
        sessions = [(_name_alone(key, subagents[key]), subagents.pop(key).lines)]
        oddities.note(str(source.path), NO_PARENT_LOG)
        copied: set[str] = set()
    else:
        sessions = [(_session_of(each), each) for each in _split_sessions(main)]
        copied = _copied(source, main, oddities)
        for path in _subagent_files(source):
            subagents |= _read_subagent_file(source, path, oddities)
    _note_calls(subagents, [*lines, *(line for each in subagents.values() for line in each.lines)])
    names = {name for name, _ in sessions}
    for name, own in sessions:
        owned = [
            each
            for each in subagents.values()
            if _session_of(each.lines) == name or (_session_of(each.lines) not in names and own is sessions[-1][1])
        ]
        transcript = _Session(owned, copied, oddities).read(own)
        if not transcript.has_begun:
            source.note_early()
            continue
        read = [line.data for each in (own, *(agent.lines for agent in owned)) for line in each if "uuid" in line.data]
        read = read or [line.data for line in own]
        alone = [_name_alone(key, each) for key, each in subagents.items() if each.is_read]
        yield Run("claude-code", name or None, transcript, read, oddities.warnings(), subagent_names=alone)
        oddities = Oddities()
    source.warnings += oddities.warnings()


def _name_alone(key: str, subagent: _Subagent) -> str:
    return f"{_session_of(subagent.lines)}-agent-{key}".lstrip("-")


class _Session:
    """Reads a session's agents, and hangs each sub-agent under the call that began it."""

    def __init__(self, subagents: Sequence[_Subagent], copied: set[str], oddities: Oddities) -> None:
        self._subagents, self._copied, self._oddities = subagents, set(copied), oddities
        self._by_call: dict[str, list[_Subagent]] = defaultdict(list)
        self._uncalled: deque[_Subagent] = deque()

    def read(self, lines: Sequence[Line]) -> Transcript:
        self._match_prompts(lines)
        self._note_missing(lines)
        for each in sorted(self._subagents, key=lambda agent: agent.start):
            (self._by_call[each.call_id] if each.call_id else self._uncalled).append(each)
        transcript = self._read_agent(lines, None, 0)
        transcript.events += [self._delegate(each, None, 0) for each in self._subagents if not each.is_read]
        return transcript

    def _match_prompts(self, main: Sequence[Line]) -> None:
        """Older logs name no call, and newer ones only once it has ended, but its prompt is the sub-agent's task."""
        taken = {each.call_id for each in self._subagents}
        calls: dict[str, deque[str]] = defaultdict(deque)
        for lines in (main, *(each.lines for each in self._subagents)):
            for block in (block for line in lines for block in _blocks_of(line) if kind(block) == "tool_use"):
                prompt, call_id = string(mapping(block.get("input")).get("prompt")), string(block.get("id"))
                if prompt and block.get("name") in ("Task", "Agent") and call_id not in taken:
                    calls[prompt].append(call_id)
        for each in sorted(self._subagents, key=lambda agent: agent.start):
            if not each.call_id and calls[each.prompt]:
                each.call_id = calls[each.prompt].popleft()

    def _note_missing(self, main: Sequence[Line]) -> None:
        """A result's `totalTokens` and `usage` are those of the sub-agent's last request, so they are no stand-in."""
        theirs = [line for each in self._subagents for line in each.lines]
        found = {each.call_id for each in self._subagents} | {string(line.data.get("agentId")) for line in theirs}
        for line in (*main, *theirs):
            result = mapping(first(line.data, "toolUseResult", "tool_use_result"))
            if result.keys().isdisjoint(("agentId", "totalTokens")) or string(line.data.get("uuid")) in self._copied:
                continue
            names = {string(result.get("agentId")), *(string(block.get("tool_use_id")) for block in _blocks_of(line))}
            if found.isdisjoint(names - {""}):
                self._oddities.note(line.place, NO_SUBAGENT_LOG)

    def _read_agent(self, lines: Sequence[Line], actor: str | None, depth: int) -> Transcript:
        check_depth(lines, depth)
        ids = {string(line.data.get("uuid")) for line in lines} - {""}
        # A sub-agent that was forked repeats its parent's lines.
        copied = ids & self._copied
        self._copied |= ids
        return AgentReader(lines, copied, self._oddities, lambda at: self._due(at, depth)).read(actor)

    def _due(self, at: Line | Turn, depth: int) -> Iterator[Delegation]:
        if isinstance(at, Turn):
            for position, call in enumerate(at.reply.calls):
                for each in self._by_call.pop(call.id or "", ()):
                    each.name = each.name or string(mapping(call.arguments).get("subagent_type"))
                    if not each.is_read:
                        yield self._delegate(each, Action(at, position), depth)
            return
        while depth == 0 and self._uncalled and self._uncalled[0].start < (at.time or ""):
            yield self._delegate(self._uncalled.popleft(), None, depth)

    def _delegate(self, subagent: _Subagent, call: Action | None, depth: int) -> Delegation:
        subagent.is_read = True
        return Delegation(self._read_agent(subagent.lines, subagent.name or None, depth + 1), call)


def _blocks_of(line: Line) -> list[Data]:
    return blocks(mapping(line.data.get("message")).get("content"))


def _each_once(lines: Iterable[Line]) -> list[Line]:
    """A resumed session may write earlier lines again."""
    kept: dict[object, Line] = {}
    for index, line in enumerate(lines):
        own_id = string(line.data.get("uuid"))
        kept.setdefault((own_id, line.kind) if own_id else index, line)
    return list(kept.values())


def _session_id(data: Data) -> str:
    return string(first(data, "sessionId", "session_id"))


def _session_of(lines: Sequence[Line]) -> str:
    """The last id, since a resumed session begins with the lines of the one before it."""
    return next((name for line in reversed(lines) if line.kind in _SPEAKERS and (name := _session_id(line.data))), "")


def _split_agents(lines: Iterable[Line]) -> tuple[list[Line], dict[str, _Subagent]]:
    main, chain = [], ""
    subagents: dict[str, _Subagent] = {}
    chains: dict[str, str] = {}
    for line in lines:
        own_id, parent = string(line.data.get("uuid")), string(line.data.get("parentUuid"))
        call_id = string(line.data.get("parent_tool_use_id"))
        if not (line.data.get("isSidechain") or call_id):
            main.append(line)
            continue
        begins = line.kind == "user" and not any(kind(block) == "tool_result" for block in _blocks_of(line))
        named = string(line.data.get("agentId")) or call_id or chains.get(parent)
        chain = chains[own_id] = named or (own_id if begins or not chain else chain)
        subagents.setdefault(chain, _Subagent(call_id=call_id)).lines.append(line)
    return main, {key: each for key, each in subagents.items() if any(line.kind in _SPEAKERS for line in each.lines)}


def _split_sessions(lines: Iterable[Line]) -> list[list[Line]]:
    """A file has several sessions if logs were joined. A session that resumes another is not split from it."""
    sessions: dict[str, list[Line]] = {}
    current: list[Line] = []
    for line in lines:
        name = _session_id(line.data)
        if name in sessions:
            current = sessions[name]
        elif name and line.kind in _SPEAKERS:
            is_new = bool(sessions) and not (line.data.get("parentUuid") or line.data.get("isCompactSummary"))
            current = sessions[name] = [] if is_new else current
        current.append(line)
    return list({id(each): each for each in sessions.values()}.values()) or ([current] if current else [])


def _note_calls(subagents: dict[str, _Subagent], lines: Iterable[Line]) -> None:
    """Take each sub-agent's call from the first result or progress line that names the agent."""
    for line in lines:
        named = mapping(first(line.data, "toolUseResult", "data")).get("agentId")
        if (subagent := subagents.get(string(named))) and not subagent.call_id:
            answered = (block.get("tool_use_id") for block in _blocks_of(line) if kind(block) == "tool_result")
            subagent.call_id = string(next(answered, line.data.get("parentToolUseID")))


def _describe(path: Path, head: list[dict[str, Any]]) -> _Neighbour | None:
    line = next((each for each in head if kind(each) in _SPEAKERS), None)
    if line is None:
        return None
    return _Neighbour(path, _session_id(line), string(line.get("uuid")), bool(line.get("isSidechain")))


def _subagent_files(source: Source) -> list[Path]:
    """They are in a folder named after the session, and in older versions beside its log."""
    folder, own = source.path.parent, _describe(source.path, first_objects(source.head))
    if own and own.is_subagent:
        return []
    below = sorted((folder / source.path.stem / "subagents").rglob("agent-*.jsonl"))
    neighbours = logs_in(folder, _describe)
    # The first lines of a resumed session have the id of the one before it, whose sub-agents are not its own.
    is_resumed = own and any(each.path.stem == own.session != source.path.stem for each in neighbours)
    names = {source.path.stem} if is_resumed or not own else {source.path.stem, own.session}
    beside = [
        each.path for each in neighbours if each.is_subagent and each.session in names and each.path.match("agent-*")
    ]
    return [path for path in below if is_inside(path, folder)] + beside


def _related(source: Source) -> Iterator[Path]:
    for path in _subagent_files(source):
        yield from (path, path.with_suffix(".meta.json"))


def _parents(source: Source) -> list[Path]:
    own = _describe(source.path, first_objects(source.head))
    if own is None or not own.is_subagent:
        return []
    path = source.path.absolute()
    above = [Path(f"{folder.parent}.jsonl") for folder in path.parents if folder.name == "subagents"]
    beside = [
        each.path
        for each in logs_in(path.parent, _describe)
        if not each.is_subagent and own.session in (each.session, each.path.stem)
    ]
    return [each for each in above if each.is_file()] + beside


def _read_subagent_file(source: Source, path: Path, oddities: Oddities) -> dict[str, _Subagent]:
    # The file of a sub-agent that has only just begun is empty.
    lines = _each_once(read_lines(source.documents(path), oddities)) if path.stat().st_size else []
    if not any(line.kind in _SPEAKERS for line in lines):
        return {}
    sidecar = path.with_suffix(".meta.json")
    about = mapping(next(source.documents(sidecar)).value) if is_inside(sidecar, path.parent) else {}
    subagent = _Subagent(lines, string(about.get("toolUseId")), string(about.get("agentType")))
    return {path.stem.removeprefix("agent-"): subagent}


def _copied(source: Source, lines: Sequence[Line], oddities: Oddities) -> set[str]:
    """The ids of the lines that an earlier session's log in the same folder has too."""
    own, opening = _session_of(lines), _describe(source.path, [line.data for line in lines])
    spoken, origins = _spoken(lines), {_origin(line) for line in lines} - {own, ""}
    copied: set[str] = set()
    for each in logs_in(source.path.parent, _describe):
        begins_alike = opening and each.first_id and each.first_id == opening.first_id
        if (
            each.is_subagent
            or each.path == source.path
            or not (begins_alike or {each.session, each.path.stem} & origins)
        ):
            continue
        theirs = list(read_lines(Source(each.path).documents(), Oddities()))
        known = _spoken(theirs)
        shared = {key for key, line in spoken.items() if key in known and _blocks_of(line) == _blocks_of(known[key])}
        if opening and opening.first_id in shared and _session_of(theirs) != own and _is_copy(lines, theirs, shared):
            copied |= shared | {string(line.data.get("uuid")) for line in theirs if line.kind not in _SPEAKERS} - {""}
            oddities.note(str(source.path), f"the turns that it repeats from {each.path.name} are only context here")
    return copied


def _origin(line: Line) -> str:
    return _session_id(mapping(line.data.get("forkedFrom"))) or _session_id(line.data)


def _spoken(lines: Iterable[Line]) -> dict[str, Line]:
    return {own_id: line for line in lines if line.kind in _SPEAKERS and (own_id := string(line.data.get("uuid")))}


def _is_copy(lines: Sequence[Line], other: Sequence[Line], shared: set[str]) -> bool:
    """The copy is the log that says so. If neither does, it is the one that went on later."""

    def lateness(log: Sequence[Line], rival: Sequence[Line]) -> tuple[bool, str, str]:
        spoken, rival_name = _spoken(log), _session_of(rival)
        went_on = next((line.time or "?" for own_id, line in spoken.items() if own_id not in shared), "")
        return any(_origin(spoken[own_id]) == rival_name for own_id in shared), went_on, _session_of(log)

    return lateness(lines, other) > lateness(other, lines)


CLAUDE_CODE = FileFormat("a Claude Code log", _recognises, _read, _related, _parents)
