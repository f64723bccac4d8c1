import json
import string
import tracemalloc

from behave import given, then, when
from support.command import run_command
from support.crafted_exports import CHUNK, MIB, delta, insertions, repeated_chunk, repeated_letter, write_export
from support.phrases import PLAN, noise, raises, record

import cleveragents
from benchmarks.workloads import generate_run
from cleveragents.codec.contexts.compression import compress


def craft(context, contexts, chunk_texts=()):
    context.file = write_export(context.tmp / "crafted.jsonl", contexts, chunk_texts)


def export(context):
    context.file = context.tmp / "plan.jsonl"
    cleveragents.export_plan(context.svc, PLAN, context.file)


def import_with(context, **settings):
    with context.backend.another().open(cleveragents.Settings(**settings)) as svc:
        [run] = cleveragents.import_file(svc, context.file)
        return svc.get_head(run.plan_id)


@given("an export with one context of {size:d} MiB")
@given("an export with {count:d} contexts of {size:d} MiB")
def craft_large(context, size, count=1):
    craft(context, [(None, repeated_letter(size * MIB), b"")] * count)


@given("an export with {count:d} contexts of {size:d} MiB that repeat one chunk")
def craft_chunked(context, count, size):
    craft(context, [(None, repeated_chunk(size * MIB), b"")] * count, [CHUNK])


@given("an export with {count:d} small edits to a context of {size:d} MiB")
def craft_edited(context, count, size):
    craft(context, [(None, repeated_letter(size * MIB), b""), *[(base, insertions(1), b"") for base in range(count)]])


@given("an export with one entry whose {count:d} edits each move {size:d} MiB of text")
def craft_moves(context, count, size):
    craft(context, [(None, repeated_letter(size * MIB), b""), (0, insertions(count), b"")])


@given("an export with {count:d} chunks of 256 KiB that nothing uses")
def craft_chunks(context, count):
    craft(context, [(None, delta([(0, 0, 1)], compress(b"0")), b"0")], [CHUNK] * count)


@given("an export whose {count:d} last contexts each replay a chain of {length:d} edits")
def craft_replays(context, count, length):
    def replacing(base, number):
        text = b"%08d" % number
        return base, delta([(0, 0 if base is None else 8, 8)], compress(text)), text

    chain = [replacing(number - 1 if number else None, number) for number in range(length)]
    craft(context, chain + [replacing(length - 1, length + number) for number in range(count)])


@given("an export whose second line is a list of 500,000 empty lists")
def craft_long_line(context):
    craft(context, [(None, insertions(1), b"")])
    header = context.file.read_text().splitlines()[0]
    context.file.write_text(f"{header}\n{json.dumps([[]] * 500_000)}\n")


@given("an export of a plan whose {part} is 20,000 bytes long")
def export_with_long_part(context, part):
    pieces = [noise(4996, seed) for seed in range(4)]
    if part == "rationale":
        record(context.svc, rationale="é" * 10_000)
    elif part == "metadata":
        record(context.svc, metadata={"pieces": pieces})
    elif part == "result":
        context.svc.record_outcome(record(context.svc).decision_id, success=True, result=pieces)
    else:
        for count in range(1, 5):
            record(context.svc, context=pieces[:count] if "its end" in part else pieces[-count:])
    export(context)


@given("an export of a plan with {count:d} contexts, each of {size:d} MiB of one letter")
def export_repetitive(context, count, size):
    for letter in string.ascii_letters[:count]:
        record(context.svc, context=letter * size * MIB)
    export(context)


@given("an export of a generated run of {steps:d} steps, whose contexts add up to over {times:d} times the file")
def export_long_run(context, steps, times):
    messages, total = generate_run(steps).messages, 0
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            total += len(context.svc.get_context_bytes(record(context.svc, context=messages[:index]).decision_id))
    export(context)
    assert total > times * context.file.stat().st_size, total / context.file.stat().st_size


@then('import_file, read_archive, load_journal, verify_archive, import and verify each refuse it, naming "{limit}"')
def refuse_every_way(context, limit):
    svc, file = context.svc, context.file
    tracemalloc.start()
    context.add_cleanup(tracemalloc.stop)
    for call in (
        lambda: cleveragents.import_file(svc, file),
        lambda: cleveragents.read_archive(svc, file),
        lambda: svc.load_journal(map(json.loads, file.read_text().splitlines())),
    ):
        with raises(cleveragents.ValidationError) as caught:
            call()
        assert limit in str(caught[0]), caught[0]
    report = cleveragents.verify_archive(file)
    assert not report.ok and limit in report.problems[0], report
    for command in ("import", "verify"):
        result = run_command(context, command, file.name)
        assert result.status == 1 and limit in result.text + result.errors, result


@then("none of them took over {megabytes:d} MB of memory, or stored a plan")
def check_memory(context, megabytes):
    peak = tracemalloc.get_traced_memory()[1]
    assert peak < megabytes * 10**6, peak
    assert context.svc.list_plans() == []


@then('importing it with the default settings is refused, naming "{text}"')
@then('importing it with {setting:w} set to {value:d} is refused, naming "{text}"')
def refuse_import(context, text, setting=None, value=None):
    with raises(cleveragents.ValidationError) as caught:
        import_with(context, **({setting: value} if setting else {}))
    assert text in str(caught[0]), caught[0]


@then("importing it with {first:w} set to {one:d} and {second:w} set to {other:d} is refused for its length")
def refuse_long_line(context, first, one, second, other):
    with raises(cleveragents.ValidationError) as caught:
        import_with(context, **{first: one, second: other})
    assert "line 2: the line is over the limit" in str(caught[0]), caught[0]


@then("importing it with the default settings succeeds")
@then("importing it with {setting:w} set to {value:d} succeeds")
def accept_import(context, setting=None, value=None):
    assert import_with(context, **({setting: value} if setting else {})) == context.svc.get_head(PLAN)


@then("the command verifies it with --max-expansion {times}")
def verify_with_option(context, times):
    result = run_command(context, "verify", context.file.name, "--max-expansion", times)
    assert result.status == 0 and "is intact" in result.text, result


@when("the database loses its chunks")
def lose_chunks(context):
    context.backend.sql("DELETE FROM cleveragents_chunks")


@then('exporting the plan fails, naming "{text}"')
def refuse_export(context, text):
    with raises(cleveragents.CorruptRecordError) as caught:
        export(context)
    assert text in str(caught[0]), caught[0]
