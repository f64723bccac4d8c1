"""The ways in which a block fails closed, other than a differing request or a repeated effect."""

from collections.abc import Collection, Sequence

from cleveragents.application import guard
from cleveragents.application.fingerprints import WIPED
from cleveragents.application.replay.tape import Tape, Turn
from cleveragents.codec import json_data
from cleveragents.domain.errors import BusinessRuleViolation, DivergenceError, RepeatedEffectError
from cleveragents.domain.models.core.decision import Decision


class Safeguards:
    """What was redacted or cut short may be given to the agent, but then nothing may reach a model or a tool."""

    def __init__(self, tape: Tape, keep: Collection[str]) -> None:
        self._tape, self._keep = tape, keep
        self._plan = f"plan {tape.plan_id!r}"
        self._objection: Exception | None = None
        self._redacted: set[str] = set()
        self._corrected_replies: set[str | None] = set()  # By the provider's id.

    def note_reply(self, turn: Turn, redacted: Sequence[Decision]) -> None:
        """`redacted` are its parts that still hold a placeholder."""
        if any(part.is_correction and self._tape.about(part).corrected != "result" for part in turn.parts):
            self._corrected_replies.add(self._tape.about(turn.first).response_id or "")
        advice = "Correct it to text that is not redacted, or run the agent without a block"
        for part in redacted:
            self._redacted.add(part.decision_id)
            if not part.call:
                self._object_to(part, advice)
            elif part.call.name not in self._keep:
                keep = guard.Subject.tool(part.call.name).under("keep")
                self._object_to(part, f"{advice}. To show the model that call with its placeholder, use {keep}")

    def note_prompt(self, source: Decision, secrets: Collection[int]) -> None:
        about = self._tape.about(source)
        if about.secrets and (WIPED in about.secrets or not secrets) and not about.event:
            self._object_to(source, "Pass the agent the real text in place of the one in user_turns")

    def note_result(self, source: Decision) -> None:
        """For a result that could not be given whole."""
        tool = source.metadata["tool"]
        if tool not in self._keep:
            self._objection = self._objection or guard.result_not_whole(guard.Subject.tool(tool), source)

    def check_call(self, source: Decision | None = None) -> None:
        """`source` is the recorded call that is about to run. No option lets a tool have a placeholder."""
        if source and source.decision_id in self._redacted and self._tape.about(source).secrets:
            self._objection = None
            self._object_to(source, "Correct it to arguments that are not redacted, or run the agent without a block")
        if self._objection:
            raise self._objection

    def check_request(self, request: bytes) -> None:
        self.check_call()
        self._check_history(request, is_corrected=any(each.is_correction for each in self._tape.decisions.values()))

    def check_reuse(self, request: bytes) -> None:
        """A request that names its history by an id looks unchanged, although a reply in there was corrected."""
        if self._corrected_replies:
            self._check_history(request, is_corrected=True)

    def _check_history(self, request: bytes, *, is_corrected: bool) -> None:
        sent = json_data.decode(request)
        sent |= sent["settings"] if isinstance(sent.get("settings"), dict) else {}
        earlier = sent.get("previous_response_id") or sent.get("openai_previous_response_id")
        on_server = any(sent.get(name) for name in ("conversation", "conversation_id", "openai_conversation_id"))
        if earlier in self._corrected_replies or (on_server and is_corrected):
            raise BusinessRuleViolation(
                f"the provider keeps the history of {self._plan}, and its copy lacks the correction, so the model "
                "would not see it. Record and re-run the agent with the whole history in each request"
            )

    def old_thread(self) -> DivergenceError:
        return DivergenceError(
            f"the block's first request already holds the recorded conversation of {self._plan}. A block runs it from "
            "its start, so use a new or emptied thread or session, and pass no history"
        )

    def correction_ignored(self, correction: Decision) -> DivergenceError:
        return DivergenceError(
            f"a person has corrected this step of {self._plan} ({guard.named(correction)}), but the program "
            "gave the original again. Take a user's turns from user_turns, and give a corrected answer yourself",
            correction.decision_id,
        )

    def other_answer(self, call: Decision, *, may_go_live: bool) -> Exception:
        tool = guard.Subject.tool(call.metadata["tool"])
        problem = (
            f"{tool.described} paused and got another answer than the one that led to its result in {self._plan} "
            f"({guard.named(call)}); to run it again with this answer, use {tool.under('repeat')}"
        )
        return (RepeatedEffectError if may_go_live else DivergenceError)(problem, call.decision_id)

    def result_not_given(self, correction: Decision) -> BusinessRuleViolation:
        return BusinessRuleViolation(
            f"{guard.named(correction)} corrects the result of a call for which the program started no tool, "
            "as when the provider runs it or it is rejected. Correct the reply that follows instead",
            correction.decision_id,
        )

    def ended_early(self, unused: Sequence[Turn]) -> DivergenceError:
        first = unused[0].parts[0]
        shown = json_data.dumps(first.chosen_option[:120]).decode()
        return DivergenceError(
            f"the run ended with {len(unused)} of the recorded turns of {self._plan} unused, from "
            f"{guard.named(first)} on; if that is intended, use rerun()",
            first.decision_id,
            f"--- recorded (decision {first.decision_id})\n+++ now\n@@ the next turn\n- {shown}",
        )

    def nothing_ran(self) -> DivergenceError:
        return DivergenceError(
            f"no agent with a DecisionRecorder ran inside the block for {self._plan}, so nothing was changed. Run it "
            "inside, in this thread or in one that has a copy of its context (contextvars.copy_context)"
        )

    def block_has_ended(self) -> DivergenceError:
        return DivergenceError(
            f"a run that began inside the block for {self._plan} went on after it, and was stopped. "
            "Await it, or read its stream to the end, inside the block"
        )

    def _object_to(self, decision: Decision, advice: str) -> None:
        self._objection = self._objection or BusinessRuleViolation(
            f"only a redacted form of {guard.named(decision)} was kept, and a model or a tool would get that "
            f"in place of the real text. {advice}",
            decision.decision_id,
        )
