"""Traces the values of a plan's calls and replies to the first message that gave them to the model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from cleveragents.application.conversation.mapping import is_subagent
from cleveragents.application.sources import tokens
from cleveragents.application.sources.holders import Holders, is_models, is_users
from cleveragents.application.sources.seen import Contexts, Passage
from cleveragents.application.sources.values import Value, in_text, values_in
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.results import Origin, Source

_MISSES = 4
_BATCH = 64


class Traced(NamedTuple):
    """A source, with the name of the argument that holds its value (none in a reply), and whether it is all of it."""

    source: Source
    argument: str
    is_whole: bool


class _Giver(NamedTuple):
    origin: Origin
    decision_id: str | None = None


def has_values(decision: Decision) -> bool:
    """Whether there is anything to trace, which can be told without reading the plan."""
    return any(_values_of(decision))


def _values_of(decision: Decision) -> Iterator[Value]:
    if is_models(decision):
        call = decision.call
        yield from values_in(call.arguments if call else decision.chosen_option)


class Tracer:
    """Answers for one listing of a plan. `read` gives a decision's context, and is called only where it must be."""

    def __init__(self, decisions: Sequence[Decision], read: Callable[[Decision], bytes | None]) -> None:
        self._holders, self._contexts = Holders(decisions), Contexts(read)
        self._givers: dict[tuple[str, str], _Giver | None] = {}

    def follow(self, decisions: Sequence[Decision]) -> None:
        """Answer for a later listing of the plan, without reading the messages and results that it shares again."""
        self._holders.follow(decisions)
        self._givers = {}
        self._contexts.keep_latest_only()

    def trace(self, decision: Decision) -> list[Traced]:
        """The sources of one decision's values."""
        return self._trace(decision, _values_of(decision))

    def _trace(self, decision: Decision, values: Iterable[Value]) -> list[Traced]:
        found: dict[str, Traced] = {}
        for whole in values:
            for value, giver in self._explain(decision, whole):
                found.setdefault(value.key, Traced(Source(value.text, *giver), whole.argument, value.is_whole))
        return list(found.values())

    def trace_all(self, decisions: Sequence[Decision]) -> dict[str, list[Traced]]:
        """By id, the sources of decisions given in sequence order. A conversation that only grows is read once."""
        conversations: dict[str | None, list[tuple[Decision, list[Value]]]] = {}
        for decision in decisions:
            if values := list(_values_of(decision)):
                task = self._holders.task_of(decision)
                conversations.setdefault(task.decision_id if task else None, []).append((decision, values))
        found: dict[str, list[Traced]] = {decision.decision_id: [] for decision in decisions}
        for waiting in conversations.values():
            misses = 0
            # The last context holds the earlier ones. Where a window slides it does not, and each must be read, which
            # the store does much faster in order.
            while waiting:
                size, read_before = _BATCH if misses >= _MISSES else 1, self._contexts.count
                found |= {each.decision_id: self._trace(each, values) for each, values in waiting[-size:]}
                del waiting[-size:]
                misses = misses + 1 if self._contexts.count > read_before else 0
        return found

    def _explain(self, decision: Decision, value: Value) -> Iterator[tuple[Value, _Giver]]:
        """The value with its giver, or else the given parts that it was joined from."""
        giver = self._giver(decision, value.key)
        if giver and giver.origin != "model":
            yield value, giver
        elif value.kind in ("url", "path"):
            yield from self._explain_joined(decision, value, giver)
        elif giver and value.must_be_given:
            yield value, giver

    def _explain_joined(self, decision: Decision, value: Value, giver: _Giver | None) -> Iterator[tuple[Value, _Giver]]:
        def given(key: str) -> _Giver | None:
            found = self._giver(decision, key)
            return found if found and found.origin != "model" else None

        parts = tokens.segments(value.key.partition("?")[0])[: tokens.MOST_SEGMENTS]
        if parts and all(map(given, parts)):
            # A URL is known by how it begins, and a file by how its path ends.
            cuts = range(len(parts))
            pieces = [parts[: len(parts) - cut] if value.kind == "url" else parts[cut:] for cut in cuts]
            # One plain word in common would be a coincidence.
            keys = ["/".join(piece) for piece in pieces if len(piece) > 1 or "." in piece[0]]
            if known := next(filter(None, map(given, keys)), None):
                yield value, known
        elif giver and value.must_be_given:
            yield value, giver
        inside = value.text.partition("://")[2].partition("/")[2] if value.kind == "url" else value.text
        for part in in_text(inside.replace("/", " ").replace("+", " ")):
            found = None if part.kind == "path" else self._giver(decision, part.key)
            if found and (found.origin != "model" or (value.must_be_given and part.must_be_given)):
                yield part, found

    def _giver(self, decision: Decision, key: str) -> _Giver | None:
        """Who gave a value to the model call behind a decision. None if the record cannot tell."""
        if (decision.decision_id, key) not in self._givers:
            self._givers[decision.decision_id, key] = self._find_giver(decision, key)
        return self._givers[decision.decision_id, key]

    def _find_giver(self, decision: Decision, key: str) -> _Giver | None:
        seen = self._contexts.seen_by(decision)
        if seen and (passage := seen.first_with(key)):
            return self._behind(decision, passage, key)
        if decision.is_correction:
            original = self._holders.by_id.get(decision.corrects_decision_id or "")
            if original and self._holders.holds(original, "said", key):
                return self._giver(original, key)
            return _Giver("user", decision.decision_id) if self._holders.holds(decision, "said", key) else None
        if seen is None or seen.is_partial:
            earlier = self._in_first_prompt(decision, key) or self._from_earlier(decision, key)
            return earlier or (_Giver("model", decision.decision_id) if seen else None)
        first = self._holders.earliest(decision, "said", key, nearby=True)
        earlier = self._giver(first, key) if first else None
        return earlier if earlier and earlier.origin == "model" else _Giver("model", decision.decision_id)

    def _behind(self, decision: Decision, passage: Passage, key: str) -> _Giver | None:
        """Who is behind the first passage with a value. A summary or an echo only passes on what it was given."""
        holders = self._holders
        if passage.speaker == "model":
            if first := holders.earliest(decision, "said", key):
                return self._giver(first, key)
            return self._from_earlier(decision, key) or _Giver("model", decision.decision_id)
        if passage.speaker == "tool":
            call = passage.call and holders.call_behind(decision, passage.call, key)
            return self._from_result(call, key) if call else _Giver("tool")
        if passage.speaker == "prompt":
            return self._in_first_prompt(decision, key) or self._from_earlier(decision, key) or _Giver("prompt")
        task = holders.task_of(decision)
        if task and is_subagent(task):
            return self._from_caller(decision, task, passage, key)
        if turn := holders.turn_behind(decision, passage.text, key):
            return _Giver("user", turn.decision_id)
        return self._from_earlier(decision, key) or _Giver("user")

    def _from_result(self, call: Decision, key: str) -> _Giver | None:
        is_echo = self._holders.holds(call, "said", key)
        return (self._giver(call, key) if is_echo else None) or _Giver("tool", call.decision_id)

    def _from_caller(self, decision: Decision, task: Decision, passage: Passage, key: str) -> _Giver | None:
        """A sub-agent's user is its caller. What the caller never had was put in by the program."""
        caller = self._holders.by_id.get(task.parent_decision_id or "")
        if caller and is_models(caller) and (self._holders.holds(caller, "said", key) or self._saw(caller, key)):
            return self._giver(caller, key)
        if turn := self._holders.turn_behind(decision, passage.text, key):
            return _Giver("user", turn.decision_id)
        return self._from_earlier(decision, key) or _Giver("prompt")

    def _in_first_prompt(self, decision: Decision, key: str) -> _Giver | None:
        passage = self._saw(self._holders.first_turn(decision), key)
        return _Giver("prompt") if passage and passage.speaker == "prompt" else None

    def _from_earlier(self, decision: Decision, key: str) -> _Giver | None:
        """Go by the decisions, where the message that first had a value is no longer in the context."""
        said, gave = (self._holders.earliest(decision, side, key) for side in ("said", "gave"))
        if said and not (gave and gave.sequence_number < said.sequence_number):
            return self._giver(said, key)
        if gave is None:
            return None
        if is_users(gave):
            return _Giver("user", gave.decision_id)
        return self._giver(gave, key) if self._saw(gave, key) else _Giver("tool", gave.decision_id)

    def _saw(self, decision: Decision, key: str) -> Passage | None:
        seen = self._contexts.seen_by(decision)
        return seen.first_with(key) if seen else None
