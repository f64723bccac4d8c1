"""Decides whether a tool call is given a recorded result, runs, or is refused."""

from collections import defaultdict
from collections.abc import Callable, Collection

from cleveragents.application import guard
from cleveragents.application.replay.canonical import Canonicaliser
from cleveragents.application.replay.differences import diff
from cleveragents.application.replay.tape import Tape
from cleveragents.domain.errors import DivergenceError, RepeatedEffectError
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import INTERRUPTED, STOPPED, ToolCall, was_not_run


class Effects:
    """The tool calls of the plan as it was when the block began. A result is used once, however often it was copied."""

    def __init__(
        self,
        tape: Tape,
        canonical: Canonicaliser,
        waits: Callable[[Decision], bool],
        is_whole: Callable[[Decision], bool],
        keep: Collection[str],
        repeat: Collection[str],
    ) -> None:
        self._tape, self._canonical, self._keep, self._repeat = tape, canonical, keep, repeat
        self._is_whole = is_whole
        self._results: dict[str, dict[tuple[str, bytes], Decision]] = defaultdict(dict)  # By tool, origin and call.
        self._begun: dict[str, list[Decision]] = defaultdict(list)  # By tool, those that may have run but gave nothing.
        self._origins: dict[str, str] = {}  # For each result, the decision under which the tool really ran.
        self._used: set[str] = set()
        for decision in tape.decisions.values():
            if call := decision.call:
                self._read(decision, call, waits)

    def use(self, recorded: Decision) -> None:
        self._used.add(self._origins.get(recorded.decision_id, recorded.decision_id))

    def may_have_begun(self, decision: Decision) -> bool:
        return bool(decision.call) and decision in self._begun[decision.metadata["tool"]]

    def for_replay(self, call: ToolCall, secrets: Collection[int], own: Decision | None) -> Decision:
        """The decision whose result the call gets. `own` is the recorded call that it repeats."""
        found = self.equal(call, secrets, own)
        if found and not self._was_stopped(found):
            return found
        where = f"the call to {call.name!r} in plan {self._tape.plan_id!r}"
        if own:
            cause = "was corrected and has not run yet" if own.is_correction else "has no recorded result"
            raise DivergenceError(f"{where} {cause} ({guard.named(own)}); use rerun()", own.decision_id)
        others = self._unused(call.name) or list(self._results[call.name].values())
        nearest = others[0] if others else None
        recorded = {"arguments": nearest.metadata.get("arguments")} if nearest else {}
        changes = diff(recorded, {"arguments": call.arguments}, nearest.decision_id) if nearest else ""
        message = f"{where} equals no unused recorded call; if that is intended, use rerun()"
        raise DivergenceError(message, nearest.decision_id if nearest else None, changes)

    def for_rerun(
        self, call: ToolCall, secrets: Collection[int], own: Decision | None, *, has_left_path: bool
    ) -> Decision | None:
        """As `for_replay`, or None if the tool is to run."""
        tool, tape = call.name, self._tape
        if found := self.equal(call, secrets, own):
            self.use(found)
            is_on_path = not has_left_path or (found is own and (not own.is_superseded or tape.was_abandoned(own)))
            if self._was_stopped(found) or (tool in self._repeat and self._is_worth_repeating(found, is_on_path)):
                return None
            return found
        is_begun = own is not None and self.may_have_begun(own)
        if own and own.is_correction and not is_begun:
            return None
        if tool in self._repeat:
            return None
        key = self._key(call)
        alike = (each for each in self._begun[tool] if self._key(each.call) == key and tape.is_latest(each))
        if begun := own if is_begun else next(alike, None):
            raise self._refusal(tool, begun, None, has_value=False)
        if tool in self._keep and (kept := self._kept(tool)):
            return kept
        ran = [*self._results[tool].values(), *self._begun[tool]]
        if not has_left_path:
            # The run simply carries on, unless the tool also ran on a path that was given up.
            standing = {self._origins.get(each.decision_id) for each in ran if not each.is_superseded}
            ran = [each for each in ran if each.is_superseded and self._origins.get(each.decision_id) not in standing]
        if ran:
            earlier = self._kept(tool) or ran[-1]
            has_value = earlier.decision_id in self._origins and not self._was_stopped(earlier)
            raise self._refusal(tool, earlier, "this call is not one that was recorded", has_value=has_value)
        if tape.has_holes:
            raise guard.may_have_run_unrecorded(guard.Subject.tool(tool), tape.plan_id)
        return None

    def _is_worth_repeating(self, found: Decision, is_on_path: bool) -> bool:
        outcome = found.outcome
        if outcome is None or self._tape.about(found).corrected == "result":
            return False
        ended_the_run = outcome.success is False and not self._tape.was_carried_on_from(found)
        return not is_on_path or not self._is_whole(found) or ended_the_run

    def _was_stopped(self, call: Decision) -> bool:
        """Whether its sub-agent has more to do."""
        return bool(call.outcome and call.outcome.result == STOPPED) or self._tape.has_new_correction_beneath(call)

    def equal(self, call: ToolCall, secrets: Collection[int], own: Decision | None) -> Decision | None:
        if own and own.decision_id in self._origins:
            return own
        key = self._key(call)
        alike = (each for each in self._unused(call.name) if self._key(each.call) == key)
        equal = (each for each in alike if set(secrets) <= set(self._tape.about(each).secrets or ()))
        # A sub-agent that has more to do outdates the results of its earlier takes.
        return max(equal, key=self._was_stopped, default=None)

    def _unused(self, tool: str) -> list[Decision]:
        """Superseded ones first, since the run is still to come to those that stand."""
        unused = [each for each in self._results[tool].values() if self._origins[each.decision_id] not in self._used]
        return sorted(unused, key=lambda each: not each.is_superseded)

    def _kept(self, tool: str) -> Decision | None:
        candidates = self._unused(tool) + list(self._results[tool].values())[::-1]
        whole = [each for each in candidates if each.outcome and each.outcome.result != STOPPED]
        return min(whole, key=lambda each: bool(each.outcome and each.outcome.success is False), default=None)

    def _refusal(self, tool: str, earlier: Decision, reason: str | None, *, has_value: bool) -> RepeatedEffectError:
        return guard.would_repeat(guard.Subject.tool(tool), earlier.decision_id, earlier, reason, has_value=has_value)

    def _key(self, call: ToolCall | None) -> bytes:
        return self._canonical.call(call.name, call.arguments) if call else b""

    def _read(self, decision: Decision, call: ToolCall, waits: Callable[[Decision], bool]) -> None:
        tape, outcome, own_id = self._tape, decision.outcome, decision.decision_id
        if outcome is None:
            if (decision.is_started or not decision.is_correction) and not waits(decision):
                self._begun[call.name].append(decision)
        elif not outcome.success and INTERRUPTED in _keys(tape.native_result(decision)):
            self._begun[call.name].append(decision)
        elif self._was_stopped(decision) and tape.was_dealt_with_again(decision):
            return  # The decision that took its place says what became of its sub-agent.
        elif not was_not_run(outcome.result, outcome.error, has_started=outcome.started_at is not None):
            is_corrected = tape.about(decision).corrected == "result"
            source = outcome.reused_from or (decision.corrects_decision_id if is_corrected else None) or own_id
            origin = self._origins[own_id] = self._origins.get(source, source)
            self._results[call.name][origin, self._key(call)] = decision


def _keys(native: object) -> Collection[str]:
    return native.keys() if isinstance(native, dict) else ()
