from contextlib import contextmanager
from contextvars import ContextVar

import sqlalchemy as sa
from behave import given, then, when
from support.hosts import host_engine, in_another_thread, listed, open_service
from support.phrases import assert_same, assert_verifies, raises, record

from cleveragents import DecisionNotFoundError

TENANT = ContextVar("tenant")
# A write that is wrongly blocked gives up after this many seconds.
TIMEOUT = 5


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def set_at_checkout(engine, fallback):
    @sa.event.listens_for(engine, "checkout")
    def choose(driver, *_):
        with driver.cursor() as cursor:
            cursor.execute(f"SET search_path TO {quoted(TENANT.get())}{fallback}")


def set_at_begin(engine):
    @sa.event.listens_for(engine, "begin")
    def choose(connection):
        connection.exec_driver_sql(f"SET LOCAL search_path TO {quoted(TENANT.get())}")


@contextmanager
def acting_for(context, tenant):
    token = TENANT.set(tenant)
    try:
        yield context.tenant_services[tenant]
    finally:
        TENANT.reset(token)


def public_rows(context):
    tables = context.backend.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")
    return {name: context.backend.sql(f"SELECT t::text FROM public.{name} t ORDER BY 1") for (name,) in tables}


@given("a host on {driver} that picks the schema of \"{first}\" or '{second}' by {way}")
def set_up_tenants(context, driver, first, second, way):
    tenants, fallback = (first, second), ", public" if way.endswith("a used public") else ""
    if fallback:
        record(context.svc, "walrus puffin", plan_id="order")
    else:
        context.backend.url = context.backend.empty_url()
    for tenant in tenants:
        context.backend.sql(f"CREATE SCHEMA {quoted(tenant)}")
    context.public_rows = public_rows(context)
    engine = host_engine(context, context.backend.url, driver)
    if way == "schema_translate_map":
        context.tenant_services = {
            tenant: open_service(
                context, engine.execution_options(schema_translate_map={None: tenant}), timeout=TIMEOUT
            )
            for tenant in tenants
        }
        return
    if way == "SET LOCAL at begin":
        set_at_begin(engine)
    else:
        set_at_checkout(engine, fallback)
    context.tenant_services = dict.fromkeys(tenants, open_service(context, engine, timeout=TIMEOUT))


@when("the tenants take turns to record:")
def record_for_tenants(context):
    for turn in range(max(int(row["times"]) for row in context.table)):
        for row in context.table:
            if turn < int(row["times"]):
                with acting_for(context, row["tenant"]) as svc:
                    record(svc, row["choice"], plan_id=row["plan"], context=[row["choice"]] * 1000)


@when('the tenant "{tenant}" deletes its plan "{plan_id}"')
def delete_for_tenant(context, tenant, plan_id):
    with acting_for(context, tenant) as svc:
        svc.delete_plan(plan_id)


@when('"{tenant}" records "{choice}" in the plan "{plan_id}" while "{holder}" has "{held}" uncommitted in its own')
def record_beside_a_transaction(context, tenant, choice, plan_id, holder, held):
    def record_as(name, option):
        with acting_for(context, name) as svc:
            record(svc, option, plan_id=plan_id, context=[option] * 1000)

    with acting_for(context, holder) as svc, svc.transaction():
        record_as(holder, held)
        in_another_thread(lambda: record_as(tenant, choice))


@then("each tenant's schema, plans and search hold only its own:")
def check_tenants(context):
    owners = {}
    for row in context.table:
        tenant, choice, count = row["tenant"], row["choice"], int(row["decisions"])
        with acting_for(context, tenant) as svc:
            assert_same([plan.plan_id for plan in svc.list_plans()], listed(row["plans"]), f"{tenant}'s plans")
            decisions = [each for plan_id in listed(row["plans"]) for each in svc.list_decisions(plan_id)]
            assert_same([each.chosen_option for each in decisions], [choice] * count, f"{tenant}'s decisions")
            assert_same(svc.get_context(decisions[-1].decision_id), [choice] * 1000)
            assert_same(len(svc.search_decisions(choice, limit=100)), count, f"{tenant}'s search")
            assert_same(svc.search_decisions(row["never finds"]), [], f"{tenant}'s search")
            for plan_id in listed(row["plans"]):
                assert_verifies(svc, plan_id)
        stored = context.backend.sql(f"SELECT chosen_option FROM {quoted(tenant)}.cleveragents_decisions")
        assert_same(stored, [(choice,)] * count, f"{tenant}'s schema")
        owners[tenant] = decisions[-1].decision_id
    for stranger, decision_id in zip(reversed(owners), owners.values(), strict=True):
        with acting_for(context, stranger) as svc, raises(DecisionNotFoundError, "reading another tenant's id"):
            svc.get_decision(decision_id)


@then("the public schema is as the host left it")
def check_public(context):
    assert_same(public_rows(context), context.public_rows, "the public schema")
