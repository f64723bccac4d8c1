"""Steps that split a database by plan, and see which shards a call touches."""

import subprocess
import threading
import time
from contextlib import closing, nullcontext
from types import SimpleNamespace

import psycopg
from behave import given, then, when
from support import one_plan
from support.network import Proxy
from support.one_plan import PAGE, PROMPT
from support.phrases import PLAN, assert_same, assert_verifies, noise, picture, raises, record
from support.postgres import find_programs, name_of
from support.shards import only_the_shard_of, shard_of, split_by_plan
from support.stored import engine_for
from support.workers import PATIENCE, assert_holds_exactly, in_threads, service

import cleveragents

VIEW = "SELECT * FROM cleveragents_decisions ORDER BY decision_id"


def record_shared(svc, plan_id):
    decision = record(svc, plan_id=plan_id, context=[PROMPT, plan_id], metadata={"a": PAGE, "n": 1, "b": PAGE})
    return svc.record_outcome(decision.decision_id, success=True, result=PAGE)


def impatient(context):
    svc = service(context.backend.url, timeout=1)
    context.add_cleanup(svc.close)
    return svc


@given("a database of one server, in which {count:d} plans share a long prompt and a large result")
def share_content(context, count):
    backend = context.backend
    if backend.is_sharded:
        backend.url = backend.empty_url()
        backend.reopen()
    context.shared = [record_shared(context.svc, plan) for plan in [PLAN, *map(str, range(1, count))]]
    context.before_split = picture(context.svc), backend.sql(VIEW)


@when("the database is split by plan")
def split(context):
    split_by_plan(context.backend)


@when("its dump is restored into a new database")
def restore_dump(context):
    backend, dump = context.backend, context.tmp / "dump"
    subprocess.run([find_programs() / "pg_dump", backend.url, "--format=custom", "--file", dump], check=True)
    backend.url = backend.empty_url()
    subprocess.run([find_programs() / "pg_restore", "--dbname", backend.url, "--single-transaction", dump], check=True)


@then("a decision with that prompt is undone by a host's rollback, and kept by its commit")
def join_host(context):
    with engine_for(context.backend.url).connect() as host, context.backend.open() as svc:
        for end in host.rollback, host.commit:
            with svc.transaction(connection=host):
                decision = record_shared(svc, "hosted")
            end()
        assert_holds_exactly(svc, [decision], "hosted")


@when("I delete every plan")
def delete_plans(context):
    for plan in context.svc.list_plans():
        context.svc.delete_plan(plan.plan_id)


@then("each plan, context and row of the SQL view is as it was")
def check_unchanged(context):
    with context.backend.open() as cold:
        assert (picture(cold), context.backend.sql(VIEW)) == context.before_split


@when("that service records the same prompt and result in a new plan, and deletes all the others")
def record_and_delete(context):
    context.newest = record_shared(context.svc, "new")
    for decision in context.shared:
        context.svc.delete_plan(decision.plan_id)


@then("the new plan has both, and verifies")
def check_new_plan(context):
    with context.backend.open() as cold:
        assert_holds_exactly(cold, [context.newest], "new")
        assert_same(cold.get_context(context.newest.decision_id), [PROMPT, "new"])
    for table in "cleveragents_plan_chunks", "cleveragents_plan_values":
        assert_same(context.backend.sql(f"SELECT DISTINCT plan_id FROM {table}"), [("new",)], table)


@then("while every other shard is locked, each way of writing to one plan and of reading it works")
def check_one_shard(context):
    assert_same(one_plan.unlisted_methods(), [], "the methods that this does not cover")
    writer, ids, blocked = impatient(context), SimpleNamespace(folder=context.tmp), []
    with only_the_shard_of(context.backend, PLAN):
        for name, call in (one_plan.WRITES | one_plan.READS).items():
            try:
                call(writer if name in one_plan.WRITES else impatient(context), ids)
            except cleveragents.StorageError as error:
                blocked.append(f"{name}: {error}")
        # A search or a query that cannot write its index goes on without it, so that is looked at too.
        for table in "cleveragents_search", "cleveragents_facts":
            assert context.backend.sql(f"SELECT 1 FROM {table} WHERE plan_id = '{PLAN}' LIMIT 1"), f"{table} is empty"
    assert not blocked, "\n".join(blocked)


@then("while every other shard is locked, an agent is recorded, corrected, run again and replayed")
def check_agent_in_one_shard(context):
    with only_the_shard_of(context.backend, PLAN):
        assert "Globex asks" in one_plan.correct_an_agent(impatient(context))


@then("listing the plans then fails for a lock")
def check_guard(context):
    with only_the_shard_of(context.backend, PLAN), raises(cleveragents.StorageError) as caught:
        impatient(context).list_plans()
    assert "lock" in str(caught[0]), caught[0]


@then("an id that the library made in one plan is refused in each of the others")
def check_id_in_use(context):
    first, *others = context.shared
    for other in others:
        with raises(cleveragents.DuplicateDecisionError):
            record(context.svc, plan_id=other.plan_id, decision_id=first.decision_id)


@given("a new database of the cluster, to which no worker was added")
def database_without_workers(context):
    backend = context.backend
    backend.url = backend.empty_url()
    backend.sql("DROP EXTENSION citus; CREATE EXTENSION citus")
    backend.sql("SELECT citus_set_coordinator_host(?, ?)", (backend.server.host, backend.server.port))


@then('distributing is refused, naming "{words}"')
def check_refused(context, words):
    with closing(cleveragents.UnitOfWork(context.backend.url)) as database, raises(cleveragents.StorageError) as caught:
        database.distribute()
    assert words in str(caught[0]), caught[0]


@then("the journal has {count:d} shards, and the coordinator's own tables are empty")
def check_shards(context, count):
    sql = context.backend.sql
    assert_same(
        sql("SELECT count(*) FROM pg_dist_shard WHERE logicalrelid = 'cleveragents_entries'::regclass"), [(count,)]
    )
    assert_same(sql("SELECT sum(pg_relation_size(logicalrelid))::int FROM pg_dist_partition"), [(0,)], "the bytes left")


@then("a service on a worker is told to connect to the coordinator")
def check_worker_refused(context):
    url = context.backend.server.workers[0].url(name_of(context.backend.url))
    with service(url) as svc, raises(cleveragents.StorageError) as caught:
        record(svc)
    assert "connect to the coordinator" in str(caught[0]), caught[0]


@when(
    "{count:d} threads record while the database is split by plan, and its workers' connections are cut {cuts:d} times"
)
def record_through_trouble(context, count, cuts):
    backend, made, done = context.backend, {f"busy {number}": [] for number in range(count)}, threading.Event()
    cut = (
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
        f" WHERE datname = '{name_of(backend.url)}' AND backend_type = 'client backend'"
    )

    def wait_for_more():
        goals, deadline = {plan: len(own) + 2 for plan, own in made.items()}, time.monotonic() + PATIENCE
        while any(len(made[plan]) < goal for plan, goal in goals.items()) and not done.wait(0.005):
            assert time.monotonic() < deadline, "the writers did not come back"

    def make_trouble():
        wait_for_more()
        split_by_plan(backend)
        for number in range(cuts):
            wait_for_more()
            backend.server.workers[number % len(backend.server.workers)].execute(cut)
        wait_for_more()

    def write(plan):
        while not done.is_set():
            turn = len(made[plan])
            made[plan].append(record(context.svc, plan_id=plan, context=[noise(30_000, turn)] if turn % 2 else None))

    def take_part(number):
        try:
            make_trouble() if number == count else write(f"busy {number}")
        finally:
            done.set()

    in_threads(count + 1, take_part)
    context.told = made


@when('{writer} records "{choice}", and its worker is cut off and takes a second to commit')
def cut_during_slow_commit(context, writer, choice):
    backend = context.backend
    database, (shard, worker) = name_of(backend.url), shard_of(backend, PLAN)
    with psycopg.connect(worker.url(database)) as connection:
        connection.execute(f"""
            SET citus.enable_manual_changes_to_shards = on; SET citus.enable_ddl_propagation = off;
            CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1); RETURN NULL; END';
            CREATE CONSTRAINT TRIGGER dawdle AFTER INSERT ON {shard} INITIALLY DEFERRED
                FOR EACH ROW EXECUTE FUNCTION dawdle()
        """)
    proxy = Proxy(worker, backend.url)
    context.add_cleanup(proxy.close)
    through_proxy = "INSERT INTO pg_dist_poolinfo SELECT nodeid, ? FROM pg_dist_node WHERE nodeport = ?"
    backend.sql(through_proxy, (f"host=127.0.0.1 port={proxy.server_address[1]}", worker.port))
    svc = backend.reopen()
    svc.list_decisions(PLAN)
    proxy.moment = "during"
    with svc.transaction() if writer == "a block" else nullcontext():
        record(svc, choice)
    assert proxy.settled.wait(PATIENCE), "no commit was cut; is TLS off in citus.node_conninfo?"


@then("each of their plans holds exactly what its writer was told")
def check_told(context):
    with context.backend.open() as cold:
        for plan_id, made in context.told.items():
            assert_holds_exactly(cold, made, plan_id)
        assert_verifies(cold)
