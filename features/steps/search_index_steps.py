from datetime import UTC, datetime

import sqlalchemy as sa
from behave import given, then, when
from support.phrases import assert_same, raises, record
from support.stored import engine_for

import cleveragents
from cleveragents.infrastructure.database.postgres.search_eras import made_since

LATEST = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp() * 1e6)


@given('{count:d} decisions on "{question}" in two plans, made from microseconds to decades apart')
def record_over_decades(context, count, question):
    with context.svc.transaction():
        for number in range(count):
            record(context.svc, question=question, plan_id="main" if number % 50 else "side")
    # Newest first, three at a time share a moment. The oldest are from before 1970, and the newest from far ahead.
    context.backend.sql(
        f"""UPDATE cleveragents_entries e
        SET created_at = CASE age WHEN 0 THEN 4 * {LATEST} ELSE {LATEST} - (exp(age * 36.0 / {count}) + age)::bigint END
        FROM (
            SELECT plan_id, position, row_number() OVER (ORDER BY position DESC, plan_id) / 3 * 3 AS age
            FROM cleveragents_entries
        ) aged WHERE (e.plan_id, e.position) = (aged.plan_id, aged.position)"""
    )
    context.backend.reopen()


def newest_first(svc):
    every = [each for plan in svc.list_plans() for each in svc.list_decisions(plan.plan_id)]
    return sorted(every, key=lambda each: (each.created_at, each.decision_id), reverse=True)


@when("all but every {nth:d}th of the newest {count:d} are superseded")
def supersede_newest(context, nth, count):
    kept = {}
    with context.svc.transaction():
        for number, each in enumerate(newest_first(context.svc)[:count]):
            if kept.setdefault(each.plan_id, each) is not each and number % nth:
                context.svc.mark_superseded(each.decision_id, kept[each.plan_id].decision_id)


@then("searches with a limit of {limit:d} find the newest that a plain scan finds")
def compare_newest(context, limit):
    every = newest_first(context.svc)
    for options in {}, {"plan_id": "main"}, {"plan_id": "side"}, {"include_superseded": True}, {"any_word": True}:
        expected = [
            each.decision_id
            for each in every
            if options.get("plan_id", each.plan_id) == each.plan_id
            and (each.superseded_by is None or "include_superseded" in options)
        ]
        found = context.svc.search_decisions("vendor", limit=limit, **options)
        assert_same([each.decision_id for each in found], expected[:limit], str(options))


@then("whatever moment a search goes back to, the index passes over nothing later")
def check_eras(context):
    moments = [moment for (moment,) in context.backend.sql("SELECT created_at FROM cleveragents_entries ORDER BY 1")]
    with engine_for(context.backend.url).connect() as connection:
        for moment in moments[::-100]:
            found = connection.scalar(sa.select(sa.func.count()).where(made_since(moment)))
            assert_same(found, sum(each >= moment for each in moments), f"the count since {moment}")


@given('{count:d} decisions on "{question}" in each of the plans "{plans}"')
def record_in_plans(context, count, question, plans):
    with context.svc.transaction():
        for plan_id in plans.split(", ") * count:
            record(context.svc, question=question, plan_id=plan_id)


@given('{count:d} plans, each with one decision on "{question}"')
def record_many_plans(context, count, question):
    record_in_plans(context, 1, question, ", ".join(map(str, range(count))))


@when('a block has deleted a decision of "{erased}" and recorded one in "{written}", and another service searches')
def search_beside_block(context, erased, written):
    other = context.backend.open()
    with context.svc.transaction():
        context.svc.delete_decision(context.svc.list_decisions(erased)[-1].decision_id)
        context.in_block = record(context.svc, plan_id=written)
        context.svc.count_decisions(written)
        assert other.search_decisions("vendor")


def waiting(context):
    return set(context.backend.sql("SELECT plan_id, position FROM cleveragents_unindexed"))


@then('only the plan "{plan_id}" waits to be indexed, beside what the block recorded')
def check_waiting_beside_block(context, plan_id):
    own = {(plan_id, each.sequence_number) for each in context.svc.list_decisions(plan_id)}
    assert_same(waiting(context), own | {(context.in_block.plan_id, context.in_block.sequence_number)}, "the queue")


@then('only the plan "{plan_id}" waits to be indexed')
@then("no plan waits to be indexed")
def check_waiting(context, plan_id=None):
    assert_same({plan for plan, _ in waiting(context)}, {plan_id} - {None}, "the queue")


@when("the server refuses rows for the index")
def refuse_rows(context):
    context.backend.sql("ALTER TABLE cleveragents_search ADD CONSTRAINT no_rows CHECK (false)")


@then('a search for "{query}" fails with the server\'s reason')
def check_refusal(context, query):
    with raises(cleveragents.StorageError) as caught:
        context.svc.search_decisions(query)
    assert "no_rows" in str(caught[0])
