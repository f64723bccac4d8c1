import json
import stat

import pytest
from behave import given, then, when
from support.run_files import LINE_HABITS, save
from support.valid_atif import EXPORTED_PLAN as PLAN
from support.valid_atif import export_atif

import cleveragents
from benchmarks.workloads import generate_run


def everything(svc):
    decisions = svc.list_decisions(PLAN)
    contexts = [svc.get_context_bytes(decision.decision_id) for decision in decisions]
    return decisions, contexts, svc.get_links(PLAN), svc.get_head(PLAN), svc.get_next_sequence(PLAN)


def shape(svc, plan_id):
    decisions = svc.list_decisions(plan_id)
    numbers = {decision.decision_id: decision.sequence_number for decision in decisions}
    return [
        (d.decision_type, d.chosen_option, numbers.get(d.parent_decision_id), d.outcome and d.outcome.success)
        for d in decisions
    ]


@given("a plan to export with outcomes, a correction, a replaced snapshot and an erased decision")
def rich_plan(context):
    svc, seen = (
        context.svc,
        [{"role": "user", "content": "Buy 10\0 bolts\u2028\r\n🔩", "n": 10**30, "x": 1.0}],
    )

    def record(kind, option, parent=None, **fields):
        seen.append({"role": "assistant", "content": f"turn {len(seen)}"})
        return svc.record_decision(PLAN, kind, "Which?", option, parent, **{"context": seen, **fields}).decision_id

    task = record("prompt_definition", "Buy bolts")
    vendor = record("resource_selection", "Acme", task, alternatives_considered=["Globex"], confidence_score=0.5)
    erased = record("strategy_choice", "ERASED choice", vendor, context="ERASED context")
    order = record(
        "tool_invocation",
        "order",
        erased,
        artifacts_produced=[cleveragents.ArtifactRef(artifact_path="po.pdf")],
    )
    svc.record_outcome(order, success=False, result={"code": 503}, error="busy")
    svc.record_outcome(erased, success=True, result="ERASED result")
    svc.snapshots.store(record("response", "Ordered", task), cleveragents.ContextSnapshot(hot_context_ref="elsewhere"))
    svc.correct_decision(vendor, "Globex", "Acme is out of stock", actor="ops")
    svc.delete_decision(erased)


@when("I export it as {format}")
def export_it(context, format):
    context.file = context.tmp / "out" / "plan"
    context.file.parent.mkdir()
    context.file.write_text("an earlier file that anyone may read")
    cleveragents.export_plan(context.svc, PLAN, context.file, format=format)


@then("it imports into memory and from there into a new store, with equal decisions, contexts and head")
def round_trip(context):
    expected, other = everything(context.svc), context.backend.another()
    memory, second = cleveragents.DecisionService(), context.tmp / "second.jsonl"
    [run] = cleveragents.import_file(memory, context.file)
    assert (run.plan_id, run.format) == (PLAN, "jsonl") and run.added == len(expected[0])
    cleveragents.export_plan(memory, PLAN, second)
    cleveragents.import_file(other.svc, second)
    for svc in (memory, other.reopen()):
        assert everything(svc) == expected
        assert svc.verify(PLAN, head=context.svc.get_head(PLAN)).ok
        assert [found.chosen_option for found in svc.search_decisions("Ordered")] == ["Ordered"]


@then("importing it where it came from adds nothing")
def adds_nothing(context):
    before = everything(context.svc)
    assert cleveragents.import_file(context.svc, context.file)[0].added == 0
    assert everything(context.svc) == before


@then("the export holds no field of the erased decision")
def no_erased_text(context):
    assert b"Acme" in context.file.read_bytes() and b"ERASED" not in context.file.read_bytes()


@given("imported chats of {few:d} and {many:d} turns")
def import_chats(context, few, many):
    context.chats = {}
    for turns in (few, many):
        messages = generate_run(turns).messages
        [run] = cleveragents.import_file(context.svc, save(context.tmp / "chat.json", messages))
        context.chats[run.plan_id] = messages


@when("I export each chat as jsonl and as atif")
def export_chats(context):
    context.export_sizes, path = {}, context.tmp / "export"
    for plan_id in context.chats:
        for format in ("jsonl", "atif"):
            cleveragents.export_plan(context.svc, plan_id, path, format=format)
            context.export_sizes[plan_id, format] = path.stat().st_size


@then("each export is smaller than {factor:d} times its chat's last context")
def linear(context, factor):
    for (plan_id, format), size in context.export_sizes.items():
        assert size < factor * len(json.dumps(context.chats[plan_id])), (plan_id, format, size)


@then("no change to a line of it verifies or imports")
def tampering(context):
    whole, other = context.file.read_bytes(), context.backend.another().svc
    assert cleveragents.verify_archive(context.file, head=context.svc.get_head(PLAN)).ok
    lines = whole.splitlines(keepends=True)
    stored_context = json.loads(lines[1])["context_delta"].encode()
    flipped = stored_context[:40] + stored_context[40:60].swapcase() + stored_context[60:]
    changes = {b"Acme": b"Acne", b"busy": b"idle", b":503": b":200", stored_context: flipped}
    edits = [whole.replace(old, new, 1) for old, new in changes.items()]
    for index in range(1, len(lines)):
        before, line, after = b"".join(lines[:index]), lines[index], lines[index + 1 :]
        edits += [
            before,
            before + line[: len(line) // 2],
            before + b"".join(after),
            before + line + line + b"".join(after),
        ]
        if after:
            edits.append(before + after[0] + line + b"".join(after[1:]))
    for number, edited in enumerate(edits):
        context.file.write_bytes(edited)
        assert not cleveragents.verify_archive(context.file).ok, number
        with pytest.raises(cleveragents.CleverAgentsError):
            cleveragents.import_file(other, context.file)
    assert other.list_plans() == []


@then("it gives the same head with a byte order mark, CRLF or blank lines")
def saved_differently(context):
    text = context.file.read_bytes().decode()
    for habit, change in LINE_HABITS.items():
        context.file.write_bytes(change(text).encode())
        fresh = cleveragents.DecisionService()
        cleveragents.import_file(fresh, context.file)
        assert everything(fresh) == everything(context.svc), habit


@then("importing it under another name, or over a different plan of its name, changes nothing")
def keeps_apart(context):
    other = context.backend.another().svc
    with pytest.raises(cleveragents.ValidationError, match="keeps its plan id"):
        cleveragents.import_file(other, context.file, plan_id="renamed")
    assert other.list_plans() == []
    other.record_decision(PLAN, "response", "Which?", "Mine")
    before = everything(other)
    with pytest.raises(cleveragents.BusinessRuleViolation):
        cleveragents.import_file(other, context.file)
    assert everything(other) == before


@then("importing that export gives the same tree and outcomes")
def atif_round_trip(context):
    fresh = cleveragents.DecisionService()
    [run] = cleveragents.import_file(fresh, context.file)
    assert shape(fresh, run.plan_id) == shape(context.svc, run.plan_id)


@then("its valid ATIF export names the alternatives and the correction, and not the erased decision")
def hand_recorded(context):
    by_message = {step.message: step for step in export_atif(context, PLAN).steps if isinstance(step.message, str)}
    original, correction = (by_message[name].extra["cleveragents"] for name in ("Acme", "Globex"))
    assert (original["alternatives_considered"], original["confidence_score"]) == (["Globex"], 0.5)
    assert original["superseded_by"] == correction["decision_id"]
    assert correction["correction_reason"] == "Acme is out of stock"
    no_erased_text(context)


@then("only its owner can read the export")
def private(context):
    assert stat.S_IMODE(context.file.stat().st_mode) == 0o600


@then("an interrupted {format} export, or one of an unknown plan, leaves the folder as it was")
def interrupted(context, format):
    def interrupt(_):
        raise KeyboardInterrupt

    before = context.file.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        cleveragents.export_plan(context.svc, PLAN, context.file, format=format, progress=interrupt)
    with pytest.raises(cleveragents.ResourceNotFoundError):
        cleveragents.export_plan(context.svc, "unknown", context.file, format=format)
    assert {path: path.read_bytes() for path in context.file.parent.iterdir()} == {context.file: before}


@then("exporting it onto the database, onto a folder or into a missing folder is refused")
def wrong_targets(context):
    before = everything(context.svc)
    targets = {
        context.backend.path: "SQLite database",
        context.tmp: "a folder",
        context.tmp / "no" / "x": "cannot write",
    }
    for target, message in targets.items():
        with pytest.raises(cleveragents.CleverAgentsError, match=message):
            cleveragents.export_plan(context.svc, PLAN, target)
    assert everything(context.backend.reopen()) == before
