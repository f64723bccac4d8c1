"""A short run of each real framework, recorded beside the large plan and into it, and replayed.

The times include the framework's own.
"""

from uuid import uuid4

from benchmarks.plans import PLAN
from benchmarks.suite.trial import Case, Effect
from benchmarks.workloads import generate_run
from features.support.frameworks import MODULES, recorder_class, replay

STEPS = 10
_messages = generate_run(STEPS).messages


def _recorded(framework, plan_id):
    def prepare(t):
        return replay(framework, _messages, recorder_class(framework)(t.sync, plan_id))

    return Case(lambda t: t.given[0].run_async(t.given[1]), Effect.WRITES, prepare)


def _in_block(framework, method):
    def prepare(t):
        plan_id = f"to replay {uuid4()}"
        driver, task = replay(framework, _messages, recorder_class(framework)(t.sync, plan_id))
        driver.run(task, "async")
        return getattr(t.svc, method)(plan_id), driver, task

    async def call(t):
        block, driver, task = t.given
        async with block:
            await driver.run_async(task)

    return Case(call, Effect.WRITES, prepare)


RECORDERS = {
    f"{framework}, {STEPS} steps {where}": _recorded(framework, plan_id)
    for framework in MODULES
    for where, plan_id in (("in a new plan", None), ("in the large plan", PLAN))
} | {
    f"{method} of {framework}, {STEPS} steps": _in_block(framework, method)
    for method in ("replay", "rerun")
    for framework in MODULES
}
