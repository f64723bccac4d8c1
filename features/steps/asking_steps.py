import json
import re
import threading

from behave import given, step, then, when
from support.approvals import Awaited, Order, outcome_of, try_answer, try_answer_apart
from support.command import run_command
from support.loops import open_async
from support.workers import PATIENCE, in_processes, in_threads

import cleveragents
from cleveragents import Settings, WaitingError
from cleveragents.presentation.terminal.text import Screen
from cleveragents.presentation.terminal.tree import read_plan, tree_lines


def mask_addresses(text):
    return re.sub(r"\w+@\w+\.\w+", "[email]", text)


def listed(text):
    return text.split(", ")


def numbered(context, number):
    return next(each for each in context.desk.list_decisions("order") if each.sequence_number == number)


@given("an order that needs approval, on the {kind:w} service")
def an_order(context, kind, settings=None):
    context.order, context.page_plan = Order(), "order"
    context.desk = Awaited(open_async(context, settings)) if kind == "async" else context.backend.open(settings)


@given("an order that needs approval, on the {kind:w} service that masks e-mail addresses")
def a_masked_order(context, kind):
    an_order(context, kind, Settings(redact=mask_addresses))


@step("the order's {name:w} is set to {value}")
@step("the order's {name:w} are set to {value}")
def change_order(context, name, value):
    context.order = context.order.changed(**{name: json.loads(value)})


@given("the order asks from {where}")
def asks_from(context, where):
    context.order = context.order.changed(is_nested={"inside another step": True, "the plan itself": False}[where])


@step("the order runs")
def order_runs(context):
    context.verdict = outcome_of(context.order, context.desk)


@step("the order runs and waits")
def order_waits(context):
    order_runs(context)
    assert isinstance(context.verdict, WaitingError), context.verdict
    context.earlier_question = getattr(context, "question_id", None)
    context.question_id = context.verdict.decision_id


@then('running the order gives "{verdict}"')
def order_gives(context, verdict):
    order_runs(context)
    assert context.verdict == verdict, context.verdict


@then("running the order again records nothing")
def records_nothing(context):
    head, before = context.desk.get_head("order"), context.verdict
    order_runs(context)
    assert str(context.verdict) == str(before), context.verdict
    assert context.desk.get_head("order") == head, context.desk.list_decisions("order")


@then("running the order is refused, since only a masked answer is stored")
def masked_answer(context):
    try:
        order_runs(context)
    except cleveragents.CleverAgentsError as error:
        assert "redact" in str(error) or "masked" in str(error), error
    else:
        raise AssertionError(f"it gave {context.verdict!r}")


@step("the order asks {first:w} and {second:w} side by side")
def side_by_side(context, first, second):
    run, context.told = context.desk.run("order"), []
    context.first_asked = getattr(context, "first_asked", {})
    for team in first, second:
        try:
            context.told.append(run.ask(team, f"Does {team} agree?").value)
        except WaitingError as waiting:
            context.first_asked.setdefault(team, waiting.decision_id)


@when('{team:w} answers its own question with "{option}"')
def answers_own(context, team, option):
    context.desk.answer(context.first_asked[team], option)


@then("the order was told {answers}")
def was_told(context, answers):
    assert context.told == listed(answers), context.told


@then("the payments made are {amounts}")
def payments(context, amounts):
    assert context.order.payments == json.loads(amounts), context.order.payments


@then("only the latest question waits")
def latest_waits(context):
    assert [each.decision_id for each in context.desk.list_waiting()] == [context.question_id]


@then("it is a new question")
def new_question(context):
    assert context.question_id != context.earlier_question


@then("no question waits")
def none_waits(context):
    assert context.desk.list_waiting() == []


@then("the questions that wait are in the plans {plans}")
def waiting_plans(context, plans):
    questions = context.desk.list_waiting()
    assert [each.plan_id for each in questions] == listed(plans), questions
    for question in questions:
        assert context.desk.list_waiting(plan_id=question.plan_id) == [question]


@step('{actor:w} answers the question with "{option}"')
@step('{actor:w}, because "{reason}", answers the question with "{option}"')
def answers(context, actor, option, reason=""):
    context.answer = context.desk.answer(context.question_id, option, actor=actor, reason=reason)


@then('answering the {which:w} question with "{option}" is a {error:w}')
def refused(context, which, error, option):
    question_id = {"latest": context.question_id, "earlier": context.earlier_question}[which]
    try:
        context.desk.answer(question_id, option)
    except getattr(cleveragents, error):
        return
    raise AssertionError("it was accepted")


@then('correcting the question to "{option}" is refused, and points to answering it')
def correction_refused(context, option):
    try:
        context.desk.correct_decision(context.question_id, option, "No", mode="append")
    except cleveragents.BusinessRuleViolation as error:
        assert "answer()" in str(error), error
    else:
        raise AssertionError("it was accepted")


@then('correcting the answer to "{option}" is refused, since it is no option')
def correction_is_no_option(context, option):
    try:
        correct_answer(context, option)
    except cleveragents.ValidationError as error:
        assert "must be one of" in str(error), error
    else:
        raise AssertionError("it was accepted")


@step('the answer is corrected to "{option}"')
@step('the answer is corrected to "{option}" in {mode:w} mode')
def correct_answer(context, option, mode="revert"):
    context.answer = context.desk.correct_decision(context.answer.decision_id, option, "Second thoughts", mode=mode)


@then("the order's decision {number:d} has:")
def decision_has(context, number):
    stored = numbered(context, number).model_dump(mode="json")
    for name, value in context.table:
        assert stored[name] == json.loads(value), (name, stored[name])


@when("{count:d} {workers:w} answer the question at once")
def race(context, count, workers):
    if workers == "processes":
        context.taken = in_processes(context, count, try_answer_apart, context.backend.url, context.question_id)
    else:
        barrier = threading.Barrier(count, timeout=PATIENCE)
        context.taken = in_threads(count, lambda n: try_answer(n, barrier, context.desk, context.question_id))


@then("one answer is taken, the others are refused, and the order follows it")
def one_wins(context):
    (winner,) = filter(None, context.taken)
    assert [each.chosen_option for each in context.desk.list_decisions("order")[1:]] == [winner]
    order_gives(context, winner)


@when("the order moves to another store by export and import")
def move(context):
    path = context.tmp / "order.jsonl"
    cleveragents.export_plan(context.desk, "order", path)
    context.desk = context.backend.another().svc
    cleveragents.import_file(context.desk, path)


@when("the order's {what:w} is erased")
def erase(context, what):
    if what == "plan":
        context.desk.delete_plan("order")
    else:
        context.desk.delete_decision(context.question_id if what == "question" else context.answer.decision_id)


@then("the order's history verifies")
def verifies(context):
    assert context.desk.verify("order").problems == []


@then('nothing recorded of the order holds "{text}"')
def not_recorded(context, text):
    for decision in context.desk.list_decisions("order"):
        assert text not in decision.model_dump_json() + str(context.desk.get_context(decision.decision_id)), decision


@then("the command prints, whatever the time:")
def prints_but_for_time(context):
    text = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "TIME", context.command.text)
    assert (context.command.status, text) == (0, context.text + "\n"), text + context.command.errors


@then("its JSON at {path} is {value}")
def json_at(context, path, value):
    found = json.loads(context.command.text)
    for key in path.split("."):
        found = found[int(key) if key.isdecimal() else key]
    assert found == json.loads(value), found


@then('its output lacks "{text}"')
def output_lacks(context, text):
    assert context.command.status == 0, context.command
    assert text not in context.command.text, context.command.text


@then("its output holds no terminal control")
def no_controls(context):
    assert not re.search("[\x1b\r\u202e]", context.command.text + context.command.errors), context.command


@then("the terminal and the diagram dim only the order's decisions {numbers}")
def dimmed(context, numbers):
    lines = tree_lines(read_plan(context.desk, "order"), Screen(120, colour=True))
    in_colour = [found[1] for line in lines if (found := re.match(r"\x1b\[2m[^\x1b]*#(\d+) ", line))]
    diagram = run_command(context, "tree", "order", "--format", "mermaid").text
    assert sorted(in_colour) == re.findall(r"d(\d+)\[.*:::superseded", diagram) == listed(numbers), in_colour


@then("the notebook marks the order's decision {number:d} as {marks}")
def card_marks(context, number, marks):
    found = re.findall(r'nowrap;background:[^"]*">([^<]*)', numbered(context, number)._repr_html_())
    assert found == listed(marks), found
