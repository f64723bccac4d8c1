"""Steps that import many files at once: every layout, every version, every damaged value, every real run."""

import json
import lzma
from collections import namedtuple
from itertools import product

from behave import given, then, when
from support.phrases import assert_same
from support.run_files import chat, delegating, helper, save
from support.valid_atif import export_atif
from support.vocabulary import attempt

import cleveragents

# The documents of a file, which are saved one to a line.
LAYOUTS = {
    "a list of messages": lambda chats: chats,
    "an object": lambda chats: [{"messages": chats[0]}],
    "a message a line": lambda chats: chats[0],
    "an array of lists": lambda chats: [chats],
    "an array of objects": lambda chats: [[{"messages": messages} for messages in chats]],
    "JSON Lines of lists": lambda chats: chats,
}
Attempt = namedtuple("Attempt", "document added error plans")
RealChat = namedtuple("RealChat", "run messages")


def put(context, *documents):
    context.file = save(context.tmp / "run.json", *documents)
    return context.file


@given("I have imported 2 chats of {count:d} decisions each, as JSON Lines of objects")
def import_two_chats(context, count):
    context.chats = [chat(city)["messages"] for city in ("Bern", "Chur")]
    runs = cleveragents.import_file(context.svc, put(context, *({"messages": each} for each in context.chats)))
    context.chat_plans = [run.plan_id for run in runs]
    assert_same([context.svc.count_decisions(plan_id) for plan_id in context.chat_plans], [count] * 2)


@when("I import the first of them, or both, in each of these layouts:")
def import_layouts(context):
    context.layouts = []
    for row in context.table:
        count = int(row["chats"])
        runs = cleveragents.import_file(context.svc, put(context, *LAYOUTS[row["layout"]](context.chats[:count])))
        context.layouts.append((row["layout"], runs, context.chat_plans[:count]))


@then('each layout is read in the format "{format}" and gives the same plans')
def check_layouts(context, format):
    for layout, runs, plans in context.layouts:
        assert_same([(run.plan_id, run.format) for run in runs], [(plan_id, format) for plan_id in plans], layout)


@given("a file with a trajectory in each version from ATIF-v1.0 to ATIF-v1.{last:d}, named after its version")
def save_versions(context, last):
    context.versions = [f"ATIF-v1.{minor}" for minor in range(last + 1)]
    put(context, *(delegating(schema_version=version, session_id=version) for version in context.versions))


@then('each trajectory is a run of its name in the format "{format}", with {count:d} decisions added and no warning')
def check_versions(context, format, count):
    assert_same(context.imported, [cleveragents.ImportedRun(version, format, count) for version in context.versions])


@given('a service that redacts each digit as "{mask}"')
def redact_digits(context, mask):
    masks = str.maketrans("0123456789", mask * 10)
    context.backend.reopen(cleveragents.Settings(redact=lambda text: text.translate(masks)))


@given('a file of chats about {subjects}, each named "{name}", a line break and its subject')
def save_chats_about(context, subjects, name):
    put(context, *(chat(subject, name=f"{name}\n{subject}") for subject in json.loads(subjects)))


@then("its runs added {counts} decisions")
def check_added(context, counts):
    assert_same([run.added for run in context.imported], json.loads(counts))


@then('the first run is the plan "{plan_id}", whose task is "{task}"')
def check_first_run(context, plan_id, task):
    assert_same(context.imported[0].plan_id, plan_id)
    assert_same(context.svc.list_decisions(plan_id)[0].chosen_option, task)


@given("a chain of {count:d} files, each with an agent of three decisions that refers twice to the next")
def save_chain(context, count):
    for left in range(1, count + 1):
        references = [{"trajectory_path": f"{left - 1}.json"}] * 2
        context.file = save(context.tmp / f"{left}.json", delegating(*references))


@when("I try to import the first file of the chain")
def try_chain(context):
    attempt(context, lambda: cleveragents.import_file(context.svc, context.file))


def with_one_value_replaced(value, other):
    yield other
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        for replacement in with_one_value_replaced(item, other):
            copy = value.copy()
            copy[key] = replacement
            yield copy


@when("I import a chat and a trajectory with each value in turn replaced by each of {others}")
def import_mutants(context, others):
    embedding = delegating({"trajectory_id": "i"}, subagent_trajectories=[helper("inner", trajectory_id="i")])
    context.file, context.attempts = context.tmp / "run.json", []
    for document, other in product((chat(name="trip"), embedding), json.loads(others)):
        for mutant in with_one_value_replaced(document, other):
            context.file.write_text(json.dumps(mutant))
            svc, added, error = cleveragents.DecisionService(), 0, None
            try:
                added = cleveragents.import_file(svc, context.file)[0].added
            except cleveragents.CleverAgentsError as raised:
                error = raised
            context.attempts.append(Attempt(mutant, added, error, svc.list_plans()))


@then("each of those imports added decisions or was refused with a ValidationError")
def check_no_crash(context):
    for each in context.attempts:
        assert each.added or isinstance(each.error, cleveragents.ValidationError), each


@then("there were refusals, each of which named the file and stored nothing")
def check_refusals(context):
    refusals = [each for each in context.attempts if each.error]
    assert refusals
    for each in refusals:
        assert context.file.name in str(each.error) and each.plans == [], each


@when("I import every real file of chats and every real trajectory")
def import_real_files(context):
    context.real_chats, context.real_trajectories = {}, {}
    for packed in sorted(context.runs.glob("*.jsonl.xz")):
        path = context.tmp / packed.stem
        path.write_bytes(lzma.decompress(packed.read_bytes()))
        runs, lines = cleveragents.import_file(context.svc, path), path.read_bytes().splitlines()
        context.real_chats[path] = [
            RealChat(run, json.loads(line)["messages"]) for run, line in zip(runs, lines, strict=True)
        ]
    for path in sorted(context.runs.glob("atif/*/*.json")):
        [context.real_trajectories[path]] = cleveragents.import_file(context.svc, path)
    assert context.real_chats and context.real_trajectories


def real_chats(context):
    return [each for chats in context.real_chats.values() for each in chats]


@then("each real chat has a decision for its task and for each call and response")
def check_real_counts(context):
    for run, messages in real_chats(context):
        turns = [message for message in messages if message["role"] == "assistant"]
        assert_same(run.added, 1 + sum(len(turn.get("tool_calls") or [0]) for turn in turns), run.plan_id)


@then("each real chat's last decision has the messages before the last turn as its context")
def check_real_contexts(context):
    for run, messages in real_chats(context):
        last_turn = max(index for index, message in enumerate(messages) if message["role"] == "assistant")
        last = context.svc.list_decisions(run.plan_id)[-1]
        assert context.svc.get_context(last.decision_id) == {"messages": messages[:last_turn]}, run.plan_id


@then("the last chat of each file exports as valid ATIF with the same user messages")
def check_real_chat_exports(context):
    for *_, last in context.real_chats.values():
        exported = [step.message for step in export_atif(context, last.run.plan_id).steps if step.source == "user"]
        assert exported == [each["content"] for each in last.messages if each["role"] == "user"], last.run.plan_id


@then("each real trajectory exports as valid ATIF with as many steps of its agent")
def check_real_trajectory_exports(context):
    for path, run in context.real_trajectories.items():
        steps = json.loads(path.read_bytes())["steps"]
        own = [s for s in export_atif(context, run.plan_id).steps if s.source == "agent" and not s.is_copied_context]
        assert len(own) == sum(s["source"] == "agent" and not s.get("is_copied_context") for s in steps), path


@then("importing the real files again adds nothing")
def check_real_files_once(context):
    for path in (*context.real_chats, *context.real_trajectories):
        assert not any(run.added for run in cleveragents.import_file(context.svc, path)), path
