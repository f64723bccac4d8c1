import json
import re
import shlex
import time
from concurrent.futures import ThreadPoolExecutor

from behave import given, then, when
from support import marked_runs
from support import report_samples as samples
from support.command import run_command
from support.report_samples import PLAN

import cleveragents
from benchmarks.workloads import load_runs
from cleveragents.presentation.terminal.amounts import money

PATIENCE = 30


def words_of(context, selector):
    return " ".join(context.report.text(selector).split())


def filtered(context, label):
    """The rows that a filter lists. The window is made tall, since only the rows in view exist."""
    page = context.report.page
    page.set_viewport_size({"width": 1440, "height": 2000})
    chip = page.locator(".chip", has_text=label)
    chip.click()
    numbers = context.report.numbers()
    chip.click()
    return numbers


def page_rows(context):
    text = context.page_file.read_text("utf-8")
    data = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', text, re.DOTALL)[1])
    return [dict(zip(data["columns"], row, strict=False)) for row in data["rows"]]


@given('an imported chat with the system prompt "{system}" and the task "{task}", whose model calls:')
def imported_calls(context, system, task):
    samples.import_chat(context, marked_runs.chat_of(task, context.table, system))


@given("the laptop buyer's vendor was corrected by dana")
def corrected_buyer(context):
    marked_runs.buy_laptops(context.svc, runs_again=False)


@given("the laptop buyer's vendor was corrected by dana, and it ran again")
def redone_buyer(context):
    marked_runs.buy_laptops(context.svc, runs_again=True)


@given("the paper order on {framework} was corrected by dana and re-run, keeping its email")
def redone_order(context, framework):
    # Playwright keeps an event loop running in this thread, and the framework needs one of its own.
    with ThreadPoolExecutor(1) as pool:
        context.again = pool.submit(marked_runs.redo_vendor, context.svc, framework).result()


@given("four refunds that were approved, rejected, edited and blocked")
def reviewed(context):
    marked_runs.review_refunds(context.svc)


@given("a call of 2 s that was corrected, and run again for 3 s an hour later")
def run_later(context):
    marked_runs.redo_an_hour_later(context.svc)


@given("a refund that was edited before the model replied")
def edited(context):
    marked_runs.edit_refund(context.svc)


@then("the JSON in the arguments of decision {number:d} begins under its name")
def json_under_name(context, number):
    context.report.visit(number)
    name, value = (context.report.page.locator(f".chosen {part}").bounding_box() for part in ("dt", "dd"))
    assert value["x"] == name["x"] and value["y"] > name["y"], (name, value)


@given("a question that ann has answered")
def answered(context):
    marked_runs.ask_and_answer(context.svc)


@given('a trip that "lead" plans with a sub-agent {named}, and hands to "booker"')
def trip(context, named):
    marked_runs.delegate(context.svc, None if named == "without a name" else named.split('"')[1])


@when('I copy the command that corrects the {part} of decision {number:d}, put "{new}" for "{old}" and run it')
def run_copied(context, part, number, new, old):
    report, page = context.report, context.report.page
    report.visit(number)
    offer = page.locator(".command", has=page.locator("span", has_text=part))
    shown = offer.locator("code").text_content()
    offer.locator("button").click()
    # The clipboard is filled a moment after the click.
    deadline = time.monotonic() + PATIENCE
    while page.input_value("#search") != shown:
        assert time.monotonic() < deadline, page.input_value("#search")
        page.fill("#search", "")
        page.press("#search", "ControlOrMeta+v")
    assert old in shown, shown
    program, *arguments = shlex.split(shown.replace(old, new))
    assert program == "cleveragents"
    result = run_command(context, *arguments, answer="y\n")
    assert result.status == 0, result.errors


@then("the newest decision corrects decision {number:d}, and has the {field} {value}")
def newest_corrects(context, number, field, value):
    decisions = context.svc.list_decisions(PLAN)
    newest = decisions[-1]
    assert newest.corrects_decision_id == decisions[number].decision_id, newest
    found = newest.call.arguments if field == "arguments" else newest.chosen_option
    assert (newest.outcome.result if field == "result" else found) == json.loads(value), newest


@then("the page says:")
def page_says(context):
    context.report.page.set_viewport_size({"width": 1440, "height": 1200})
    for number, place, words in context.table:
        context.report.visit(int(number))
        text = words_of(context, {"row": f"#row-{number}", "detail": "#detail"}.get(place, place))
        assert words in text, (number, place, text)


@then("the page's filters list:")
def filters_list(context):
    for label, numbers in context.table:
        found = filtered(context, label)
        assert found == [int(number) for number in numbers.split()], (label, found)


@then("the page offers no command for the decisions {numbers}")
def no_command(context, numbers):
    for number in numbers.split():
        context.report.visit(int(number))
        assert context.report.selected() == int(number)
        assert not context.report.text(".command"), number


@then("the rows name the agents {names}")
def agents_named(context, names):
    assert context.report.text(".row .agent").split("\n") == names.split(", "), context.report.text(".row .agent")


@then("the page marks as run anew and as reused what the re-run reported")
def as_reported(context):
    assert filtered(context, "Ran anew") == sorted(each.sequence_number for each in context.again.ran)
    assert {each.sequence_number for each in context.again.reused} <= set(filtered(context, "Reused"))


@then("the sources on the page are those that `why` gives for decision {number:d}")
def same_as_why(context, number):
    context.report.visit(number)
    lines = run_command(context, "why", f"{PLAN}:{number}", "--wide").text.split("\n\n")[0].splitlines()
    shown = [line for line in context.report.text("#detail .source").splitlines() if line]
    assert shown == [line.removeprefix("! ") for line in lines], (shown, lines)


@then("the header's counts are those of the plan's summary")
def same_as_summary(context):
    [summary] = context.svc.find_plans(plan_id=PLAN)
    page = context.page_file.read_text("utf-8")
    shown = dict(re.findall(r'<div id="([\w-]+)"[^>]*><b>([^<]*)</b>', page))
    counts = [int(shown.get(name, "0").replace(",", "")) for name in ("decisions", "failures", "unknown-outcomes")]
    assert counts == [summary.count, summary.failures, summary.unknown_outcomes], (shown, summary)
    if summary.input_tokens:
        assert f'title="{summary.input_tokens:,} in, {summary.output_tokens:,} out"' in page
        assert shown["cost"] == (money(summary.cost) or "unknown"), (shown, summary)


@then('the page\'s file has no trace of "{text}"')
def no_trace(context, text):
    assert text.lower() not in context.page_file.read_text("utf-8").lower()


@then("the page's file gives decision {number:d} sources of the origins {origins}")
def origins_in_file(context, number, origins):
    rows = page_rows(context)
    assert [origin for _, _, origin, *_ in rows[number]["sources"]] == origins.split(", "), rows[number]


@then("the pages of the real airline tasks 20 and 26 mark {count:d} calls as invented, each for its payment_id")
def real_invented(context, count):
    marked = []
    for run in load_runs("short", context.runs):
        if re.search(r"airline#task2[06]-", run.name):
            (context.tmp / "run.json").write_text(json.dumps(run.messages))
            cleveragents.import_file(context.svc, context.tmp / "run.json", plan_id=run.name)
            context.page_plan = run.name
            samples.write_page(context, context.svc)
            rows = page_rows(context)
            sources = [source for row in rows if row.get("invented") for source in row["sources"]]
            marked += [argument for _, argument, origin, *_ in sources if origin == "model"]
    assert marked == ["payment_id"] * count, marked
