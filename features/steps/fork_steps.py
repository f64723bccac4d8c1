import re
import subprocess
import sys
from pathlib import Path

from behave import then, when
from support import forks
from support.phrases import PLAN, assert_same
from support.workers import PATIENCE, Worker

INSIDE = "import support.forks; support.forks.fork_inside_a_transaction({url!r}, {before}, {after})"


@when("a program forks in which {situation}")
def run_forking_program(context, situation):
    program = getattr(forks, re.sub("[,']", "", situation).lower().replace(" ", "_"))
    context.acknowledged = Worker(context, program, context.backend.url).result()


@when("a program forks and closes its own sqlite3 connection in that instant, and both sides then record")
def fork_and_close(context):
    program = forks.the_parent_closes_the_hosts_connection_in_that_instant
    context.acknowledged, context.told_to_child = Worker(context, program, context.backend.url).result()


@when(
    "a program records {before:d} large decisions in a transaction and forks,"
    " and once the child has exited records {after:d} more"
)
def fork_inside(context, before, after):
    # A whole interpreter, because what it closes as it exits is the danger.
    command = [sys.executable, "-c", INSIDE.format(url=context.backend.url, before=before, after=after)]
    done = subprocess.run(
        command, cwd=Path(forks.__file__).parents[1], capture_output=True, text=True, timeout=PATIENCE
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    context.told_to_child = done.stdout


@then('the child\'s write was refused with a StorageError that says "{words}"')
def check_child_refusal(context, words):
    assert words in context.told_to_child, context.told_to_child


@then("the parent's transaction has committed {count:d} decisions")
def check_parent_commit(context, count):
    assert_same(context.svc.count_decisions(PLAN), count)


@then("no two of the acknowledged ids are alike after their timestamps")
def check_random_parts(context):
    # A copied generator gives both sides the same random part, or one more than the last.
    assert_same(len({each.decision_id[10:22] for each in context.acknowledged}), len(context.acknowledged))
