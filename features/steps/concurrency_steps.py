import threading
from datetime import timedelta

from behave import given, then, when
from support import races
from support.phrases import PLAN, assert_same, assert_verifies, raises, record, views
from support.workers import Worker, assert_holds_exactly, in_processes, in_threads, processes, service

import cleveragents

DEADLOCK_ONCE = """
CREATE SEQUENCE tries;
CREATE FUNCTION victim() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF nextval('tries') = 1 THEN RAISE deadlock_detected; END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER victim BEFORE INSERT ON cleveragents_entries FOR EACH ROW EXECUTE FUNCTION victim()
"""


def open_service(context, url):
    svc = service(url)
    context.add_cleanup(svc.close)
    return svc


def together(count, job):
    barrier = threading.Barrier(count)
    return in_threads(count, lambda number: (barrier.wait(), job(number))[1])


@when("{count:d} processes record in one plan without a pause until each has had its share")
def compete_in_processes(context, count):
    made = in_processes(context, count, races.compete, context.backend.url, processes.RawArray("i", count))
    context.acknowledged = [decision for own in made for decision in own]


@when("{count:d} threads {doing} one plan without a pause until each has had its share")
def compete_in_threads(context, count, doing):
    svc, counts, in_blocks = context.svc, [0] * count, {"record in": False, "run transactions on": True}[doing]
    made = together(count, lambda number: races.write_greedily(svc, number, counts, in_blocks=in_blocks))
    context.acknowledged = [decision for own in made for decision in own]


@then("the plan holds exactly what was acknowledged, numbered without gaps")
def check_acknowledged(context):
    assert context.acknowledged
    for svc in views(context):
        assert_holds_exactly(svc, context.acknowledged)


@when("{count:d} threads each record in a plan of their own, without a pause until each has had its share")
def compete_for_connections(context, count):
    svc, counts = context.svc, [0] * count
    context.made_by_thread = together(count, lambda number: races.write_greedily(svc, number, counts, f"plan-{number}"))


@then("each thread's plan holds exactly what was acknowledged, numbered without gaps")
def check_own_plans(context):
    for number, own in enumerate(context.made_by_thread):
        assert_holds_exactly(context.svc, own, f"plan-{number}")


@when("{count:d} processes open an empty database together and record in it, {rounds:d} times over")
def open_in_processes(context, count, rounds):
    urls = [context.backend.empty_url() for _ in range(rounds)]
    made = in_processes(context, count, races.open_together, urls)
    context.made_in = [(open_service(context, url), own) for url, *own in zip(urls, *made, strict=True)]


@when("{count:d} threads each open an empty database at the same moment and record in it")
def migrate_in_threads(context, count):
    services = [open_service(context, context.backend.empty_url()) for _ in range(count)]
    made = together(count, lambda number: [record(services[number])])
    context.made_in = list(zip(services, made, strict=True))


@then("each of those databases holds exactly what was acknowledged, numbered without gaps")
def check_databases(context):
    for svc, made in context.made_in:
        assert_holds_exactly(svc, made)


@when("{count:d} processes keep making and deleting plans that share their prompts, and reading them back")
def share_prompts(context, count):
    in_processes(context, count, races.share_prompts, context.backend.url)


@then("no shared content is left in the database")
def check_no_chunks(context):
    for table in ("cleveragents_chunks", "cleveragents_chunk_uses"):
        assert_same(context.backend.sql(f"SELECT count(*) FROM {table}"), [(0,)], table)


@when("{count:d} processes record, erase and search together, each finding exactly what it has left standing")
def race_searches(context, count):
    left = in_processes(context, count, races.write_erase_and_search, context.backend.url)
    context.standing = sorted(each for own in left for each in own)


@then("a search finds exactly what they left, and the index forgets it when the plans are deleted")
def check_index(context):
    found = context.svc.search_decisions("shared", limit=10_000)
    assert_same(sorted(each.decision_id for each in found), context.standing, "the search")
    indexed = "SELECT * FROM cleveragents_search"
    if context.backend.name == "sqlite":
        context.backend.sql("CREATE VIRTUAL TABLE terms USING fts5vocab(cleveragents_search, 'row')")
        indexed = "SELECT * FROM terms"
    assert context.backend.sql(indexed), "nothing was indexed"
    for plan in context.svc.list_plans():
        assert_verifies(context.svc, plan.plan_id)
        context.svc.delete_plan(plan.plan_id)
    assert_same(context.backend.sql(indexed), [], "the index")


@then("reading on in the block reports the duplicate, and ending it says that nothing was kept")
def check_spoiled_block(context):
    with raises(cleveragents.DuplicateDecisionError):
        context.svc.list_plans()
    with raises(cleveragents.StorageError, "ending the block") as caught:
        context.blocks.pop().__exit__(None, None, None)
    assert "none of it was kept" in str(caught[0]), caught[0]


@given("the server undoes the next insert as a deadlock's victim")
def pick_victim(context):
    context.backend.add_trigger(DEADLOCK_ONCE)


@given("a second service that waits only {seconds:g} seconds for a lock")
def open_impatient_service(context, seconds):
    context.impatient_work = cleveragents.UnitOfWork(context.backend.url, timeout=seconds)
    context.impatient = cleveragents.DecisionService(unit_of_work=context.impatient_work)
    context.add_cleanup(context.impatient.close)


@when("another process takes the lock file")
def take_lock_file(context):
    # The process lets go once our end of the pipe is closed, so the scenario keeps it.
    context.lock_pipe, theirs = processes.Pipe()
    context.lock_holder = Worker(context, races.hold_the_write_lock, context.backend.path, theirs)
    context.lock_pipe.recv()


@then('the second service can neither record, prune nor compact, and says that it lacks the "{words}"')
def check_lock_file(context, words):
    svc = context.impatient
    for write in (lambda: record(svc), lambda: svc.prune(timedelta(0)), context.impatient_work.compact):
        with raises(cleveragents.StorageError) as caught:
            write()
        assert words in str(caught[0]), caught[0]


@when("the process with the lock file is killed")
def kill_lock_holder(context):
    context.lock_holder.kill()


@then("the second service records the plan's next decision")
def check_writes_again(context):
    assert_same(record(context.impatient).sequence_number, context.impatient.get_next_sequence(PLAN) - 1)
