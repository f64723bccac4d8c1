"""Steps that import one run again, from copies that differ only in how they were saved."""

from behave import given, then, when
from support.run_files import HABITS, chat, delegating, save

import cleveragents


def substance(svc, plan_id):
    """A plan less its ids and times of recording, and less the spelling of the messages."""
    return [
        (d.decision_type, d.outcome and d.outcome.result, d.metadata.get("timestamp"), d.metadata.get("arguments"))
        for d in svc.list_decisions(plan_id)
    ]


def save_copies(context, way, change):
    for plan_id, text in context.originals.items():
        path = context.tmp / f"copy {len(context.copies)}.JSON"
        path.write_bytes(change(text).encode())
        context.copies.append((way, path, plan_id))


@given("I have imported a chat and a trajectory")
def import_originals(context):
    context.originals, context.copies = {}, []
    for document in (chat(), delegating()):
        path = save(context.tmp / "runs" / "run.json", document)
        [run] = cleveragents.import_file(context.svc, path)
        context.originals[run.plan_id] = path.read_text(encoding="utf-8")


@when("each is saved again in each of these ways:")
def save_in_other_ways(context):
    for row in context.table:
        save_copies(context, row["way"], HABITS[row["way"]])


@when("each is saved again with its time, {time}, written as:")
def save_with_other_times(context, time):
    assert any(time in text for text in context.originals.values()), f"no file holds {time}"
    for row in context.table:
        save_copies(context, row["time"], lambda text, spelling=row["time"]: text.replace(time, spelling))


@then("importing any of the copies finds the original's plan and adds nothing")
def check_nothing_added(context):
    for way, path, plan_id in context.copies:
        [again] = cleveragents.import_file(context.svc, path)
        assert (again.plan_id, again.added) == (plan_id, 0), way


@then("importing it into an empty store gives the same types, results, times and arguments")
def check_same_substance(context):
    for way, path, plan_id in context.copies:
        fresh = cleveragents.DecisionService()
        cleveragents.import_file(fresh, path)
        assert substance(fresh, plan_id) == substance(context.svc, plan_id), way
