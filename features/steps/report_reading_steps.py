import json
from pathlib import Path

from behave import given, then, when
from support import report_samples as samples
from support.report_samples import PLAN

CONTRASTS = (Path(samples.__file__).parent / "contrast.js").read_text("utf-8")
SCROLLED = "document.getElementById('detail').scrollTop"
IN_VIEW = """(selector) => {
  const node = document.querySelector(selector);
  const { left, top, bottom } = node?.getClientRects()[0] ?? {};
  const isOnTop = (y) => node.contains(document.elementFromPoint(left + 8, y));
  return node !== null && isOnTop(top + 2) && isOnTop(bottom - 2);
}"""
SHOWS = """([number, names]) =>
  document.querySelector("#detail .heading .number").textContent === `#${number}` && names.includes(location.hash)"""


def act(context, action):
    page = context.report.page
    match action.split(maxsplit=1):
        case ["click", selector]:
            page.click(selector)
        case ["press", keys]:
            for key in keys.split():
                page.keyboard.press(key)
        case [name]:
            {"Back": page.go_back, "Forward": page.go_forward, "reload": page.reload}[name]()
    context.report.settle()


def lines(count, lead=""):
    return "\n".join(f"{lead}line {number}" for number in range(count))


def record_call(context, result, seen=None):
    call = context.svc.record_decision(PLAN, "tool_invocation", "Next?", "read()", context=seen)
    context.svc.record_outcome(call.decision_id, success=True, result=result)


def pasted_text(context):
    return context.report.page.evaluate("window.pasted")


@when('I copy with "{selector}" on the page, and paste')
def copy_and_paste(context, selector):
    report = context.report
    report.page.evaluate(
        """() => {
          window.pasted = window.copied = null;
          const note = () => (window.copied ||= document.activeElement.textContent === "Copied");
          new MutationObserver(note).observe(document.body, { subtree: true, childList: true });
          document.onpaste = (event) => (event.preventDefault(), (window.pasted = event.clipboardData.getData("text")));
        }"""
    )
    report.page.click(selector)
    report.wait_until("window.copied")
    report.page.press("#search", "ControlOrMeta+v")
    report.wait_until("window.pasted !== null")


@given("a plan of two calls that each return {count:d} lines")
def long_results(context, count):
    for _ in range(2):
        record_call(context, lines(count))


@given("an imported chat whose calls return:")
def chat_with_results(context):
    messages = [{"role": "user", "content": "Mend it"}]
    for number, row in enumerate(context.table):
        call = {"id": f"c{number}", "type": "function", "function": {"name": "run", "arguments": "{}"}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": row["result"]})
    samples.import_chat(context, [*messages, {"role": "assistant", "content": "I give up"}])


@given("a plan whose model is told, step by step: {texts}")
def told(context, texts):
    messages = []
    for text in texts.split(", "):
        messages.append({"role": "user", "content": text})
        record_call(context, "done", seen=messages)


@given("a call that takes and returns the JSON {text}")
def echo(context, text):
    value = json.loads(text)
    metadata = {"tool": "echo", "arguments": {"value": value}}
    call = context.svc.record_decision(PLAN, "tool_invocation", "Next?", "echo(…)", metadata=metadata)
    context.svc.record_outcome(call.decision_id, success=True, result=value)


@given("a plan with a needle in each place that starts closed")
def needles(context):
    record_call(context, "nothing")
    record_call(context, f"{'hay ' * 300_000}\nneedle in a result\n{lines(50)}")
    record_call(context, {f"field {number}": "hay" for number in range(60)} | {"last": ['needle "in" JSON']})
    messages = [{"role": "user", "content": f"hay {number}"} for number in range(200)]
    messages[149]["content"] = f"{lines(99)}\nneedle in a chat\n{lines(99)}"
    messages.append({"role": "tool", "tool_call_id": "needle-in-an-id", "content": "hay"})
    tools = [{"name": "find", "description": "needle in a tool"}]
    record_call(context, "hay", seen={"messages": messages, "tools": tools})


@given("a decision that saw {count:d} messages of {length:d} lines")
def long_conversation(context, count, length):
    context.conversation = [{"role": "user", "content": lines(length, f"message {at} ")} for at in range(count)]
    record_call(context, "done", seen=context.conversation)


@when("I reload the page")
def reload(context):
    context.report.page.add_init_script(
        """new MutationObserver(() => (window.themedEarly ??= document.body === null))
             .observe(document, { subtree: true, attributeFilter: ["data-theme"] })"""
    )
    act(context, "reload")


@when("the system's theme is {theme}")
def system_theme(context, theme):
    context.report.page.emulate_media(color_scheme=theme)


@then("the theme was set before the page had a body")
def themed_early(context):
    assert context.report.page.evaluate("window.themedEarly") is True


@then("the page and its address show these decisions:")
def page_and_address(context):
    decisions = context.svc.list_decisions(PLAN)
    for action, number in context.table:
        act(context, action)
        names = [f"#{decisions[int(number)].decision_id}", *([""] if number == "0" else [])]
        context.report.wait_until(SHOWS, [number, names])
        assert context.report.numbers(".row[aria-selected=true]") == [int(number)], action


@then("the focus is in these parts of the page:")
def focus(context):
    for action, part in context.table:
        act(context, action)
        context.report.wait_until("(part) => document.activeElement.closest(part) !== null", part)


@then("the key {key} scrolls the decision")
def key_scrolls(context, key):
    before = context.report.page.evaluate(SCROLLED)
    context.report.page.evaluate(
        "() => { window.rests = false; document.getElementById('detail').onscrollend = () => (window.rests = true); }"
    )
    act(context, f"press {key}")
    context.report.wait_until(f"(before) => window.rests && {SCROLLED} > before", before)
    context.scrolled_to = context.report.page.evaluate(SCROLLED)


@then("the decision is scrolled as it was")
def scrolled_as_before(context):
    context.report.wait_until(f"(before) => {SCROLLED} >= before - 1", context.scrolled_to)


@then("the hits on the page are:")
def hits(context):
    report = context.report
    columns = [report.text(f".row {part}").split("\n") for part in (".number", ".where", ".excerpt")]
    shown = [list(hit) for hit in zip(*columns, strict=True)]
    assert shown == [list(row) for row in context.table], shown


@then("the match in view reads: {words}")
def match_in_view(context, words):
    in_view(context, "#detail mark.current")
    assert context.report.text("#detail mark.current") == words


@then('"{selector}" is in view on the page')
def in_view(context, selector):
    context.report.wait_until(IN_VIEW, selector)


@then("the selected decision on the phone is {number:d}")
def selected_on_phone(context, number):
    in_view(context, "#detail .heading")
    assert context.report.selected() == number


@then("the page shows {count:d} messages with nothing left to open")
def all_open(context, count):
    page = context.report.page
    assert (page.locator(".message").count(), page.locator(".context .more").count()) == (count, 0)


@then('the clipboard has {count:d} lines, from "{first}" to "{last}"')
def clipboard_lines(context, count, first, last):
    pasted = pasted_text(context).splitlines()
    assert (len(pasted), pasted[0], pasted[-1]) == (count, first, last), (len(pasted), pasted[0], pasted[-1])


@then("the clipboard has the recorded context")
def clipboard_json(context):
    assert json.loads(pasted_text(context)) == context.conversation


@then('the values in "{selector}" on the page are: {values}')
def values(context, selector, values):
    shown = context.report.text(f"{selector} .text").split("\n")
    assert shown == values.split(), shown


@then("the text has a contrast of at least {least:g} to 1:")
def contrast(context, least):
    for row in context.table:
        act(context, row["after"])
        texts = context.report.page.evaluate(CONTRASTS)
        faint = {text: round(ratio, 2) for text, ratio in texts if ratio < least}
        assert len(texts) > 30 and not faint, (row["after"], faint)
