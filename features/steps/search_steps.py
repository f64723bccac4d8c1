import json
import re
from collections import defaultdict

import sqlalchemy
from behave import given, then, when
from hypothesis import given as for_all
from hypothesis import settings
from hypothesis import strategies as st
from support.phrases import assert_same, raises, record, views
from support.stored import engine_for

import cleveragents
from benchmarks.workloads import load_runs

TEXT = st.text("abAB éÉßıİяЯσςΣ中文ー한กีकि1٣_-.'\"*:&\\\0\u0301🙂", min_size=1, max_size=12) | st.text(max_size=8)


def choices(svc, query):
    return sorted(found.chosen_option for found in svc.search_decisions(query, limit=1000))


@then("these queries find the decision with this text, and no other:")
def queries_find_their_text(context):
    for row in context.table:
        record(context.svc, row["text"])
    for svc in views(context):
        for row in context.table:
            for query in row["queries"].split(", "):
                assert_same(choices(svc, query), [row["text"]], query)


@then("random queries over random decisions find what they find in memory")
def search_parity(context):
    memory = cleveragents.DecisionService()

    @settings(max_examples=100)
    @for_all(TEXT, TEXT)
    def check(text, query):
        for svc in (memory, context.svc):
            record(svc, f"option {text}")
        assert f"option {text}" in choices(context.svc, f"option {text}")
        for each in (query, text, text.upper(), text[:2]):
            assert_same(choices(context.svc, each), choices(memory, each), repr(each))

    check()


@given('{count:d} decisions on "{question}" with only the optional field {field} set to {value}')
def record_with_one_field(context, count, question, field, value):
    context.searched = [record(context.svc, question=question, **{field: json.loads(value)}) for _ in range(count)]


@then('a search for "{query}" finds {count:d} decisions')
def count_found(context, query, count):
    for svc in views(context):
        assert_same(len(choices(svc, query)), count, query)


@when("the first one's stored body is overwritten with {body}")
def overwrite_body(context, body):
    statement = sqlalchemy.text("UPDATE cleveragents_entries SET body = :body WHERE decision_id = :id")
    with engine_for(context.backend.url).begin() as connection:
        connection.execute(statement, {"body": body, "id": context.searched[0].decision_id})


@then('a search for "{query}" fails, naming that decision as damaged')
def search_names_damage(context, query):
    for svc in views(context):
        with raises(cleveragents.CorruptRecordError) as caught:
            choices(svc, query)
        assert caught[0].decision_id == context.searched[0].decision_id
        assert caught[0].decision_id in str(caught[0])


@when('I record every real run through a Conversation with the actor "{actor}"')
@when('I record every {nth:d}th real run through a Conversation with the actor "{actor}"')
def record_conversations(context, actor, nth=1):
    for path in sorted(context.runs.glob("*.jsonl.xz")):
        kind = path.name.split(".")[0]
        for run in load_runs(kind, context.runs)[::nth]:
            conversation = cleveragents.Conversation(context.svc, f"{kind}/{run.name}", actor=actor)
            for index, message in enumerate(run.messages):
                if message["role"] == "assistant":
                    conversation.turn(run.messages[:index], message)


@then("searches for {count:d} of their words, common and rare, find just what a plain scan finds")
def compare_with_scan(context, count):
    holders = defaultdict(set)
    for plan in context.svc.list_plans():
        for each in context.svc.list_decisions(plan.plan_id):
            text = " ".join([each.question, each.chosen_option, each.rationale, *each.alternatives_considered])
            for word in re.findall(r"[^\W_]+", text.lower()):
                holders[word].add(each.decision_id)
    plain = [word for word in holders if word.isascii() and len(word) < 64]
    plain.sort(key=lambda word: (-len(holders[word]), word))
    half = count // 2
    chosen = plain[:half] + plain[half :: len(plain) // half - 1]
    assert len(chosen) >= count
    for word in chosen:
        found = context.svc.search_decisions(word, limit=10**6)
        assert_same(sorted(each.decision_id for each in found), sorted(holders[word]), word)
