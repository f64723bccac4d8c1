import json
import os
import time
from collections import Counter
from datetime import timedelta
from unittest import mock

from behave import given, then, when
from support.run_list import TOKENS_OF_A_TURN, Reader, Run, moment
from support.viewer import start_viewer

shared = {}
COLUMNS = {
    "run": ".name",
    "task": ".task",
    "labels": ".label",
    "started": ".started",
    "duration": ".duration",
    "steps": ".steps",
    "outcomes": ".outcomes",
    "tokens": ".tokens",
    "cost": ".cost",
    "match": ".match",
}


def items(text):
    return [each.strip() for each in text.split(",") if each.strip()]


def rows_of(table):
    return [list(row.cells) for row in table]


def assert_equal(found, expected):
    assert found == expected, f"{found!r} is not {expected!r}"


@given("a reader of the viewer's list")
def reader(context):
    if "tab" not in shared:
        shared["tab"] = context.browser.tab(online=True)
        context.add_cleanup(shared.clear, layer="feature")
    tab = shared["tab"]
    context.reader = Reader(tab, start_viewer(context))

    def leave():
        # Chromium logs each answer with an error status, which some scenarios ask for.
        faults = [fault for fault in tab.faults if "the server responded with a status" not in fault]
        tab.page.goto("about:blank")
        tab.page.unroute_all(behavior="ignoreErrors")
        assert not faults, faults

    context.add_cleanup(leave)


@given("these runs of a help desk")
def desk_runs(context):
    for row in context.table:
        labels = dict(each.partition("=")[::2] for each in items(row["labels"]))
        run = Run(
            context.svc, row["run"], row["task"], started=moment(row["started"]), labels=labels, model=row["model"]
        )
        for tool, outcome in map(str.split, items(row["calls"])):
            run.call(tool, outcome=outcome)


@given("{count:d} runs, one every {hours:d} hours from {start}, whose calls work, fail and end unknown in turn")
def spaced_runs(context, count, hours, start):
    context.spaced = [
        (moment(start) + timedelta(hours=number * hours), ("ok", "failed", "unknown")[number % 3])
        for number in range(count)
    ]
    with context.svc.transaction():
        for number, (started, outcome) in enumerate(context.spaced, 1):
            Run(context.svc, f"run-{number}", started=started).call("lookup", outcome=outcome)


@given('the run "{name}" with the task "{task}" and these steps')
def run_of_steps(context, name, task):
    with context.svc.transaction():
        record_steps(Run(context.svc, name, task), context.table)


def record_steps(run, table):
    for row in table:
        for _ in range(int(row.get("times") or 1)):
            if row["tool"]:
                run.call(row["tool"], json.loads(row["says"]), row["result"], outcome=row.get("outcome") or "ok")
            else:
                run.say(row["says"])


@given('the run "{name}" has the label "{label}" with the value "{value}"')
def labelled(context, name, label, value):
    context.svc.label_plan(name, {label: value})


@given('the model of a run "{name}" with the task "{task}" saw "{text}"')
def saw(context, name, task, text):
    run = Run(context.svc, name, task)
    run.messages.insert(0, {"role": "system", "content": text})
    run.say("Done")


@given("two runs in which every text is {text}")
def all_texts(context, text):
    for name in (text, f"{text}2"):
        run = Run(context.svc, name, text, labels={text.replace("=", ""): text}, model=text)
        run.call(text, {text: name}, name, outcome="failed", error=name)
        run.say(name)


@given('the viewer\'s machine is in the time zone "{zone}"')
def in_zone(context, zone):
    def restore(before=os.environ.get("TZ")):  # noqa: B008
        os.environ.pop("TZ")
        os.environ.update({"TZ": before} if before else {})
        time.tzset()

    context.add_cleanup(restore)
    os.environ["TZ"] = zone
    time.tzset()


@when('the reader opens "{address}"')
def opens(context, address):
    context.reader.open(address)


@when("the reader opens the list while the charts are held back")
def opens_without_charts(context):
    context.held = []
    context.reader.page.route("**/charts?*", lambda route: context.held.append(route))
    with context.reader.page.expect_request("**/charts?*"):
        context.reader.open("/", wait=False)
    while not context.held:
        context.reader.tab.settle()
    context.reader.page.locator("tr[aria-busy]").first.wait_for(state="detached")
    context.list_top = context.reader.page.locator("#runs").bounding_box()["y"]


@given("charts that take at most {count:d} steps at first")
def few_steps_charted(context, count):
    patch = mock.patch("cleveragents.presentation.web.viewer.charts.STEPS_AT_FIRST", count)
    patch.start()
    context.add_cleanup(patch.stop)


@when("the reader has all of them charted")
def charts_all(context):
    context.reader.page.get_by_role("button", name="Chart all").click()
    context.reader.page.locator("#charts .cut").wait_for(state="detached")


@when("the charts arrive")
def charts_arrive(context):
    context.held.pop().continue_()
    context.reader.wait()


@when("the charts are refused")
def charts_fail(context):
    context.held.pop().fulfill(status=503, content_type="text/html", body='<p id="message">the store is busy</p>')
    context.reader.wait()


@when('the reader follows "{words}" in "{part}"')
def follows(context, words, part):
    context.reader.follow(context.reader.page.locator(f"{part} a", has_text=words).first.click)


@when('the reader clicks the bar of "{period}"')
def clicks_bar(context, period):
    context.reader.follow(context.reader.page.locator(f'#chart-runs [data-period="{period}"]').click)


@when('the reader filters by {field} "{text}"')
def filters_by(context, field, text):
    box = context.reader.page.locator("#filters").get_by_label(field, exact=True)
    box.fill(text)
    context.reader.follow(lambda: box.press("Enter"))


@when("the reader goes {way:w} in the history")
def history(context, way):
    context.reader.follow({"back": context.reader.page.go_back, "forward": context.reader.page.go_forward}[way])


@when('the reader ticks "{name}"')
def ticks(context, name):
    context.reader.page.get_by_label(f"Compare {name}", exact=True).check()


@when("the reader ticks every run")
def ticks_all(context):
    for box in context.reader.page.locator("#runs input").all():
        box.check()


@when("the reader compares the ticked runs")
def compares(context):
    context.reader.follow(context.reader.page.get_by_role("button", name="Compare").click)


@when('the reader unfolds "{words}"')
def unfolds(context, words):
    context.reader.page.locator("summary", has_text=words).click()


@then("the list of runs reads")
def list_reads(context):
    cells = [COLUMNS[heading] for heading in context.table.headings]
    assert_equal(context.reader.grid("#runs tbody tr", cells), rows_of(context.table))


@then('the runs listed are "{names}"')
def listed(context, names):
    assert_equal(context.reader.names(), items(names))


@then("the runs listed are run-{newest:d} down to run-{oldest:d}")
def listed_range(context, newest, oldest):
    assert_equal(context.reader.names(), [f"run-{number}" for number in range(newest, oldest - 1, -1)])


@then("each of these addresses lists its runs")
def addresses_list(context):
    for row in context.table:
        names, _ = context.reader.fetch(row["address"])
        assert_equal((row["address"], names), (row["address"], items(row["runs"])))


@then("each of these addresses explains itself")
def addresses_explain(context):
    for row in context.table:
        names, said = context.reader.fetch(row["address"])
        assert row["message"] in said and not names, (row["address"], said)


@then('the viewer\'s address holds "{query}"')
def address_holds(context, query):
    assert_equal(context.reader.query(), query)


@then("the filter {field} shows all of its text")
def filter_fits(context, field):
    box = context.reader.page.locator(f"#filters [name={field}]")
    assert box.input_value() and box.evaluate("(box) => box.clientWidth > 0 && box.scrollWidth <= box.clientWidth")


@then('the filter {field} holds "{text}"')
@then("the filter {field} is empty")
def filter_holds(context, field, text=""):
    assert_equal(context.reader.page.locator("#filters").get_by_label(field, exact=True).input_value(), text)


@then('the viewer\'s "{part}" says "{words}"')
def says(context, part, words):
    said = " ".join(context.reader.texts(part))
    assert words in said, said


@then('the run "{name}" is open at its step {number:d}')
def open_at(context, name, number):
    assert_equal((context.reader.texts("h1"), context.reader.tab.selected()), ([name], number))


@then("the list has not moved")
def not_moved(context):
    assert_equal(context.reader.page.locator("#runs").bounding_box()["y"], context.list_top)


@then("the charts' table reads")
def chart_table(context):
    rows = context.reader.grid("#charts tbody tr", ["th", *(f"td:nth-of-type({place})" for place in (1, 2, 3))])
    assert_equal(rows, rows_of(context.table))


@then('the chart "{title}" ranks')
def ranks(context, title):
    bars = context.reader.page.locator(".card", has_text=title).locator("li").all()
    found = [[bar.locator("bdi").text_content(), bar.get_by_role("img").get_attribute("aria-label")] for bar in bars]
    assert_equal(found, rows_of(context.table))


@then("the charts have {count:d} bars by {unit:w}, each as a plain count has it")
def plain_count(context, count, unit):
    name_of = {
        "hour": lambda at: f"{at:%b %d %H:00}",
        "day": lambda at: f"{at:%Y-%m-%d}",
        "week": lambda at: f"{at - timedelta(days=at.weekday()):%Y-%m-%d}",
        "month": lambda at: f"{at:%Y-%m}",
    }[unit]
    runs = Counter(name_of(at) for at, _ in context.spaced)
    outcomes = Counter((name_of(at), outcome) for at, outcome in context.spaced)
    rows = context.reader.grid("#charts tbody tr", ["th", "td:nth-of-type(2)", "td:nth-of-type(3)"])
    names = [name for name, _, _ in rows]
    assert len(set(names)) == count and runs.keys() <= set(names), names
    for name, failures, tokens in rows:
        assert_equal(failures, f"{outcomes[name, 'failed']} failed, {outcomes[name, 'unknown']} unknown")
        assert_equal(tokens, f"{runs[name] * TOKENS_OF_A_TURN:,} tokens")
    heights = context.reader.page.locator("#chart-tokens .amount").evaluate_all(
        "(bars) => bars.map((bar) => Number(bar.getAttribute('height')))"
    )
    assert_equal(heights, [round(100 * runs[name] / max(runs.values()), 2) for name in names if runs[name]])


@then("the compared totals read")
def totals(context):
    cells = [f".{heading} dd" for heading in context.table.headings]
    assert_equal(context.reader.grid("#sides section", cells), rows_of(context.table))


@then("the compared steps read")
def compared_steps(context):
    cells = [".cell.side-a .words", ".cell.side-b .words", ".side-a .path", "del", "ins"]
    assert_equal(context.reader.grid("#steps > .step", cells), rows_of(context.table))


@then("{count:d} compared steps can be seen")
def visible_steps(context, count):
    assert_equal(context.reader.page.locator(".step:visible").count(), count)


@then('the viewer has sent no "{secret}"')
def not_sent(context, secret):
    assert secret not in context.reader.page.content()


@then("no recorded text has become an element")
def no_elements(context):
    assert_equal(context.reader.page.locator("img").count(), 0)
