"""Record an agent's turns as they happen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from cleveragents.application.conversation import labels
from cleveragents.application.conversation.mapping import Utterance, is_handoff, utterance_of_text, utterances_of_reply
from cleveragents.application.conversation.resuming import StoredConversation
from cleveragents.application.redaction import Redactor
from cleveragents.domain.arguments import validated
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.messages import last_user_text
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import Reply, Timing, TurnMetadata
from cleveragents.domain.texts import Redacted

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService


@dataclass(frozen=True)
class _Occasion:
    """What the decisions of one turn share. The context has been through `Redactor.context`."""

    question: str
    parent: Decision | None
    actor: str | None
    context: Any = None


class Conversation:
    """Records one agent's turns in a plan.

    Every method commits before it returns, and raises what `DecisionService.record_decision` raises. Use an
    instance from one thread at a time.

    Args:
        svc: The service to record with.
        plan_id: The plan to record in.
        actor: The agent's name.
        thread: A name that tells this conversation from others in the plan.
        resume: Whether to carry on after the thread's latest turn. If not, the task is a new root.

    Attributes:
        waiting: The calls that have no result yet, by call id.
        prompt: The task, user turn or handoff under which the next turn will hang.
        answered: Whether the model has replied since the prompt.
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
        self.prompt: Decision | None = None
        self.answered = False
        self._redactor = Redactor(svc.settings)
        self._thread = thread
        self._task: Decision | None = None
        self._under: Decision | None = None
        self._previous: list[str] = []
        self._subagents: list[Conversation] = []
        self._question = labels.WHAT_NEXT
        if resume:
            self._resume(earliest=0)

    def user(self, text: str, *, context: Any = None, metadata: Mapping[str, Any] | None = None) -> Decision:
        """Record what the user said: the task the first time, an intervention after that.

        Args:
            text: What was said.
            context: What to keep as the decision's context.
            metadata: Keys of your own.

        Returns:
            The decision, which is the new `prompt`.
        """
        context = self._redactor.context(context)
        if self._task:
            kind = DecisionType.USER_INTERVENTION
            occasion = _Occasion("What did the user say?", self._task, "user", context)
            if self.prompt and self.prompt is not self._task and not self.answered:
                # No turn will hang under that prompt, yet the next one rests on it.
                self._previous.append(self.prompt.decision_id)
        elif self._under:
            kind = DecisionType.SUBPLAN_SPAWN
            occasion = _Occasion("What is the sub-agent's task?", self._under, self.actor, context)
        else:
            kind = DecisionType.PROMPT_DEFINITION
            occasion = _Occasion("What is the task?", None, "user", context)
        said = utterance_of_text(kind, text)
        own = TurnMetadata(thread=None if self._task else self._thread)
        decision = self._record(occasion, said, {**(metadata or {}), **own.to_metadata()})
        self._note_prompt(decision, said.chosen_option)
        return decision

    def turn(
        self,
        messages: Sequence[Any] | None,
        reply: Reply | Mapping[str, Any] | BaseModel,
        *,
        model: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        started_at: datetime | None = None,
        ended_at: datetime | None = None,
        native: Any = None,
        **request: Any,
    ) -> list[Decision]:
        """Record a model's reply in one commit. Call it before running the tools.

        Args:
            messages: What the model was sent, or None for a call that the program made by itself.
            reply: A `Reply`, or an assistant message in OpenAI's chat format.
            model: The model's name.
            metadata: Keys of your own, for the turn's first decision.
            started_at: When the request was sent, with a time zone. The default is the reply's `timing`.
            ended_at: When the reply was complete, likewise.
            native: The reply in its provider's own form, for `get_native`. The default is the reply's `native`.
            **request: The rest of the request, such as `tools`. Each joins the context unless it is None.

        Returns:
            A decision for each call, or else one response.

        Raises:
            ValidationError: A time has no zone, or the end is before the start.
        """
        if not isinstance(reply, Reply):
            reply = Reply.from_chat(reply)
        if times := _given(started_at=started_at, ended_at=ended_at):
            reply = reply.model_copy(update={"timing": validated(Timing, dict(reply.timing or ()) | times)})
        occasion = self._occasion_of_request(messages, model, request)
        first, *others = utterances_of_reply(reply, self._redactor)
        about_turn = {**(metadata or {}), **TurnMetadata.of_model_call(model, reply).to_metadata()}
        with self.svc.transaction() if others else nullcontext():
            decisions = [self._record(occasion, first, about_turn, reply.native if native is None else native)]
            for said in others:
                link = TurnMetadata(same_turn_as=Redacted(decisions[0].decision_id))
                decisions.append(self._record(occasion, said, link.to_metadata()))
        self._note_turn(decisions, [call.name for call in reply.calls])
        # These are the ids as given, since redaction may have rewritten those in the metadata.
        self.waiting |= {call.id: made for call, made in zip(reply.calls, decisions, strict=False) if call.id}
        return decisions

    def failure(self, messages: Sequence[Any], error: str, *, model: str | None = None, **request: Any) -> Decision:
        """Record a request to which the model gave no reply. No later turn rests on it.

        Args:
            messages: What the model was sent.
            error: What went wrong.
            model: The model's name.
            **request: The rest of the request, as for `turn`.

        Returns:
            The decision, with the error as its outcome.
        """
        occasion = self._occasion_of_request(messages, model, request)
        about_turn = TurnMetadata.of_model_call(model, Reply()).to_metadata()
        with self.svc.transaction():
            decision = self._record(occasion, Utterance(DecisionType.ERROR_RECOVERY, "(no reply)"), about_turn)
            return self.result(decision, error=error)

    def result(
        self,
        call: str | Decision,
        result: Any = None,
        *,
        success: bool | None = None,
        error: str | None = None,
        started_at: datetime | None = None,
        ended_at: datetime | None = None,
        native: Any = None,
    ) -> Decision:
        """Record what came of a call.

        Args:
            call: The id of a waiting call, or any decision.
            result: What the tool returned.
            success: Whether it worked. The default is unknown, or False if there is an error.
            error: What went wrong.
            started_at: When the tool began, with a time zone.
            ended_at: When it finished.
            native: The result in its framework's own form.

        Returns:
            The call's decision, with its outcome.

        Raises:
            ValidationError: No call with this id is waiting.
            BusinessRuleViolation: The decision has an outcome already.
        """
        decision = self._find(call)
        done = self.svc.record_outcome(
            decision.decision_id,
            success=False if error is not None and success is None else success,
            result=self._redactor.marked(result, "result"),
            error=self._redactor.error(error),
            started_at=started_at,
            ended_at=ended_at,
            native=self._redactor.native(native),
        )
        for call_id, waiting in reversed(self.waiting.items()):
            if waiting.decision_id == decision.decision_id:
                del self.waiting[call_id]
                break
        return done

    def handoff(self, under: str | Decision, actor: str) -> Decision:
        """Let another agent take over. Until the user speaks again, turns hang under the handoff.

        Args:
            under: The call that hands over: the id of a waiting one, or any decision.
            actor: The agent that takes over.

        Returns:
            The decision, which is the new `prompt`.

        Raises:
            ValidationError: No call with this id is waiting.
        """
        said = Utterance(DecisionType.SUBPLAN_SPAWN, labels.handoff_to(actor, self._redactor))
        occasion = _Occasion("Who takes over?", self._find(under), actor)
        decision = self._record(occasion, said, TurnMetadata(handoff=True).to_metadata())
        self.actor = actor
        self._note_prompt(decision, said.chosen_option)
        return decision

    def subagent(self, under: str | Decision, *, actor: str | None = None, resume: bool = False) -> Conversation:
        """Begin the conversation of an agent that a call runs.

        Args:
            under: The id of a waiting call, or any decision.
            actor: The sub-agent's name.
            resume: Whether to carry on with a sub-agent that is already recorded there.

        Returns:
            The sub-agent's conversation. This one's next turn rests on its last.

        Raises:
            ValidationError: No call with this id is waiting.
        """
        call = self._find(under)
        child = self._child(call, actor, thread=None)
        if resume:
            child._resume(earliest=call.sequence_number)
        return child

    def branch(
        self, thread: str, *, under: Decision | None = None, actor: str | None = None, resume: bool = False
    ) -> Conversation:
        """Begin a sub-agent that the program chose, such as a graph's node. End it with `join`.

        Args:
            thread: The branch's name.
            under: The decision to hang it under, if not the `prompt`.
            actor: The sub-agent's name.
            resume: Whether to carry on with a branch of this name that began since the prompt.

        Returns:
            The branch. It rests on this conversation as it stands, and on no other branch that is still open.

        Raises:
            ValidationError: This conversation has no task yet.
        """
        if not self.prompt:
            raise ValidationError("a branch needs a task to hang under; call user() first")
        child = self._child(under or self.prompt, actor, thread)
        child._previous = list(self._previous)
        if resume:
            child._resume(earliest=self.prompt.sequence_number)
        return child

    def join(self, branch: Conversation) -> None:
        """End a branch, so that later turns and branches rest on it.

        Args:
            branch: What `branch` returned.
        """
        if branch in self._subagents:
            self._subagents.remove(branch)
        implied = branch._task.depends_on if branch._task else self._previous
        self._previous = [earlier for earlier in self._previous if earlier not in implied] + branch._dependencies()

    def _record(
        self, occasion: _Occasion, said: Utterance, metadata: Mapping[str, Any], native: Any = None
    ) -> Decision:
        marked = self._redactor.marked
        return self.svc.record_decision(
            self.plan_id,
            said.decision_type,
            marked(occasion.question, "question"),
            marked(said.chosen_option, "chosen_option"),
            parent_decision_id=occasion.parent.decision_id if occasion.parent else None,
            rationale=said.rationale and marked(said.rationale, "rationale"),
            actor_reasoning=marked(said.actor_reasoning, "actor_reasoning"),
            context=occasion.context,
            depends_on=self._dependencies(),
            actor=marked(occasion.actor, "actor"),
            metadata=self._redactor.metadata({**metadata, **said.metadata}),
            native=self._redactor.native(native),
        )

    def _occasion_of_request(
        self, messages: Sequence[Any] | None, model: str | None, request: Mapping[str, Any]
    ) -> _Occasion:
        """This records the task too, if none was."""
        if not self._task:
            self.user(last_user_text(messages or ()))
        if messages is None:
            return _Occasion(self._question, self.prompt, self.actor)
        said = last_user_text(messages[-1:])
        question = labels.question_about(said, self._redactor) if said.strip() else self._question
        # The part that grows goes last, so that each context begins with the one before.
        context = self._redactor.context(_given(model=model, **request, messages=messages))
        return _Occasion(question, self.prompt, self.actor, context)

    def _note_prompt(self, prompt: Decision, text: str) -> None:
        self.prompt, self.answered = prompt, False
        self._task = self._task or prompt
        self._question = labels.WHAT_NEXT if is_handoff(prompt) else labels.question_about(text, self._redactor)

    def _note_turn(self, turn: Sequence[Decision], tools: Sequence[str]) -> None:
        self.answered = True
        self._previous = [decision.decision_id for decision in turn]
        self._subagents = []
        self._question = labels.question_after(tools, self._redactor)

    def _dependencies(self) -> list[str]:
        """What the next decision rests on: the last turn, and that of each sub-agent begun since."""
        ids = self._previous + [last for child in self._subagents for last in child._dependencies()]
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
            raise ValidationError(
                "no call with this id is waiting for a result; record its turn first, and its result once"
            )
        return self.waiting[call]

    def _resume(self, earliest: int) -> None:
        left_off = StoredConversation(self.svc, self.plan_id, self._thread, self._under, earliest).left_off()
        if left_off is None:
            return
        # Stored text is redacted again, since it may have been recorded without a redactor.
        for prompt in left_off.prompts:
            self._note_prompt(prompt, prompt.chosen_option)
        if left_off.turn:
            self._note_turn(left_off.turn, [call.name for decision in left_off.turn if (call := decision.call)])
            self.waiting = left_off.waiting
        self._previous += left_off.subagent_ends


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
