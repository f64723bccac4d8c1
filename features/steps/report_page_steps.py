import json
import random

from behave import given, then, when
from support import report_samples as samples
from support.browser import NO_CHROMIUM, Browser, FirefoxReport, find_chromium
from support.firefox import NO_FIREFOX, FirefoxPage, find_firefox
from support.report_samples import HOSTILE, PLAN

from benchmarks.workloads import generate_run, load_runs

shared = {}


def record_contexts(context, contexts):
    with context.svc.transaction():
        for each in contexts:
            context.svc.record_decision(PLAN, "response", "Next?", "Done", context=each)


def open_page(context, tab, fragment=""):
    context.report = tab.open(context.page_file, fragment)
    context.add_cleanup(context.report.check)


def assert_contexts(context, decisions):
    assert decisions
    for decision in decisions:
        shown = context.report.context(decision.sequence_number)
        # As text, since == takes 1 for 1.0 and ignores the order of keys.
        assert json.dumps(shown) == json.dumps(context.svc.get_context(decision.decision_id)), decision


@given("Chromium")
def chromium(context):
    if find_chromium() is None:
        context.scenario.skip(NO_CHROMIUM)
    elif "browser" not in shared:
        shared["browser"] = Browser()
        context.add_cleanup(lambda: shared.pop("browser").close(), layer="feature")
        shared["tab"] = shared["browser"].tab()
    context.browser = shared.get("browser")


@given("Firefox")
def firefox(context):
    if find_firefox() is None:
        context.scenario.skip(NO_FIREFOX)
        return
    if "firefox" not in shared:
        shared["firefox"] = FirefoxReport(FirefoxPage())
        context.add_cleanup(lambda: shared.pop("firefox").page.close(), layer="feature")
    context.browser_tab = shared["firefox"]


@given("its page is open")
@when("its page is open")
@when('its page is opened at "{fragment}"')
def page_is_open(context, fragment=""):
    context.summary = samples.write_page(context, context.svc)
    open_page(context, getattr(context, "browser_tab", None) or shared["tab"], fragment)


@given('a plan of two agents that take turns, whose users keep saying "{words}"')
def two_agents(context, words):
    def chat(agent, turns):
        said = (
            ({"role": "assistant", "content": f"{agent} {turn}"}, {"role": "user", "content": words})
            for turn in range(turns)
        )
        return [message for pair in said for message in pair]

    record_contexts(context, [chat(agent, turns) for turns in range(1, 5) for agent in ("red", "blue")])


@given("a plan whose context is one text that grows under a clock")
def growing_text(context):
    lines = [f"Observation {number} was made\n" for number in range(43)]
    record_contexts(context, [f"It is 12:0{step}\n" + "".join(lines[: 41 + step]) for step in range(3)])


@given("a plan with one exchange in each client's form")
def forms(context):
    record_contexts(context, [{"model": "large", "messages": form} for form in samples.FORMS.values()])


@given("a plan with steps in every shape")
def every_shape(context):
    for seed, shape in enumerate(samples.SHAPES.values()):
        runs = [generate_run(23, 2 * seed + offset, step_bytes=400) for offset in range(2)]
        samples.record_steps(context.svc, shape(runs))


@given("a plan of odd and randomly edited contexts")
def odd_contexts(context):
    scalars = [1, 1.0, True, 0, -0.0, False, None, "", "1", 2**53 + 1, -(10**40), 1e300, 1.5e-9, "\0", "😀"]
    containers = [[], {}, {"b": 1, "2": 2, "1": 3}, {"__proto__": []}, {"role": "user"}, ["user", 1], [[1]]]
    odd_messages = [{"role": "user", "content": each, "tool_calls": each} for each in scalars + containers]
    deep = []
    for _ in range(190):
        deep = [deep]
    rng = random.Random(7)
    items, lines, edited = [], [], []
    for step in range(40):
        for sequence, pool in ((items, scalars + containers), (lines, ["\n", "é😀 line\n", f"{step} " * 90])):
            start = rng.randint(0, len(sequence))
            moved = sequence[: rng.randrange(4)]
            sequence[start : start + rng.randrange(4)] = rng.choices(pool, k=rng.randrange(8)) + moved
        edited.append([[*items], "".join(lines), {f"key {at}": item for at, item in enumerate(items)}])
    # The bytes of each begin like those of the one before, though only some append to its list.
    nine = list(range(9))
    lookalikes = [nine, [*nine, 1], [*nine, 10], [*nine, 10, [2]], {"a": nine}, {"a": [*nine, 1], "b": [2]}]
    lookalikes += [{"a": [*nine, 1, 1.0], "b": [2]}, {"a": [*nine, 1, 1.0, 3], "c": [], "b": [2]}]
    edited += lookalikes
    record_contexts(context, [0, False, "", [], {}, deep, odd_messages, *edited])


@given("its decision {number:d} is erased")
def erased(context, number):
    context.svc.delete_decision(context.svc.list_decisions(PLAN)[number].decision_id)


@given("its store has {damage}")
def damaged(context, damage):
    context.backend.sql(samples.DAMAGE[damage])
    context.backend.reopen()


@given("a chain of {length:d} decisions for a page")
def chain(context, length):
    parent = None
    with context.svc.transaction():
        for number in range(length):
            parent = context.svc.record_decision(PLAN, "response", "Next?", f"step{number}", parent).decision_id


@given("the longest real run, imported")
def longest_run(context):
    run = max(load_runs("long", context.runs), key=lambda run: len(run.messages))
    samples.import_chat(context, run.messages)


@when('I click "{selector}" on the page')
def click(context, selector):
    context.report.page.click(selector)
    context.report.settle()


@when("I click the far end of the strip")
def click_strip(context):
    strip = context.report.page.locator("#strip")
    strip.click(position={"x": strip.bounding_box()["width"] - 5, "y": 25})


@when('I choose the type "{label}" on the page')
def choose_type(context, label):
    context.report.page.select_option("#type", label=label)


@when("I go back in the browser")
def back(context):
    context.report.page.go_back()


@when("I follow the link to decision {number:d}")
def follow(context, number):
    context.report.visit(number)


@when("I open the page's address in a new tab")
def new_tab(context):
    open_page(context, shared["browser"].tab(), context.report.page.evaluate("location.hash"))
    # Left open, it would put the shared tab in the background, where frames come slowly.
    context.add_cleanup(context.report.page.close)


@then('"{selector}" on the page reads "{phrases}"')
def reads(context, selector, phrases):
    text = " ".join(context.report.text(selector).split())
    assert all(phrase in text for phrase in phrases.split(", ")), text


@then('"{selector}" on the page lacks "{phrases}"')
def lacks(context, selector, phrases):
    text = context.report.text(selector)
    assert text and not any(phrase in text for phrase in phrases.split(", ")), text


@then("the page's rows and details read:")
def rows_and_details(context):
    for number, words in context.table:
        context.report.visit(int(number))
        reads(context, f"#row-{number}", words)
        reads(context, "#detail .heading", words.split(", ")[-1])
        reads(context, "#detail .chosen", words.split(", ")[0])


@then("the page shows the plan's head")
def head(context):
    assert context.report.text("#head") == context.svc.get_head(PLAN)


@then("the page lists the rows {numbers}")
def rows(context, numbers, selector=".row"):
    found = context.report.numbers(selector)
    assert found == [int(number) for number in numbers.split()], found


@then("the dimmed rows are {numbers}")
def dimmed(context, numbers):
    rows(context, numbers, ".row.dimmed")


@then("the rows marked as its {relation} are {numbers}")
def related(context, relation, numbers):
    rows(context, numbers, f".row.{relation}:has(.relation svg)")


@then("the selected decision is {number:d}")
def selected(context, number):
    assert context.report.selected() == number, context.report.selected()
    rows(context, str(number), ".row[aria-selected=true]")


@then("each of its rows can be selected")
def each_row(context):
    for number in context.report.numbers():
        context.report.visit(number)
        selected(context, number)


@then("searching the page finds:")
def search(context):
    for row in context.table:
        search_for(context, row["words"])
        rows(context, row["rows"])


@when("I search the page for: {words}")
def search_for(context, words):
    context.report.page.fill("#search", words)
    context.report.wait_until("!document.getElementById('shown').textContent.endsWith('so far')")


@then("pressing keys on the page selects:")
def keys(context):
    for row in context.table:
        for key in row["keys"].split():
            context.report.page.keyboard.press(key)
        selected(context, int(row["decision"]))


@when("the system turns dark")
def darken(context):
    context.report.page.emulate_media(color_scheme="dark")


@then("the page's theme is {theme}")
def check_theme(context, theme):
    # Chromium keeps one store for all files, which the next scenario would inherit.
    context.add_cleanup(context.report.page.evaluate, "localStorage.clear()")
    is_dark = context.report.page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128")
    assert theme == ("dark" if is_dark else "light")


@when("I narrow the window to {width:d} pixels")
def narrow(context, width):
    context.report.page.set_viewport_size({"width": width, "height": 700})


@then("the page is at most {width:d} pixels wide")
def fits(context, width):
    assert context.report.page.evaluate("document.documentElement.scrollWidth") <= width


@then("the page has drawn fewer than {most:d} rows")
def few_rows(context, most):
    assert 0 < len(context.report.numbers()) < most


@then("every form reads as the same conversation")
def same_conversation(context):
    for number, name in enumerate(samples.FORMS):
        context.report.visit(number)
        click(context, "#detail [data-view=whole]")
        reads(context, ".message.user", "Weather in Oslo?")
        reads(context, ".message.assistant", "Let me look., Calls forecast, city Oslo")
        reads(context, ".message.tool", "Snow")
        lacks(context, ".context", '{, "')
        assert context.report.page.locator(".context img").evaluate("image => image.naturalWidth") == 1, name


@then("a sample of its contexts on the page equals what was recorded")
def some_contexts(context):
    assert_contexts(context, context.svc.list_decisions(PLAN)[45::46])


@then("each of its contexts on the page equals what was recorded")
def all_contexts(context):
    assert_contexts(context, context.svc.list_decisions(PLAN))


@then("the last context on the page equals what was recorded")
def last_context(context):
    samples.write_page(context, context.svc, mask=False)
    context.report.page.reload()
    assert_contexts(context, [last_with_context(context)])


def last_with_context(context):
    backwards = reversed(context.svc.list_decisions(PLAN))
    return next(each for each in backwards if context.svc.get_context_bytes(each.decision_id))


@then("the page is under three times the final context plus 300 kB")
def small(context):
    final = context.svc.get_context_bytes(last_with_context(context).decision_id)
    assert context.summary.size < 3 * len(final) + 300_000, (context.summary, len(final))


@then("every view shows that markup as text, and none of it became an element")
def markup_is_text(context):
    report, page = context.report, context.report.page
    shown = report.text("h1")
    for number in range(3):
        report.visit(number)
        page.evaluate("document.querySelectorAll('.more').forEach((button) => button.click())")
        shown += report.text("#detail")
        assert page.locator("img, a:not([href^='#'])").count() == 0
        assert page.locator("script").count() == 3
    missing = [place for place in context.places - {"image"} if f"{place}{HOSTILE}" not in shown]
    # These are inside JSON, where the quotation mark is escaped.
    assert set(missing) == {"value", "resource"}, missing
    assert page.title().startswith(f"plan{HOSTILE}")


@then("the page's policy refuses a script that is added to it")
def policy(context):
    page = context.page_file.read_text("utf-8")
    context.page_file.write_text(page.replace("</body>", "<script>document.title='ran'</script></body>"), "utf-8")
    context.report.page.reload()
    assert context.report.page.title() != "ran"
    assert "Content Security Policy" in context.report.faults.pop()
