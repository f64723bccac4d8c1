import asyncio

from behave import given, then, when
from support.loops import in_loop, open_async
from support.phrases import PLAN, assert_same, compact, names_of, noise, record, sha256, views
from support.values import value_of
from support.vocabulary import action

from cleveragents import Continued, export_plan, import_file


def assert_has_context(svc, decision_id, whole):
    assert_same(svc.get_context(decision_id), whole, "the context")
    assert_same(svc.get_context_bytes(decision_id), compact(whole), "the bytes")
    assert_same(svc.get_snapshot(decision_id).hot_context_hash, sha256(whole), "the hash")


@action("record {name:Name} continuing {earlier:Decision} with {messages:Value}")
@action("record {name:Name} continuing {earlier:Decision} with {messages:Value}, with {fields:Fields}")
def record_continued(context, svc, name, earlier, messages, fields=()):
    decision = record(svc, name, context=Continued(earlier, messages), **dict(fields))
    names_of(context)[name] = decision.decision_id
    return decision


@given("{name:Name} stands for {earlier:Decision} continued with {messages:Value}")
def name_continued(context, name, earlier, messages):
    names_of(context)[name] = Continued(earlier(context), messages(context))


@then("continuing each of these contexts gives the hash, bytes and value of the whole:")
def check_continued(context):
    for number, row in enumerate(context.table):
        earlier, new, whole = (value_of(context, cell) for cell in row.cells)
        first = record(context.svc, plan_id=f"plan {number}", context=earlier)
        for plan_id in (first.plan_id, PLAN):
            second = record(context.svc, plan_id=plan_id, context=Continued(first.decision_id, new))
            for svc in views(context):
                assert_has_context(svc, second.decision_id, whole)
                assert_has_context(svc, first.decision_id, earlier)


@when("I move the plan to a new store by export and import")
def move_plan(context):
    path, head = context.tmp / "moved.jsonl", context.svc.get_head(PLAN)
    export_plan(context.svc, PLAN, path)
    context.backend = context.backend.another()
    context.svc = context.backend.svc
    import_file(context.svc, path)
    assert_same(context.svc.get_head(PLAN), head, "the imported head")


@then(
    "an awaited decision that continues {earlier:Value} with {new:Value}, emptied meanwhile, "
    "has the context {whole:Value}"
)
@in_loop
async def check_copied(context, earlier, new, whole):
    aio, messages = open_async(context), new(context)
    first = await record(aio, context=earlier(context))
    # The open block keeps the call waiting until its messages have been emptied.
    async with aio.transaction():
        await record(aio)
        call = asyncio.ensure_future(record(aio, context=Continued(first.decision_id, messages)))
        await asyncio.sleep(0)
        messages[0].clear()
        messages.clear()
    assert_has_context(aio.sync, (await call).decision_id, whole(context))


@when("I record {count:d} steps that each continue the last with a message")
def record_long_conversation(context, count):
    context.messages = [{"role": "user", "content": noise(200, seed)} for seed in range(count)]
    context.ids = [record(context.svc, context={"messages": [], "model": "m"}).decision_id]
    with context.svc.transaction():
        for message in context.messages:
            context.ids.append(record(context.svc, context=Continued(context.ids[-1], [message])).decision_id)


@then("every {stride:d}th of those steps has all the messages up to its own")
def check_long_conversation(context, stride):
    for svc in views(context):
        for number in range(len(context.messages), 0, -stride):
            assert_has_context(svc, context.ids[number], {"messages": context.messages[:number], "model": "m"})
