from datetime import datetime
from zoneinfo import ZoneInfo

from behave import given, then
from support.phrases import PLAN, assert_same, names_of
from support.vocabulary import reading

TURN_COLUMNS = "tool, model, started_at, duration, input_tokens, output_tokens, cached_tokens, reasoning_tokens"


@given("{name:Name} is the instant {time:Name}")
def name_time(context, name, time):
    names_of(context)[name] = datetime.fromisoformat(time)


@given("{name:Name} is the instant {time:Name} in Berlin, the {which:w} time round")
def name_repeated_time(context, name, time, which):
    fold = ("first", "second").index(which)
    names_of(context)[name] = datetime.fromisoformat(time).replace(tzinfo=ZoneInfo("Europe/Berlin"), fold=fold)


@reading("the native pair of {decision:Decision}")
def get_native(context, svc, decision):
    return list(svc.get_native(decision))


@then("verifying the plan names {decision:Decision} as damaged")
def check_damaged(context, decision):
    problems = context.svc.verify(PLAN).problems
    assert any(decision(context) in problem for problem in problems), problems


@then("the query {query:Name} gives {rows:Value}")
def check_query(context, query, rows):
    assert_same(list(map(list, context.backend.sql(query))), rows(context), query)


@then("the entries' turn columns are {rows:Value}")
def check_turn_columns(context, rows):
    found = context.backend.sql(f"SELECT {TURN_COLUMNS} FROM cleveragents_entries ORDER BY position")
    assert_same([list(row) for row in found if set(row) != {None}], rows(context), "the columns")
