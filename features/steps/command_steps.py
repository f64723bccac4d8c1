import hashlib
import json
import logging
import re
import shlex
import time
from pathlib import Path

import typer.main
from behave import given, then, when
from hypothesis import given as for_all
from hypothesis import settings
from hypothesis import strategies as st
from rich.cells import cell_len
from support.command import run_command
from support.stored import file_bytes

from cleveragents import ArtifactRef, DecisionService, UnitOfWork, format_tree
from cleveragents.presentation.cli import app
from cleveragents.presentation.terminal.differences import changes
from cleveragents.presentation.terminal.text import wrap

AWKWARD = '[red]x[/red] \x1b[2J\x9b1m\r\u202e\x00\x7f"]-->%%{init}<img>`$$a$$` direction LR\n' + "漢字🙂" * 40
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
REFERENCE = Path(__file__).parents[2] / "docs/reference/cli.md"


@given("the shop plan, in which a payment rests on a choice of vendor")
def shop_plan(context):
    def record(kind, question, choice, *links, **fields):
        return context.svc.record_decision("shop", kind, question, choice, *links, **fields).decision_id

    def asked(people):
        return {"role": "user", "content": f"Buy laptops\nfor {people} people"}

    task = record("prompt_definition", "What is the task?", "Buy laptops", decision_id="01ARZ3NDEKTSV4RRFFQ69G5AAV")
    vendor = record(
        *("strategy_choice", "Which vendor?", "Acme", task, ["Globex", "Initech"], 0.0, "The cheapest"),
        context={"messages": [asked(30)], "temperature": 1},
        decision_id="01ARZ3NDEKTSV4RRFFQ69G5BAV",
    )
    seen = {"messages": [asked(40), {"role": "assistant", "content": "Acme it is"}], "temperature": 1.0}
    quote = record("tool_invocation", "Get a quote?", "quote()", vendor, context=seen, decision_id="0" * 26)
    context.svc.record_outcome(quote, success=False, error="Timed out")
    record("tool_invocation", "Tell the team?", "email()", task, decision_id="1" * 26)
    irreversible = {"irreversible": True}
    record("tool_invocation", "Pay?", "pay()", depends_on=[vendor], metadata=irreversible, decision_id="2" * 26)
    context.vendor_id, context.shop_head = vendor, context.svc.get_head("shop")


@when("I type: cleveragents {line}")
@when('I answer "{answer}" to: cleveragents {line}')
def type_command(context, line, answer=""):
    context.command = run_command(context, *shlex.split(line), answer=answer)


@given('I save the output of "cleveragents {line}" as "{name}"')
def save_output(context, line, name):
    type_command(context, line)
    (context.tmp / name).write_bytes(context.command.data)


@when("the agent builds on the vendor before I agree to: cleveragents {line}")
def agree_late(context, line):
    def answer():
        context.svc.record_decision("shop", "response", "Done?", "Yes", context.vendor_id)
        return "y\n"

    type_command(context, line, answer)


@when("a new plan is recorded before I agree to: cleveragents {line}")
def agree_after_new_plan(context, line):
    def answer():
        time.sleep(0.05)  # to be clearly later than the list
        context.svc.record_decision("new", "response", "Done?", "Yes")
        return "y\n"

    type_command(context, line, answer)


@then("the only plan left is the new one")
def only_new_plan(context):
    assert [plan.plan_id for plan in context.svc.list_plans()] == ["new"]


@given("someone edits the vendor's rationale in the database")
def edit_rationale(context):
    context.backend.sql("UPDATE cleveragents_entries SET body = replace(body, 'cheapest', 'quickest')")


@given("a service that does not scrub its files has deleted the shop plan")
def delete_without_scrubbing(context):
    with DecisionService(unit_of_work=UnitOfWork(context.backend.url, scrub_on_close=False)) as svc:
        svc.delete_plan("shop")


@given('the database\'s files still hold "{text}"')
def files_hold(context, text):
    assert text.encode() in file_bytes(context.backend)


@then('the database\'s files no longer hold "{text}"')
def files_lack(context, text):
    assert text.encode() not in file_bytes(context.backend)


@when('the library warns "{message}" during: cleveragents {line}')
def warn_meanwhile(context, message, line):
    def answer():
        logging.getLogger("cleveragents").warning(message)
        return "y\n"

    type_command(context, line, answer)


@then('the command succeeds, noting "{message}"')
def succeeds_with_note(context, message):
    assert context.command.status == 0, context.command
    assert context.command.errors.count(message) == 1, context.command.errors


@then("its exit status is {status:d}")
def exit_status(context, status):
    assert context.command.status == status, context.command


@then("its output names the steps {numbers}")
def named_steps(context, numbers):
    assert re.findall(r"^#(\d+)", context.command.text, re.M) == numbers.split(", "), context.command.text


@then("the command prints:")
def prints(context):
    assert context.command.status == 0, context.command.errors
    assert context.command.text == context.text + "\n", context.command.text


@then('its output has "{text}"')
def output_has(context, text):
    assert text in context.command.text, context.command


@then("its JSON has the sequence numbers {numbers}")
def json_numbers(context, numbers):
    printed = json.loads(context.command.text)
    found = [item["sequence_number"] for item in (printed if isinstance(printed, list) else [printed])]
    assert found == json.loads(f"[{numbers}]"), found


@then('the command fails, saying "{message}"')
def fails(context, message):
    assert context.command.status != 0, context.command
    assert message in context.command.errors, context.command.errors


@then("the shop plan is as it was")
def unchanged(context):
    assert context.backend.open().get_head("shop") == context.shop_head


@then("nothing in the shop plan is superseded")
def nothing_superseded(context):
    assert context.svc.get_superseded("shop") == []


@given("a plan whose every field holds escapes, markup and wide characters")
def awkward_plan(context):
    context.plan, parent = "a:\x1b[2J", None
    for turn in range(2):
        context.seen = {AWKWARD: [{"role": AWKWARD, "content": AWKWARD * (turn + 1)}], "big": 10**30}
        parent = context.svc.record_decision(
            *(
                context.plan,
                "response",
                AWKWARD,
                AWKWARD,
                parent,
                [AWKWARD],
                0.5,
                AWKWARD + " laptops",
                AWKWARD,
            ),
            artifacts_produced=[ArtifactRef(artifact_path=AWKWARD)],
            context=context.seen,
            actor=AWKWARD,
            metadata={AWKWARD: AWKWARD},
        ).decision_id
        context.svc.record_outcome(parent, success=False, result={AWKWARD: 1}, error=AWKWARD)


def printed_by(context, *arguments):
    result = run_command(context, *arguments)
    assert result.status == 0, result.errors
    assert not CONTROLS.search(result.text + result.errors), result
    return result.text


@then("every view of it shows that text harmlessly within 80 columns")
def harmless(context):
    first, second = f"{context.plan}:0", f"{context.plan}:1"
    for view in (
        *([name, context.plan] for name in ("log", "tree")),
        *([name, first] for name in ("show", "why", "impact", "context")),
        ["search", "laptops"],
        ["diff", first, second],
        ["diff", context.plan, context.plan],
        ["find", "[red]"],
        ["correct", first, AWKWARD, "--reason", "why", "--yes"],
        ["delete", first, "--yes"],
    ):
        text = printed_by(context, *view)
        assert r"[red]x[/red] \x1b" in text, text
        assert max(map(cell_len, text.splitlines())) <= 80, text
    assert r"a:\x1b[2J" in printed_by(context, "plans")


@then("its JSON and its raw context are exact")
def exact(context):
    name = f"{context.plan}:1"
    shown = json.loads(printed_by(context, "show", name, "--json"))
    assert (shown["question"], shown["metadata"]) == (AWKWARD, {AWKWARD: AWKWARD})
    assert json.loads(printed_by(context, "context", name, "--json")) == context.seen
    digest = hashlib.sha256(run_command(context, "context", name, "--raw").data).hexdigest()
    assert shown["context_snapshot"]["hot_context_hash"] == f"sha256:{digest}"


@then("its Mermaid labels hold no syntax")
def mermaid_labels(context):
    labels = re.findall(r'^  d\d+\["(.*)"\]', printed_by(context, "tree", context.plan, "--format", "mermaid"), re.M)
    assert len(labels) == context.svc.count_decisions(context.plan)
    for label in labels:
        assert not re.search(r"""["'`<>\[\]{}%$#;:*_\\&]|direction """, re.sub(r"#\d+;|<br>|</?[bi]>", "", label)), (
            label
        )


@given("a chain of {length:d} decisions to draw")
def chain(context, length):
    parent = None
    for _ in range(length):
        parent = context.svc.record_decision("chain", "response", "Next?", "On", parent).decision_id


@then('its tree has {length:d} lines within 80 columns, the last being "{last}"')
def narrow_tree(context, length, last):
    lines = format_tree(context.svc, "chain").splitlines()
    assert (len(lines), lines[-1].strip()) == (length, last)
    assert max(map(len, lines)) <= 80


@then("any text, wrapped to any width, fits it and keeps all but its spaces")
def wrapping(context):
    @settings(max_examples=150)
    @for_all(st.text("ab  \n漢🙂e\u0301", max_size=80), st.integers(2, 20))
    def check(text, width):
        lines = list(wrap(text, width))
        assert max(map(cell_len, lines)) <= width
        assert "".join("".join(lines).split()) == "".join(text.split())

    check()


@then("the changes between any two lists turn the first into the second")
def diffs_apply(context):
    lists = st.lists(st.sampled_from([1, 1.0, True, None, *"abcdef"]), max_size=12)

    @settings(max_examples=200)
    @for_all(lists, lists)
    def check(before, after):
        found = [(int(change.path[len("context[") : -1]), change) for change in changes(before, after)]
        removed = {place for place, change in found if change.change == "removed"}
        result = [item for place, item in enumerate(before) if place not in removed]
        for place, change in found:
            if change.change != "removed":
                result[place : place + (change.change == "changed")] = [change.after]
        assert json.dumps(result) == json.dumps(after)

    check()


@then("the command reference names every command and each of its options")
def documented(context):
    shared, *rest = REFERENCE.read_text(encoding="utf-8").split("\n### ")
    sections = {section.split()[0]: section for section in rest}
    filters = shared.partition("\n## Filters")[2]
    commands = typer.main.get_command(app).commands
    assert set(sections) == set(commands), set(sections) ^ set(commands)
    for name, command in commands.items():
        for option in (option for parameter in command.params for option in parameter.opts):
            if option.startswith("--"):
                text = shared if option == "--db" else sections[name] + filters * ("[FILTERS]" in sections[name])
                assert re.search(rf"{option}(?![\w-])", text), f"{name} {option} is not in {REFERENCE.name}"
