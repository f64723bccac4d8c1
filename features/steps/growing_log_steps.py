import json
from unittest.mock import patch

import pytest
from behave import given, then, when
from support.command import run_command
from support.report_samples import write_page
from support.run_files import call, chat, delegating, helper, save

from cleveragents import DecisionService, UnitOfWork, ValidationError, import_file

TASK = {"role": "user", "content": "Go"}


def text_of(messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


def write(context, text):
    context.file = context.tmp / "log.jsonl"
    context.file.write_text(text, encoding="latin-1")


def import_log(context, text):
    write(context, text)
    context.imported = import_file(context.svc, context.file)


def calls(count):
    messages = [TASK]
    for n in range(count):
        messages.append({"role": "assistant", "tool_calls": [call(f"c{n}", "count", n=n)]})
        messages.append({"role": "tool", "tool_call_id": f"c{n}", "content": "done"})
    return messages


def import_in_short_commits(context, progress=None):
    with patch("cleveragents.formats.storing._COMMIT_SECONDS", 0):
        return import_file(context.svc, context.file, progress=progress)


def decisions(context):
    return context.svc.list_decisions(context.imported[0].plan_id)


def story(svc):
    (plan,) = svc.list_plans()
    stored = svc.list_decisions(plan.plan_id)
    numbers = {d.decision_id: d.sequence_number for d in stored}
    return [
        (
            (d.question, d.chosen_option, d.outcome and d.outcome.result, svc.get_context(d.decision_id)),
            (numbers.get(d.parent_decision_id), [numbers[other] for other in d.depends_on]),
        )
        for d in stored
    ]


@given("I have imported the first {count:d} lines of a chat's log")
def first_lines(context, count):
    grow(context, count)
    context.first_plan, context.first_decisions = context.imported[0].plan_id, decisions(context)


@when("the log grows to {count:d} lines and I import it")
def grow(context, count):
    import_log(context, text_of(chat()["messages"][:count]))


@given("I have imported a chat's log that is torn inside line {number:d}")
def torn(context, number):
    import_log(context, text_of(chat()["messages"][:number])[:-10])


@when('"{old}" becomes "{new}" in the log\'s first {count:d} lines and I import it')
def changed(context, old, new, count):
    import_log(context, text_of(chat()["messages"][:count]).replace(old, new))


@given('a log of the task "Go" and then {rest}')
def damaged(context, rest):
    write(context, text_of([TASK]) + rest.encode().decode("unicode_escape"))


@given("a log of {count:d} calls")
def long_log(context, count):
    write(context, text_of(calls(count)))


@given("a log of {count:d} calls, the last of which cannot be stored")
def long_broken_log(context, count):
    messages = calls(count)
    messages[-3]["score"] = float("nan")
    write(context, text_of(messages))


@given("I have imported the first {start:d} calls of a log of {count:d}, the last of which cannot be stored")
def start_of_broken_log(context, start, count):
    import_log(context, text_of(calls(start)))
    long_broken_log(context, count)


@when("I try to import it in short commits")
def refused_in_short_commits(context):
    with pytest.raises(ValidationError, match=r"log\.jsonl"):
        import_in_short_commits(context)


@when("an import of it in short commits is interrupted after {count:d} of them")
def interrupted(context, count):
    commits = []

    def interrupt(added):
        commits.append(added)
        if len(commits) == count:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_in_short_commits(context, interrupt)


@when("another service, which waits for no lock, records a decision after each short commit of the import")
def write_between(context):
    with DecisionService(unit_of_work=UnitOfWork(context.backend.url, timeout=0.001)) as other:
        context.imported = import_in_short_commits(
            context, lambda _: other.record_decision("live", "response", "What next?", "Go on")
        )


@then("both the {imported:d} imported decisions and the other service's {live:d} are stored")
def both_stored(context, imported, live):
    assert (len(decisions(context)), context.svc.count_decisions("live")) == (imported, live)


@when("I import a log each time that its only reply has become:")
def growing_reply(context):
    for text, tools, tokens in context.table:
        reply = {"role": "assistant", "content": text, "tool_calls": [call(name, name) for name in tools.split()]}
        usage = {"prompt_tokens": 7, "completion_tokens": int(tokens)}
        import_log(context, text_of([TASK, reply | {"usage": usage, "model": "gpt-4o"}]))
        assert import_file(context.svc, context.file)[0].added == 0


@when("I delete the plan's last decision")
def delete_last(context):
    context.svc.delete_decision(decisions(context)[-1].decision_id)


@when('I erase "{text}" from the imported plan')
def erase(context, text):
    context.svc.erase_text(text)


@then("none of the import's keys is left")
def no_keys(context):
    for before, after in zip(context.first_decisions, decisions(context), strict=True):
        assert before.metadata["import_key"] != after.metadata["import_key"]
        assert before.metadata.get("import_occasion", "none") != after.metadata.get("import_occasion")


@then("it adds {added:d} decisions and {results:d} late result to the same plan")
@then("it adds {added:d} decisions and {results:d} late results to the same plan")
def adds(context, added, results):
    assert [(run.plan_id, run.added, run.late_results) for run in context.imported] == [
        (context.first_plan, added, results)
    ], context.imported


@then("the plan is the same as one import of the log gives")
def same_as_whole(context):
    fresh = DecisionService()
    import_file(fresh, context.file)
    assert story(context.svc) == story(fresh)


@then("the plan costs as much as one import of the log gives")
def same_cost(context):
    fresh = DecisionService()
    import_file(fresh, context.file)
    (grown,), (whole,) = context.svc.list_plans(), fresh.list_plans()
    assert whole.cost and grown.cost == whole.cost, (grown, whole)


@then("the log has a second plan, and the first is as it was")
def not_merged(context):
    assert context.imported[0].plan_id != context.first_plan
    assert context.svc.list_decisions(context.first_plan) == context.first_decisions


@then('the import warns "{text}"')
def warns(context, text):
    assert sum(text in warning for warning in context.imported[0].warnings) == 1, context.imported


@then('the plan\'s choices are "{expected}"')
def choices(context, expected):
    actual = " | ".join(d.chosen_option + " (superseded)" * d.is_superseded for d in decisions(context))
    assert actual == expected, actual


@then("the plan's decisions have {count:d} output tokens in all")
def tokens_in_all(context, count):
    assert sum(d.usage.output_tokens for d in decisions(context) if d.usage) == count


@given('a folder with the chat "trip", the trajectory "audit" with its sub-agent\'s file, and notes.txt')
def folder(context):
    context.folder = context.tmp / "logs"
    save(context.folder / "trip.json", chat(name="trip"))
    save(context.folder / "work" / "a-helper.json", helper("inner"))
    save(context.folder / "work" / "audit.json", delegating({"trajectory_path": "a-helper.json"}))
    (context.folder / "notes.txt").write_text("Not a log")


@given("the folder has a chat without messages")
def broken_file(context):
    save(context.folder / "empty.json", {"messages": []})


@when("I import the folder with the command")
def import_folder(context):
    context.command = run_command(context, "import", str(context.folder))


@then('importing the folder is refused with "{text}"')
def folder_refused(context, text):
    with pytest.raises(ValidationError, match=text):
        import_file(context.svc, context.folder)


@then('show, context and the report each say of the last decision "{text}"')
def partial_is_shown(context, text):
    last = decisions(context)[-1]
    assert text in run_command(context, "show", last.decision_id).text
    assert text in run_command(context, "context", last.decision_id).errors
    context.page_plan = last.plan_id
    write_page(context, context.svc)
    assert text in context.page_file.read_text(encoding="utf-8")
