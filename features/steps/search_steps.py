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
from support.values import value_of
from support.vocabulary import assert_fields, assert_lists

import cleveragents
from benchmarks.workloads import load_runs

TEXT = st.text("abAB éÉßıİяЯσςΣ中文ー한กีकि1٣_-.'\"*:&\\\0\u0301🙂", min_size=1, max_size=12) | st.text(max_size=8)


def choices(svc, query):
    return sorted(found.chosen_option for found in svc.search_decisions(query, limit=1000))


@when("I record a decision with each of these texts:")
def record_texts(context):
    context.queries = {row["text"]: row["queries"].split(", ") for row in context.table}
    for text in context.queries:
        record(context.svc, text)


@then("each query finds the decision with the text beside it, and no other")
def queries_find_their_text(context):
    for svc in views(context):
        for text, queries in context.queries.items():
            for query in queries:
                assert_same(choices(svc, query), [text], query)


@then("each of these searches finds {names:Name}:")
@then("each of these searches finds nothing:")
def check_searches(context, names=""):
    for svc in views(context):
        for row in context.table:
            assert_lists(context, svc, svc.search_decisions(value_of(context, row["query"])), names, row["query"])


@then("what a search for {query:Name} finds has {fields:Fields}")
def check_found_fields(context, query, fields):
    for svc in views(context):
        [found] = svc.search_decisions(query)
        assert_fields(found, fields(context))


@then("a search for {query:Name} with {fields:Fields} finds {decisions:Decisions} in either order")
def check_found_set(context, query, fields, decisions):
    for svc in views(context):
        found = svc.search_decisions(query, **fields(context))
        assert_same(sorted(each.decision_id for each in found), sorted(decisions(context)), query)


@when("I supersede all of those decisions with {new:Decision}")
def supersede_all(context, new):
    for each in context.answer:
        context.svc.mark_superseded(each.decision_id, new(context))


@when("I record {count:d} random texts here and in memory, and after each one search both")
def search_at_random(context, count):
    memory = cleveragents.DecisionService()
    context.found_by_own_words, context.found_in_both = [], []

    @settings(max_examples=count)
    @for_all(TEXT, TEXT)
    def search(text, query):
        choice = f"option {text}"
        for svc in (memory, context.svc):
            record(svc, choice)
        context.found_by_own_words.append((choice, choices(context.svc, choice)))
        for each in (query, text, text.upper(), text[:2]):
            context.found_in_both.append((each, choices(context.svc, each), choices(memory, each)))

    search()


@then("each text was found by its own words")
def check_found_by_own_words(context):
    assert context.found_by_own_words
    for choice, found in context.found_by_own_words:
        assert choice in found, f"{choice!r} found only {found}"


@then("both stores found the same for each text, its upper case, its first two characters and a random query")
def check_parity(context):
    assert context.found_in_both
    for query, here, in_memory in context.found_in_both:
        assert_same(here, in_memory, repr(query))


@given('{count:d} decisions on "{question}" with only the optional field {field} set to {value}')
def record_with_one_field(context, count, question, field, value):
    context.searched = [record(context.svc, question=question, **{field: json.loads(value)}) for _ in range(count)]


@then("a search for {query:Name} finds {count:d} decisions")
@then("a search for {query:Name} with {fields:Fields} finds {count:d} decisions")
def count_found(context, query, count, fields=None):
    for svc in views(context):
        assert_same(len(svc.search_decisions(query, **fields(context) if fields else {})), count, query)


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
