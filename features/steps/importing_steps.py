import json
import subprocess
import sys
from contextlib import ExitStack
from fnmatch import fnmatchcase

import pytest
from behave import given, then, when
from support.phrases import assert_same, views
from support.run_files import call, chat, delegating, helper, save, step, trajectory

import cleveragents

RACER = """
import sys
from cleveragents import DecisionService, UnitOfWork, import_file
with DecisionService(unit_of_work=UnitOfWork(sys.argv[1])) as svc:
    print(len(svc.list_plans()), flush=True)
    input()
    print(sum(run.added for run in import_file(svc, sys.argv[2])))
"""


def put(context, *documents):
    context.file = save(context.tmp / "runs" / "run.json", *documents)
    return context.file


def imported(context):
    return context.svc.list_decisions(context.imported[0].plan_id)


def heads(svc):
    return {plan.plan_id: svc.get_head(plan.plan_id) for plan in svc.list_plans()}


@given('a chat file named "{name}"')
def chat_file(context, name):
    put(context, chat(name=name))


@given('a file of three chats named "{name}", of which the first and the last are equal')
def namesakes(context, name):
    put(context, chat(name=name), chat("Bern", name=name), chat(name=name))


@given("a file of two chats, the second with a value near its end that cannot be stored")
def unstorable(context):
    second = chat(name="second")
    second["messages"][8]["score"] = float("nan")
    put(context, chat(name="first"), second)


@given("a chat whose results have no id, an unknown id, or come twice")
def odd_results(context):
    messages = [
        {"role": "user", "content": "Go"},
        {"role": "assistant", "content": "", "function_call": {"name": "old", "arguments": "{}"}},
        {"role": "function", "name": "old", "content": "by name"},
        {"role": "assistant", "content": "", "tool_calls": [call("x", "lost"), call("y", "twice")]},
        {"role": "tool", "tool_call_id": "z", "content": "stray"},
        {"role": "tool", "tool_call_id": "y", "content": "first"},
        {"role": "tool", "tool_call_id": "y", "content": "second"},
        {"role": "assistant", "content": "End"},
    ]
    put(context, messages)


@given("a trajectory with an embedded sub-agent, a sub-agent in a file, and a continuation")
def family(context):
    references = {"trajectory_id": "i"}, {"trajectory_path": "more/outer.json"}
    embedded = [helper("inner", trajectory_id="i")]
    root = delegating(*references, subagent_trajectories=embedded, continued_trajectory_ref="more/next.json")
    folder = put(context, root).parent / "more"
    save(folder / "outer.json", helper("outer"))
    copied = (
        step("user", "Summary", is_copied_context=True),
        step("agent", "All clear", is_copied_context=True),
    )
    save(folder / "next.json", trajectory(*copied, step("user", "Go on"), step("agent", "Signed off")))


@given("a trajectory whose context is replaced by a summary")
def compacted(context):
    boundary = step(
        "system",
        "Compacted",
        observation={"results": [{"content": "Summary"}]},
        extra={"context_management": {"type": "compaction", "boundary": "replace"}},
    )
    put(
        context,
        trajectory(step("user", "Go"), step("agent", "A"), boundary, step("user", "Go on"), step("agent", "B")),
    )


@given("a trajectory whose sub-agent and continuation are at {target}")
def straying(context, target):
    target = target.replace("TMP", str(context.tmp))
    folder = put(context, delegating({"trajectory_path": target}, continued_trajectory_ref=target)).parent
    (folder / "link.json").symlink_to(save(context.tmp / "outside.json", helper("outsider")))
    (folder / "up").symlink_to(context.tmp)
    (folder / "loop.json").symlink_to("loop.json")


@given("a trajectory whose second step has {field} set to {value}")
def broken_step(context, field, value):
    document = delegating()
    document["steps"][1][field] = json.loads(value)
    put(context, document)


@given("a file that holds {text}")
def raw_file(context, text):
    put(context).write_bytes(text.encode().decode("unicode_escape").encode("latin-1"))


@when("I import the file")
@when('I import the file as "{plan_id}"')
def import_it(context, plan_id=None):
    ticks = []
    context.imported = cleveragents.import_file(context.svc, context.file, plan_id=plan_id, progress=ticks.append)
    assert sum(ticks) == sum(run.added for run in context.imported)


@when('the plan "{plan_id}" is erased and I import the file')
def erase_and_import(context, plan_id):
    context.svc.delete_plan(plan_id)
    import_it(context)


@when("{count:d} processes import the same chats and a chat of their own, all named alike, at once")
def race(context, count):
    shared = [chat(f"city {number}", name="trip") for number in range(10)]
    context.cities = [f"city {number}" for number in range(10)] + [f"own {number}" for number in range(count)]
    with ExitStack() as stack:
        racers = []
        for number in range(count):
            path = save(context.tmp / f"{number}.jsonl", chat(f"own {number}", name="trip"), *shared)
            command = [sys.executable, "-c", RACER, context.backend.url, path]
            racers.append(stack.enter_context(subprocess.Popen(command, stdin=-1, stdout=-1, text=True)))
        assert [racer.stdout.readline() for racer in racers] == ["0\n"] * count
        for racer in racers:
            print(file=racer.stdin, flush=True)
        context.added = sum(int(racer.communicate(timeout=60)[0]) for racer in racers)


@then("every one of those runs is stored once and whole")
def raced(context):
    plans = [context.svc.list_decisions(plan_id) for plan_id in heads(context.svc)]
    assert sorted(plan[1].metadata["arguments"]["city"] for plan in plans) == sorted(context.cities)
    assert {len(plan) for plan in plans} == {6}
    assert context.added == 6 * len(plans)


@then('the import reports "{expected}"')
def reports(context, expected):
    actual = ", ".join(f"{run.plan_id}: {run.added}" for run in context.imported)
    assert fnmatchcase(actual, expected), actual


@then("the imported plan is:")
def plan_is(context):
    decisions = imported(context)
    numbers = {decision.decision_id: str(decision.sequence_number) for decision in decisions}
    actual = [
        [
            d.decision_type,
            d.chosen_option,
            numbers.get(d.parent_decision_id, ""),
            " ".join(numbers[other] for other in d.depends_on),
            d.outcome.result if d.outcome else "",
            "" if not d.outcome or d.outcome.success is None else str(d.outcome.success),
        ]
        for d in decisions
    ]
    assert actual == [list(row) for row in context.table], actual


@then("each imported turn has the messages before it, the model and the tools as its context")
def contexts(context):
    given = chat()
    expected = [{**given, "messages": given["messages"][:seen]} for seen in (2, 2, 5, 7, 9)]
    assert [context.svc.get_context(d.decision_id) for d in imported(context)[1:]] == expected


@then("the message that no turn answered is kept with the task")
def unanswered(context):
    assert imported(context)[0].metadata["unanswered_messages"] == chat()["messages"][-1:]


@then('the task of "{plan_id}" keeps the unseen fields {fields}')
def step_unseen_fields(context, plan_id, fields):
    for svc in views(context):
        assert_same(svc.list_decisions(plan_id)[0].metadata["unseen_fields"], json.loads(fields))


@then("the import invented no alternative or confidence")
def nothing_invented(context):
    assert all(d.alternatives_considered == [] and d.confidence_score is None for d in imported(context))


@then('the last imported turn saw "{texts}"')
def last_saw(context, texts):
    messages = context.svc.get_context(imported(context)[-1].decision_id)["messages"]
    assert " | ".join(message["content"] for message in messages) == texts, messages


@then("the imported call keeps its time, reasoning and usage")
def call_details(context):
    decision = imported(context)[1]
    assert decision.metadata["timestamp"] == "2026-03-01T09:30:00+00:00"
    assert decision.metadata["usage"] == {"input_tokens": 12, "output_tokens": 3, "cost_usd": 1.0}
    assert (decision.actor, decision.actor_reasoning) == ("main", "Too big for one.")


@then('both references are noted with "{reason}"')
def noted(context, reason):
    warnings, notes = context.imported[0].warnings, imported(context)[0].metadata["unfollowed_references"]
    assert [reason in text for text in (*warnings, *(note["reason"] for note in notes))] == [True] * 4, warnings


@then('importing it as "{plan_id}" is refused and changes nothing')
def name_refused(context, plan_id):
    before = heads(context.svc)
    with pytest.raises(cleveragents.BusinessRuleViolation, match="already holds something else"):
        import_it(context, plan_id)
    assert heads(context.svc) == before


@then('the import is refused with "{message}"')
def refused(context, message):
    with pytest.raises(cleveragents.ValidationError) as caught:
        import_it(context)
    text = str(caught.value)
    assert message in text and context.file.name in text and "SECRET" not in text, text


@then('the store holds only the plans "{names}"')
@then('the store holds only the plans ""')
def only_plans(context, names=""):
    assert list(heads(context.svc)) == names.split()
