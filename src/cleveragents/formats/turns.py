"""The one mapping from a model's turns to decisions, shared by importers, adapters and plain loops.

=================  =================  ======================  ==========================  ==================
What happened      Type               Parent                  ``chosen_option``           Outcome
=================  =================  ======================  ==========================  ==================
the task           prompt_definition  none                    its whole text
a later user turn  user_intervention  the task                its whole text
a sub-agent's task subplan_spawn      the call that began it  its whole text
a handoff          subplan_spawn      the call that made it   ``Hand over to NAME``
a tool call        tool_invocation    the latest user turn    ``name(key=value)``, short  the tool's result
a turn without one response           the latest user turn    its whole text
a failed request   error_recovery     the latest user turn    ``(no reply)``              the error
=================  =================  ======================  ==========================  ==================

Each depends on the turn before, and on the last turn of any sub-agent begun since. A call keeps its exact
``tool``, ``arguments`` and ``call_id`` in ``metadata``. The first decision of a turn holds what belongs to
the whole turn: the text beside the calls (``rationale``), ``actor_reasoning``, and ``model``, ``usage`` and
the caller's keys in ``metadata``. Further calls name it in ``metadata["same_turn_as"]``.
``group_turns``, ``read_reply`` and ``read_text`` are the way back.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import dropwhile, takewhile
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

import cleveragents
from cleveragents.application.redaction import Redactor
from cleveragents.formats import labels
from cleveragents.formats.replies import Reply, ToolCall, last_user_text, parse_arguments, text_of

if TYPE_CHECKING:
    from cleveragents import Decision, DecisionService

__all__ = [
    "Conversation",
    "Reply",
    "ToolCall",
    "group_turns",
    "last_user_text",
    "parse_arguments",
    "read_reply",
    "read_text",
    "text_of",
]

NO_TEXT = "(no text)"


class Conversation:
    """Records one agent's turns in a plan.

    It carries on after the plan's latest turn, unless ``resume`` is false: then its task is a new root.
    Conversations that share a plan are told apart by ``thread``. Every method commits before it returns.
    Use an instance from one thread at a time.
    """

    def __init__(
        self,
        svc: DecisionService,
        plan_id: str,
        *,
        actor: str | None = None,
        thread: str | None = None,
        resume: bool = True,
    ) -> None:
        self.svc, self.plan_id, self.actor = svc, plan_id, actor
        self.waiting: dict[str, Decision] = {}
        """The calls that have no result yet, by call id."""
        self.prompt: Decision | None = None
        """The task, user turn or handoff under which the next turn will hang."""
        self.answered = False
        """Whether the model has replied since the prompt."""
        self._redactor = Redactor(svc)
        self._thread = thread
        self._task: Decision | None = None
        self._under: Decision | None = None
        self._previous: list[str] = []
        self._subagents: list[Conversation] = []
        self._question = "What next?"
        if resume:
            self._resume(floor=0)

    def user(self, text: str, *, context: Any = None, metadata: Mapping[str, Any] | None = None) -> Decision:
        """Record what the user said: the task the first time, an intervention after that."""
        if self._task:
            kind, question, parent = "user_intervention", "What did the user say?", self._task
            if self.prompt and self.prompt is not self._task and not self.answered:
                # No turn will hang under that prompt, yet the next one rests on it.
                self._previous.append(self.prompt.decision_id)
        elif self._under:
            kind, question, parent = "subplan_spawn", "What is the sub-agent's task?", self._under
        else:
            kind, question, parent = "prompt_definition", "What is the task?", None
        option, blank = _option(text)
        actor = self.actor if kind == "subplan_spawn" else "user"
        about = {**(metadata or {}), **blank, **_known(thread=None if self._task else self._thread)}
        return self._heard(self._record(kind, question, option, parent, actor, context=context, metadata=about), option)

    def turn(
        self,
        messages: Sequence[Any] | None,
        reply: Reply | Mapping[str, Any] | BaseModel,
        *,
        model: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        **request: Any,
    ) -> list[Decision]:
        """Record, in one commit, a model's reply to ``messages``: a decision for each call, else a response.

        Call it before running the tools. ``reply`` may be an assistant message in OpenAI's chat format.
        Other keywords (``tools``, ``settings``, ``system``...) join the context unless they are None.
        ``messages`` is None for a call that the program made by itself.
        """
        if not isinstance(reply, Reply):
            reply = Reply.from_chat(reply)
        question, context = self._face(messages, model, request)
        about_turn = {**(metadata or {}), **_known(model=model, usage=reply.usage)}
        decisions: list[Decision] = []
        with self.svc.transaction() if len(reply.calls) > 1 else nullcontext():
            for kind, option, about, fields in _choices(reply, self._redactor):
                shared = {"same_turn_as": decisions[0].decision_id} if decisions else about_turn
                fields |= {"context": context, "metadata": shared | about}
                decisions.append(self._record(kind, question, option, self.prompt, self.actor, **fields))
        self._replied(decisions, [call.name for call in reply.calls])
        # By the ids as given: redaction may have rewritten those in the metadata.
        self.waiting |= {call.id: made for call, made in zip(reply.calls, decisions, strict=False) if call.id}
        return decisions

    def failure(self, messages: Sequence[Any], error: str, *, model: str | None = None, **request: Any) -> Decision:
        """Record a request to which the model gave no reply. No later turn rests on it."""
        question, context = self._face(messages, model, request)
        fields = {"context": context, "metadata": _known(model=model)}
        with self.svc.transaction():
            decision = self._record("error_recovery", question, "(no reply)", self.prompt, self.actor, **fields)
            return self.result(decision, error=error)

    def result(
        self,
        call: str | Decision,
        result: Any = None,
        *,
        success: bool | None = None,
        error: str | None = None,
    ) -> Decision:
        """Record what came of a call, named by its call id or its decision. An error means that it failed."""
        decision = self._find(call)
        if error is not None and success is None:
            success = False
        svc = self._redactor.service(error)
        done = svc.record_outcome(decision.decision_id, success=success, result=result, error=error)
        for call_id, waiting in reversed(self.waiting.items()):
            if waiting.decision_id == decision.decision_id:
                del self.waiting[call_id]
                break
        return done

    def handoff(self, under: str | Decision, actor: str) -> Decision:
        """Let another agent take over: until the user speaks again, turns hang under this call."""
        question, option, about = "Who takes over?", labels.handoff_to(actor, self._redactor), {"handoff": True}
        decision = self._record("subplan_spawn", question, option, self._find(under), actor, metadata=about)
        self.actor = actor
        return self._heard(decision, option)

    def subagent(self, under: str | Decision, *, actor: str | None = None, resume: bool = False) -> Conversation:
        """Begin a sub-agent's conversation under a waiting call's id, or under any decision."""
        child = self._child(self._find(under), actor, thread=None)
        if resume and child._under:
            child._resume(floor=child._under.sequence_number)
        return child

    def branch(
        self, thread: str, *, under: Decision | None = None, actor: str | None = None, resume: bool = False
    ) -> Conversation:
        """Begin a sub-agent that the program chose, such as a graph's node. End it with ``join``.

        It rests on this conversation as it stands, and on no other branch that is still open.
        """
        if not self.prompt:
            raise cleveragents.ValidationError("a branch needs a task to hang under; call user() first")
        child = self._child(under or self.prompt, actor, thread)
        child._previous = list(self._previous)
        if resume:
            child._resume(floor=self.prompt.sequence_number)
        return child

    def join(self, branch: Conversation) -> None:
        """End a branch, so that later turns and branches rest on it."""
        if branch in self._subagents:
            self._subagents.remove(branch)
        implied = branch._task.depends_on if branch._task else self._previous
        self._previous = [earlier for earlier in self._previous if earlier not in implied] + branch._basis()

    def _record(
        self, kind: str, question: str, option: str, parent: Decision | None, actor: str | None, **fields: Any
    ) -> Decision:
        parent_id = parent.decision_id if parent else None
        svc = self._redactor.service(question, option, *fields.values())
        return svc.record_decision(
            self.plan_id, kind, question, option, parent_id, depends_on=self._basis(), actor=actor, **fields
        )

    def _face(self, messages: Sequence[Any] | None, model: str | None, request: Any) -> tuple[str, Any]:
        """The question and the context of a request, whose task is recorded if none was."""
        if not self._task:
            self.user(last_user_text(messages or ()))
        if messages is None:
            return self._question, None
        said = last_user_text(messages[-1:])
        question = labels.question_about(said, self._redactor) if said.strip() else self._question
        # The part that grows goes last, so that each context begins with the one before.
        return question, _known(model=model, **request, messages=messages)

    def _heard(self, prompt: Decision, said: str) -> Decision:
        self.prompt, self.answered = prompt, False
        self._task = self._task or prompt
        is_handoff = prompt.metadata.get("handoff")
        self._question = "What next?" if is_handoff else labels.question_about(said, self._redactor)
        return prompt

    def _replied(self, turn: Sequence[Decision], tools: Iterable[object]) -> None:
        self.answered = True
        self._previous = [decision.decision_id for decision in turn]
        self._subagents = []
        self._question = labels.question_after(map(str, tools), self._redactor)

    def _basis(self) -> list[str]:
        ids = self._previous + [last for child in self._subagents for last in child._basis()]
        return list(dict.fromkeys(ids))

    def _child(self, under: Decision, actor: str | None, thread: str | None) -> Conversation:
        child = Conversation(self.svc, self.plan_id, actor=actor, thread=thread, resume=False)
        child._under = under
        self._subagents.append(child)
        return child

    def _find(self, call: str | Decision) -> Decision:
        if not isinstance(call, str):
            return call
        if call not in self.waiting:
            raise cleveragents.ValidationError(
                "no call with this id is waiting for a result; record its turn first, and its result once"
            )
        return self.waiting[call]

    def _resume(self, floor: int) -> None:
        """Take up this conversation's last turn, reading the plan from its end only as far as needed."""
        earlier = self._paths_newest_first(floor)
        loose_ends: list[str] = []
        built_on: set[str | None] = set()
        for path in earlier:
            last = path[-1]
            if not any(map(_is_subagent, path[1:])):
                break
            if last.decision_id not in built_on:
                loose_ends.append(last.decision_id)
            built_on |= {last.parent_decision_id, *last.depends_on}
        else:
            return
        # Stored text is redacted again, since it may have been recorded without a redactor.
        for prompt in filter(_is_prompt, path):
            self._heard(prompt, prompt.chosen_option)
        if not _is_prompt(last):
            others = takewhile(lambda d: _turn_key(d) == _turn_key(last), (path[-1] for path in earlier))
            turn = [last, *others][::-1]
            self._replied(turn, [d.metadata["tool"] for d in turn if "tool" in d.metadata])
            self.waiting = {d.metadata["call_id"]: d for d in turn if "call_id" in d.metadata and not d.outcome}
        self._previous += reversed(loose_ends)

    def _paths_newest_first(self, floor: int) -> Iterator[list[Decision]]:
        """The way down from this conversation's latest task to each decision under it."""
        task: str | None = None
        foreign: set[str | None] = set()
        for decision in _newest_first(self.svc, self.plan_id, floor):
            is_foreign = decision.parent_decision_id in foreign and not self._begins(decision)
            if is_foreign or decision.decision_type == "error_recovery":
                continue
            from_root = reversed(self.svc.get_path_to_root(decision.decision_id))
            path = list(dropwhile(lambda d: not self._begins(d), from_root))
            if not path:
                foreign.add(decision.parent_decision_id)
            elif path[0].decision_id == (task := task or path[0].decision_id):
                yield path
                if len(path) == 1:
                    return

    def _begins(self, decision: Decision) -> bool:
        """Whether this is the task of the conversation to resume."""
        if decision.metadata.get("thread") != self._thread:
            return False
        if not self._under:
            return decision.decision_type == "prompt_definition" and not decision.parent_decision_id
        return _is_subagent(decision) and (bool(self._thread) or decision.parent_decision_id == self._under.decision_id)


def group_turns(decisions: Iterable[Decision]) -> list[list[Decision]]:
    """Gather the calls that a model made together; every other decision is a group of one."""
    turns: dict[str, list[Decision]] = {}
    for decision in decisions:
        turns.setdefault(_turn_key(decision), []).append(decision)
    return list(turns.values())


def read_text(decision: Decision) -> str:
    """The text of a task, a user turn or a response, as it was given."""
    blank = decision.metadata.get("blank_text")
    return blank if isinstance(blank, str) and decision.chosen_option == NO_TEXT else decision.chosen_option


def read_reply(turn: Sequence[Decision]) -> Reply:
    """The reply that one group from ``group_turns`` was recorded from."""
    first = turn[0]
    calls = [
        ToolCall(d.metadata["tool"], d.metadata.get("arguments"), d.metadata.get("call_id"))
        for d in turn
        if "tool" in d.metadata
    ]
    text = first.rationale if calls else read_text(first)
    return Reply(text, calls, first.actor_reasoning, first.metadata.get("usage"))


def _choices(reply: Reply, redactor: Redactor) -> Iterator[tuple[str, str, dict[str, Any], dict[str, Any]]]:
    """For each decision in a reply: its type, option, own metadata and other fields."""
    if not reply.calls:
        yield "response", *_option(reply.text), {"actor_reasoning": reply.reasoning}
    fields = {"rationale": reply.text, "actor_reasoning": reply.reasoning}
    for place, call in enumerate(reply.calls):
        if place == 1:
            fields = {"rationale": labels.excerpt(reply.text, redactor)}
        about = {**(call.metadata or {}), **_known(tool=call.name, arguments=call.arguments, call_id=call.id)}
        yield "tool_invocation", labels.describe_call(call, redactor), about, dict(fields)


def _newest_first(svc: DecisionService, plan_id: str, floor: int) -> Iterator[Decision]:
    end, page = svc.get_next_sequence(plan_id), 8
    while end > floor:
        start = max(floor, end - page)
        decisions = svc.list_decisions(plan_id, after=start - 1 if start else None, limit=end - start)
        yield from (d for d in reversed(decisions) if d.sequence_number < end)
        end, page = start, min(page * 4, 2048)


def _turn_key(decision: Decision) -> str:
    return str(decision.metadata.get("same_turn_as", decision.decision_id))


def _is_prompt(decision: Decision) -> bool:
    return decision.decision_type in ("prompt_definition", "user_intervention", "subplan_spawn")


def _is_subagent(decision: Decision) -> bool:
    return decision.decision_type == "subplan_spawn" and not decision.metadata.get("handoff")


def _known(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _option(text: str) -> tuple[str, dict[str, str]]:
    """A choice may not be blank, so blank text moves to the metadata."""
    return (text, {}) if text.strip() else (NO_TEXT, {"blank_text": text})
