"""The refusals that keep an irreversible step or a tool from running twice. Each says how to go on."""

from collections.abc import Collection
from typing import NamedTuple

from cleveragents.domain.errors import RepeatedEffectError, ValidationError
from cleveragents.domain.models.core.decision import Decision


class Subject(NamedTuple):
    """What is guarded: its description, the name that `keep` and `repeat` take, and the method that takes them."""

    described: str
    key: str
    method: str

    @classmethod
    def step(cls, key: str) -> "Subject":
        return cls(f"irreversible step {key!r}", key, "run")

    @classmethod
    def tool(cls, name: str) -> "Subject":
        return cls(f"tool {name!r}", name, "rerun")

    def under(self, option: str) -> str:
        return f"{self.method}(plan_id, {option}={{{self.key!r}}})"


def named(decision: Decision) -> str:
    """For a message: its id, and the short form that commands take."""
    return f"decision {decision.decision_id} [{decision.plan_id}:{decision.sequence_number}]"


def repeat_and_keep(repeat: Collection[str], keep: Collection[str], kind: str) -> tuple[frozenset[str], frozenset[str]]:
    """`kind` is "step" or "tool"."""
    for name, keys in ("repeat", repeat), ("keep", keep):
        if isinstance(keys, str) or not isinstance(keys, Collection) or not all(isinstance(key, str) for key in keys):
            example = 'step keys, such as {"welcome"}' if kind == "step" else 'tool names, such as {"send_email"}'
            raise ValidationError(f"{name} must be a set of {example}")
    if both := set(repeat) & set(keep):
        raise ValidationError(f"{kind} {min(both)!r} is in both repeat and keep; say which of the two you want")
    return frozenset(repeat), frozenset(keep)


def still_running(key: str, decision_id: str, *, is_certain: bool) -> RepeatedEffectError:
    if is_certain:
        problem = "is still running, so it is not started again. Run the plan once it has ended"
    else:
        problem = (
            "was started on another machine and has no outcome, so it may still be running. If it has stopped, say "
            f"what came of it with record_outcome({decision_id!r}, success=...); after a failure, use "
            f"repeat={{{key!r}}}"
        )
    return RepeatedEffectError(f"irreversible step {key!r} (decision {decision_id}) {problem}", decision_id)


def would_repeat(
    subject: Subject, decision_id: str, last: Decision | None, difference: str | None, *, has_value: bool
) -> RepeatedEffectError:
    """`last` is None if the decision was deleted. `difference` is how this attempt differs from it, if it does."""
    ways_on = f"to run it again, use {subject.under('repeat')}"
    if last is None:
        reason = "it was started before, though its decision has been deleted"
    elif not has_value:
        is_open = last.outcome is None
        reason = "it was started and has no outcome" if is_open else "its last attempt did not succeed"
        if is_open:
            ways_on = f"if it took effect, say so with record_outcome() or `cleveragents outcome`; {ways_on}"
    else:
        reason = difference or "it has been superseded"
        ways_on = f"to go on with its earlier result, use {subject.under('keep')}; {ways_on}"
    return RepeatedEffectError(
        f"{subject.described} would run a second time, because {reason}. Check what "
        f"{named(last) if last else f'decision {decision_id}'} did; {ways_on}",
        decision_id,
    )


def result_not_whole(subject: Subject, call: Decision) -> RepeatedEffectError:
    return RepeatedEffectError(
        f"only a redacted or partial result of {subject.described} was kept ({named(call)}), and the model "
        f"would be told that. To go on with it, use {subject.under('keep')}; to run the tool again, use "
        f"{subject.under('repeat')}",
        call.decision_id,
    )


def may_have_run_unrecorded(subject: Subject, plan_id: str) -> RepeatedEffectError:
    return RepeatedEffectError(
        f"{subject.described} may have run before, since plan {plan_id!r} has a deleted decision or a gap. "
        f"To run it, use {subject.under('repeat')}"
    )


def refused_before(call: Decision) -> RepeatedEffectError:
    return RepeatedEffectError(
        f"a re-run stopped before this call ({named(call)}), and outside a block nothing would guard it. "
        f"Run the agent from its start in rerun({call.plan_id!r})",
        call.decision_id,
    )


def changed_meanwhile(plan_id: str, decision_id: str) -> RepeatedEffectError:
    return RepeatedEffectError(
        f"another run or a correction has changed plan {plan_id!r} since this one began (decision {decision_id}), "
        "so a tool could run twice. Re-run the plan once nothing else writes to it",
        decision_id,
    )
