"""Record a run's steps, as a live conversation would have recorded them."""

from collections.abc import Callable, Mapping
from typing import Any

from cleveragents.application import commands
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.conversation import labels
from cleveragents.application.conversation.mapping import NO_TEXT, Utterance, utterance_of_text, utterances_of_reply
from cleveragents.application.conversation.scribe import Occasion, Scribe
from cleveragents.application.services.decision_service import DecisionService
from cleveragents.codec import encoding
from cleveragents.codec.clients import request_keywords
from cleveragents.codec.dialects import last_user_text
from cleveragents.domain.ids import new_id
from cleveragents.domain.journal import OUTCOME, Content
from cleveragents.domain.models.core.continued import Continued
from cleveragents.domain.models.core.decision import DecisionType
from cleveragents.domain.models.core.turn import NO_REPLY, TurnMetadata
from cleveragents.domain.texts import Redacted
from cleveragents.formats import digests
from cleveragents.formats.documents import at
from cleveragents.formats.steps import Step
from cleveragents.formats.stored_run import Added, StoredRun
from cleveragents.formats.transcript import ActionResult, Compaction, Prompt, Turn


class StepRecorder(Scribe):
    """Adds what a plan lacks of a step. Each step says where it belongs, so recording can start at any of them.

    The caller holds the plan's lock and has checked that `stored` is what the plan holds, so no link is looked up.
    """

    _mends = False  # Nothing is lost by refusing a file.

    def __init__(self, svc: DecisionService, plan_id: str, steps: list[Step], stored: StoredRun, run_hash: int) -> None:
        super().__init__(svc, plan_id, actor=None, thread=None)
        self._stored, self._root, self._run_hash = stored, steps[0], run_hash
        self._steps = {step.event: step for step in steps}
        # A stored context's messages are found by their key, which a redactor may rewrite like any text.
        self._can_continue = self._redactor.text("messages") == "messages"

    def add(self, step: Step) -> int:
        """Record what is missing, and return how many decisions that took."""
        event = step.event
        with at(step.place):
            if isinstance(event, Turn):
                return self._add_turn(step, event)
            made = self._add_compaction(step, event) if isinstance(event, Compaction) else self._add_prompt(step)
        self._stored.decisions[step] = [made]
        return 1

    def supersede(self, step: Step) -> int:
        """Mark an abandoned step."""
        decisions = self._stored.decisions
        for decision in decisions[step]:
            if step.replaced_by and not decision.superseded_by:
                self.svc.mark_superseded(decision.decision_id, decisions[step.replaced_by][0].decision_id)
        return 0

    def _add_prompt(self, step: Step) -> Added:
        transcript, context = step.transcript, None
        if step.task:
            kind, question, actor = DecisionType.USER_INTERVENTION, "What did the user say?", "user"
        elif step.parent:
            kind, question, actor = DecisionType.SUBPLAN_SPAWN, "What is the sub-agent's task?", transcript.actor or ""
        else:
            kind, question, actor = DecisionType.PROMPT_DEFINITION, "What is the task?", "user"
        metadata = _own_metadata(step)
        if step.event is None:
            context = {"messages": transcript.opening}
            own = TurnMetadata(
                unanswered_messages=transcript.unanswered or None,
                import_fingerprint=self._run_hash if step is self._root else None,
            )
            metadata |= own.to_metadata()
        said = utterance_of_text(kind, _text_of(step))
        return self._append(self._occasion(step, question, actor or None, context), said, metadata)

    def _add_compaction(self, step: Step, compaction: Compaction) -> Added:
        said = Utterance(DecisionType.STRATEGY_CHOICE, "(context compacted)", rationale=compaction.summary)
        occasion = self._occasion(step, "What became of the context?", step.transcript.actor, None)
        return self._append(occasion, said, _own_metadata(step) | TurnMetadata(event="compaction").to_metadata())

    def _add_turn(self, step: Step, turn: Turn) -> int:
        stored, reply = self._stored, turn.reply
        decisions = stored.decisions.setdefault(step, [])
        before = len(decisions)
        late_tokens = _late_tokens(turn, stored.uncounted(step)) if step in stored.counted else None
        if before < len(step.keys):
            if step.has_failed:
                utterances = [Utterance(DecisionType.ERROR_RECOVERY, NO_REPLY, {}, reply.text, reply.reasoning)]
            else:
                utterances = utterances_of_reply(reply, self._redactor)
            occasion = self._occasion(step, self._question(step, turn), turn.actor, self._context(turn))
            for key, said in list(zip(step.keys, utterances, strict=True))[before:]:
                if decisions:
                    link = Redacted(decisions[0].decision_id)
                    metadata = TurnMetadata(
                        same_turn_as=link, partial_context=turn.partial, import_key=key
                    ).to_metadata()
                else:
                    metadata = _about_turn(step, turn, said)
                if late_tokens is not None:
                    metadata.pop("usage", None)
                    metadata |= late_tokens if len(decisions) == before else {}
                    if not decisions and not late_tokens and reply.usage is not None:
                        # The unfinished part holds all tokens, and a turn without counts would have an unknown cost.
                        metadata |= TurnMetadata(usage=dict.fromkeys(stored.uncounted(step), 0)).to_metadata()
                decisions.append(self._append(occasion, said, metadata, None if decisions else reply.native))
            if unfinished := stored.unfinished.get(step):
                self.svc.mark_superseded(unfinished.decision_id, decisions[0].decision_id)
        added = len(decisions) - before
        if late_tokens and not added:
            self._add_tokens(step, turn, late_tokens)
            added = 1
        results = {0: ActionResult(None, False, turn.error)} if step.has_failed else turn.results
        for position, (content, success, error, started_at, ended_at) in sorted(results.items()):
            if not decisions[position].outcome:
                outcome = self._outcome(content, success, error, started_at, ended_at, None)
                self._append_outcome(decisions[position].decision_id, outcome)
        return added

    def _add_tokens(self, step: Step, turn: Turn, tokens: Mapping[str, Any]) -> None:
        """A stored decision cannot change, so tokens that were logged after it was imported get one of their own."""
        about = TurnMetadata(
            event="tokens",
            timestamp=_time(turn.timestamp),
            import_key=digests.key(self._redactor, step.occasion, len(self._stored.counted[step])),
            import_occasion=step.occasion,
        )
        occasion = Occasion("How many more tokens did it use?", self._stored.decisions[step][0], turn.actor, None, [])
        said = Utterance(DecisionType.VALIDATION_RESPONSE, "(tokens logged later)")
        self._append(occasion, said, {**about.to_metadata(), **tokens})

    def _append(self, occasion: Occasion, said: Utterance, metadata: Mapping[str, Any], native: Any = None) -> Added:
        fields, settings, own_id = self._fields(occasion, said, metadata, native), self.svc.settings, new_id()
        context = fields.pop("context")
        draft = encoding.draft(
            parent=fields.pop("parent_decision_id"),
            depends_on=fields.pop("depends_on"),
            metadata=fields.pop("metadata"),
            native_reply=fields.pop("native"),
            context=None if context is None else encoding.context_json(context, settings),
            fields=fields,
            settings=settings,
        )
        self._in_plan(lambda plan: commands.append_draft(plan, own_id, draft, settings, will_read=False))
        return Added(own_id)

    def _append_outcome(self, decision_id: str, outcome: Content) -> None:
        self._in_plan(lambda plan: plan.append(OUTCOME, decision_id, outcome, will_read=False))

    def _in_plan(self, command: Callable[[CachedPlan], object]) -> None:
        self.svc._backend.write.change(self.plan_id, command)

    def _occasion(self, step: Step, question: str, actor: str | None, context: Any) -> Occasion:
        decisions = self._stored.decisions
        parent = decisions[step.parent][step.position] if step.parent else None
        depends_on = [decision.decision_id for earlier in step.rests_on for decision in decisions[earlier]]
        return Occasion(question, parent, actor, self._redactor.context(context), list(dict.fromkeys(depends_on)))

    def _question(self, step: Step, turn: Turn) -> str:
        if (said := last_user_text(turn.history[max(turn.seen - 1, 0) : turn.seen])).strip():
            return labels.question_about(said, self._redactor)
        earlier = step.after
        while earlier and earlier.has_failed:
            earlier = earlier.after
        if earlier and earlier.is_prompt:
            return labels.question_about(_text_of(earlier) if _text_of(earlier).strip() else NO_TEXT, self._redactor)
        calls = earlier.event.reply.calls if earlier and isinstance(earlier.event, Turn) else ()
        return labels.question_after([call.name for call in calls], self._redactor)

    def _context(self, turn: Turn) -> Any:
        """Only the new messages are handed over where that is possible, which keeps the time linear."""
        earlier = turn.extends if self._can_continue else None
        while earlier and earlier.request != turn.request:
            earlier = earlier.extends
        if earlier:
            first = self._stored.decisions[self._steps[earlier]][0]
            return Continued(first.decision_id, turn.history[earlier.seen : turn.seen])
        request = {name: value for name, value in turn.request.items() if name != "model"}
        kept = request_keywords(request, from_client=False)
        return self._whole_context(turn.history[: turn.seen], turn.request.get("model"), kept)


def _text_of(prompt: Step) -> str:
    return prompt.event.text if isinstance(prompt.event, Prompt) else prompt.transcript.task


def _time(timestamp: str | None) -> str | None:
    """A redactor that hides digits must not see a time that the library spelled."""
    return Redacted(timestamp) if timestamp else None


def _model_of(turn: Turn) -> str | None:
    return model if isinstance(model := turn.request.get("model"), str) else None


def _own_metadata(step: Step) -> dict[str, Any]:
    source = step.event or step.transcript
    return source.metadata | TurnMetadata(timestamp=_time(source.timestamp), import_key=step.keys[0]).to_metadata()


def _about_turn(step: Step, turn: Turn, said: Utterance) -> dict[str, Any]:
    metadata = _own_metadata(step)
    occasion = step.occasion if said.decision_type == DecisionType.RESPONSE else None  # Only a response may go on.
    if turn.partial is not None or occasion is not None:
        metadata |= TurnMetadata(partial_context=turn.partial, import_occasion=occasion).to_metadata()
    return metadata | TurnMetadata.of_model_call(_model_of(turn), turn.reply).to_metadata()


def _late_tokens(turn: Turn, uncounted: Mapping[str, int]) -> dict[str, Any]:
    """The tokens have a price only beside the name of their model."""
    if not any(count > 0 for count in uncounted.values()):
        return {}
    return TurnMetadata(usage=dict(uncounted), model=_model_of(turn), served_by=turn.reply.served_by).to_metadata()
