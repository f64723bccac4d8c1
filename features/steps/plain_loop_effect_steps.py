from contextlib import ExitStack, closing, nullcontext

from behave import given, then, when
from support.clerk import PLAN, Clerk, start_elsewhere
from support.phrases import assert_same, raises
from support.workers import Worker, service

import cleveragents


@given("a clerk whose model asks to refund {first:d} and {second:d}")
def clerk_asks(context, first, second):
    svc, context.clerk_stack = context.svc, ExitStack()
    context.add_cleanup(context.clerk_stack.close)
    if "sqlite" in context.scenario.effective_tags:
        svc = context.clerk_stack.enter_context(service(context.backend.url, timeout=0.1))
    context.clerk = Clerk(svc, {"a": first, "b": second})


@when("the clerk works")
def clerk_works(context):
    for row in context.table:
        if row["does"] == "lock":
            other = context.clerk_stack.enter_context(closing(context.backend.connect()))
            other.execute("BEGIN IMMEDIATE")
        elif row["does"] == "unlock":
            other.rollback()
        else:
            with raises(getattr(cleveragents, row["raises"])) if row.get("raises") else nullcontext():
                context.clerk.act(row["conversation"], row["does"], row["call"], row["with"])


@when('another process starts the clerk\'s call "{call_id}"')
def started_elsewhere(context, call_id):
    Worker(context, start_elsewhere, context.backend.url, call_id).result()


def notes_on(outcome):
    if outcome.after_resume:
        return "after resume"
    return "timed" if outcome.ended_at else "started" if outcome.started_at else ""


@then("the clerk's record is")
def clerk_record(context):
    decisions = context.clerk.svc.list_decisions(PLAN)
    numbers = {each.decision_id: each.sequence_number for each in decisions}

    def row(decision):
        outcome, metadata = decision.outcome, decision.metadata
        cells = {
            "choice": decision.chosen_option,
            "actor": decision.actor,
            "outcome": outcome.error or outcome.result if outcome else "",
            "link": "".join(f"{key} {metadata[key]}" for key in ("runs_again", "in_place_of") if key in metadata),
            "rests on": " ".join(map(str, sorted(map(numbers.get, decision.depends_on)))),
            "notes": notes_on(outcome) if outcome else "",
        }
        return [cells[heading] for heading in context.table.headings]

    assert_same([row(each) for each in decisions[1:]], [list(each) for each in context.table])
