"""Record an agent's turns as they happen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel

from cleveragents.application.conversation import labels
from cleveragents.application.conversation.mapping import Utterance
from cleveragents.application.conversation.plain_loop import PlainLoop, read_answer
from cleveragents.application.conversation.scribe import Occasion
from cleveragents.application.conversation.tool_runs import ToolRuns
from cleveragents.codec.clients import is_omitted, request_keywords
from cleveragents.domain.arguments import validated
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.json_values import present
from cleveragents.domain.models.core.continued import Continued
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import NO_REPLY, Reply, Timing, TurnMetadata

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService


class Conversation(ToolRuns):
    """Records one agent's turns in a plan.

    Every method commits before it returns, and raises what `DecisionService.record_decision` raises; only `result`
    holds what a busy store refuses. Use an instance from one thread at a time. After a rollback, a correction or a
    deletion, it carries on from what is stored, as a new one would. Half a character is replaced, and what is over a
    limit is left out, so that the rest of a turn or result is not lost; `metadata["altered"]` or `outcome.is_altered`
    then says so.

    Args:
        svc: The service to record with. Of an async one, pass its `sync`.
        plan_id: The plan to record in.
        actor: The agent's name.
        thread: A name that tells this conversation from others in the plan.
        resume: Whether to carry on after the thread's latest turn. If not, the task is a new root.

    Raises:
        ValidationError: The service is async.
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
        if hasattr(svc, "sync"):
            raise ValidationError("a Conversation blocks; pass svc.sync, and call it through asyncio.to_thread")
        super().__init__(svc, plan_id, actor, thread)
        self._loop = PlainLoop(svc, self._place, self._redactor, self.user, self._finish_as_told, self._record_review)
        if resume:
            self._place.resume(earliest=0)
            self._may_be_rolled_back = svc.in_transaction

    @property
    def waiting(self) -> dict[str, Decision]:
        """The calls that have no result yet, by call id. A correction shows here once the conversation records."""
        return self._place_after_rollback().waiting

    @property
    def prompt(self) -> Decision | None:
        """The task, user turn or handoff under which the next turn will hang."""
        return self._place_after_rollback().prompt

    @property
    def answered(self) -> bool:
        """Whether the model has replied since the prompt."""
        return self._place_after_rollback().answered

    def user(self, text: str, *, context: Any = None, metadata: Mapping[str, Any] | None = None) -> Decision:
        """Record what the user said: the task the first time, an intervention after that.

        Args:
            text: What was said.
            context: What to keep as the decision's context.
            metadata: Keys of your own.

        Returns:
            The decision, which is the new `prompt`.

        Raises:
            ValidationError: The context or metadata is not JSON data.
        """
        prompt = self._mended_prompt(text, context, metadata)
        self._loop.told_prompt_id = prompt.decision_id
        return prompt

    def turn(
        self,
        messages: Sequence[Any] | Continued | None,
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
            messages: What the model was sent, or None for a call that the program made by itself. A `Continued`
                adds messages to an earlier turn's request, and keeps the rest of that request.
            reply: A whole Chat Completion, Response or Anthropic Message, or an assistant's message alone, as the
                client returns it or as a dict. The tool results and user turns that are new in `messages` are then
                recorded first. With a `Reply` they are left to `result` and `user`.
            model: The model's name. The default is the one that a whole reply gives.
            metadata: Keys of your own, for the turn's first decision.
            started_at: When the request was sent, with a time zone. The default is the reply's `timing`.
            ended_at: When the reply was complete, likewise.
            native: The reply in its provider's own form, for `get_native`. The default is the reply's `native`.
            **request: The rest of the request, such as `tools`. Each that is set joins the context, apart from
                credentials and a client's transport options.

        Returns:
            A decision for each call, or else one response.

        Raises:
            ValidationError: The reply's shape is unknown, a time has no zone, the end is before the start, or a
                `Continued` comes with another model or more of the request.
            StorageError: An outcome is held, and the store still does not take it.
        """
        answer = None
        if not isinstance(reply, Reply):
            answer = read_answer(reply)
            request = {name: value for name, value in request.items() if name != "input" or value is not messages}
            reply, messages, metadata = (
                answer.reply,
                self._loop.as_sent(messages),
                None if is_omitted(metadata) else metadata,
            )
            if (model is None or is_omitted(model)) and not isinstance(messages, Continued):
                model = reply.served_by
        if times := present(started_at=started_at, ended_at=ended_at):
            reply = reply.model_copy(update={"timing": validated(Timing, dict(reply.timing or ()) | times)})
        request = request_keywords(request, from_client=answer is not None)
        if native is not None:
            reply = reply.model_copy(update={"native": native})
        record = partial(self._with_mending, self._record_turn, messages, model, request, reply, metadata)
        self._write_held_outcomes()
        if answer:
            with self.svc._backend.blocks.open(brief=True):
                self._check_with_store()
                decisions = self._loop.record(messages, request, answer, record)
            self._may_be_rolled_back = self.svc.in_transaction
        else:
            decisions = record()
        self._last_model = model
        self._note_not_begun(decisions)
        return decisions

    def failure(
        self,
        messages: Sequence[Any] | Continued,
        error: str,
        *,
        model: str | None = None,
        partial: Reply | None = None,
        **request: Any,
    ) -> Decision:
        """Record a request to which the model gave no reply. No later turn rests on it.

        Args:
            messages: What the model was sent.
            error: What went wrong.
            model: The model's name.
            partial: What had arrived when a stream broke. Its text becomes the decision's rationale.
            **request: The rest of the request, as for `turn`.

        Returns:
            The decision, with the error as its outcome.
        """

        def record(
            messages: Any, model: str | None, request: Mapping[str, Any], reply: Reply, metadata: Any
        ) -> Decision:
            occasion = self._occasion_of_request(messages, model, request)
            said = Utterance(DecisionType.ERROR_RECOVERY, NO_REPLY, {}, reply.text, reply.reasoning)
            about_turn = {**(metadata or {}), **TurnMetadata.of_model_call(model, reply).to_metadata()}
            with self.svc._backend.blocks.open(brief=True):
                return self.result(self._record(occasion, said, about_turn, reply.native), error=error)

        request = request_keywords(request, from_client=False)
        return self._with_mending(record, messages, model, request, partial or Reply(), None)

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
        """Record what came of a call. If the store does not take it, it is held, and written as soon as it can be.

        Args:
            call: The id of a waiting call, or any decision.
            result: What the tool returned.
            success: Whether it worked. The default is unknown, or False if there is an error.
            error: What went wrong.
            started_at: When the tool began, with a time zone. The default is when `start` was called.
            ended_at: When it finished. After `start`, the default is now.
            native: The result in its framework's own form.

        Returns:
            The call's decision, with its outcome unless that is held.

        Raises:
            ValidationError: No call with this id is waiting.
            BusinessRuleViolation: The decision has an outcome already. One that `turn` found in the messages
                is no error, and is kept.
        """
        if found := self._loop.already_found(call, result, False if error else success):
            return found
        return self._finish(call, result, success, error, started_at, ended_at, native)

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
        mark = TurnMetadata(handoff=True).to_metadata()
        decision = self._change(
            lambda: self._record(Occasion("Who takes over?", self._find(under), actor), said, mark), under
        )
        self._actors_before[decision.decision_id], self.actor = self.actor, actor
        self._place.note_prompt(decision, said.chosen_option)
        return decision

    def subagent(self, under: str | Decision, *, actor: str | None = None, resume: bool = False) -> Self:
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
            child._place.resume(earliest=call.sequence_number)
        return child

    def branch(
        self, thread: str, *, under: Decision | None = None, actor: str | None = None, resume: bool = False
    ) -> Self:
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
        if not (prompt := self.prompt):
            raise ValidationError("a branch needs a task to hang under; call user() first")
        child = self._child(under or prompt, actor, thread)
        child._place.inherited, child._place.previous = list(self._place.previous), list(self._place.previous)
        if resume:
            child._place.resume(earliest=prompt.sequence_number)
        return child

    def join(self, branch: Conversation) -> None:
        """End a branch, so that later turns and branches rest on it.

        Args:
            branch: What `branch` returned.
        """
        place, ended = self._place, branch._place
        if ended in place.subagents:
            place.subagents.remove(ended)
        implied = ended.task.depends_on if ended.task else place.previous
        place.previous = [earlier for earlier in place.previous if earlier not in implied] + ended.dependencies()

    def _child(self, under: Decision, actor: str | None, thread: str | None) -> Self:
        child = type(self)(self.svc, self.plan_id, actor=actor, thread=thread, resume=False)
        child._place.under = under
        self._place.subagents.append(child._place)
        return child
