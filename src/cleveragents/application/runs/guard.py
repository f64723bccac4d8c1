"""The refusals that keep an irreversible step from running twice. Each says how to go on."""

from cleveragents.application.runs.stored import StoredAttempt
from cleveragents.domain.errors import RepeatedEffectError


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


def would_repeat(key: str, decision_id: str, last: StoredAttempt | None, difference: str | None) -> RepeatedEffectError:
    """`last` is None if the decision was deleted. `difference` is how the step differs from it, if it does."""
    ways_on = f"to run it again, use run(plan_id, repeat={{{key!r}}})"
    if last is None:
        reason = "it was started before, though its decision has been deleted"
    elif not last.has_value:
        is_open = last.decision.outcome is None
        reason = "it was started and has no outcome" if is_open else "its last attempt did not succeed"
        if is_open:
            ways_on = f"if it took effect, say so with record_outcome(); {ways_on}"
    else:
        reason = difference or "it has been superseded"
        ways_on = f"to go on with its earlier result, use run(plan_id, keep={{{key!r}}}); {ways_on}"
    return RepeatedEffectError(
        f"irreversible step {key!r} would run a second time, because {reason}. Check what decision {decision_id} "
        f"did; {ways_on}",
        decision_id,
    )
