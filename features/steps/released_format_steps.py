import base64
import gzip
import json
import shutil

from behave import given, then, when
from support import format_2
from support.phrases import assert_same, assert_verifies
from support.schemas import FIXTURES, checksums, migrate, schema_of
from support.searched_fixture import as_format_1

from cleveragents import DecisionService, UnitOfWork, import_file
from cleveragents.infrastructure.database.tables import REVISIONS

FIRST_BYTES = {"equal": b"", "a continuation": b"\0", "one edit": b"\2", "chunks": b"\3", "two edits": b"\4"}


def expected(version):
    return json.loads(gzip.decompress((FIXTURES / f"format-{version}" / "expected.json.gz").read_bytes()))


@given("a copy of the database that format {version:d} wrote")
def open_old_database(context, version):
    copy = shutil.copy(FIXTURES / f"format-{version}" / "decisions.sqlite", context.tmp)
    context.svc = DecisionService(unit_of_work=UnitOfWork(copy, create=False))
    context.add_cleanup(context.svc.close)


@given("I import the export that format {version:d} wrote")
def import_old_export(context, version):
    import_file(context.svc, FIXTURES / f"format-{version}" / "plan.jsonl")


@then("it holds all that format {version:d} stored, and verifies against the head saved then")
def holds_everything(context, version):
    svc, saved = context.svc, expected(version)
    context.saved = saved
    decisions = svc.list_decisions(saved["plan_id"])
    for decision, fields, seen in zip(decisions, saved["decisions"], saved["contexts"], strict=True):
        found = as_format_1(decision)
        assert_same({name: found[name] for name in fields}, fields)
        assert_same(svc.get_context(decision.decision_id), seen)
    assert [decision.decision_id for decision in svc.search_decisions("societe")] == saved["found"] != []
    assert svc.get_head(saved["plan_id"]) == saved["head"]
    assert_verifies(svc, saved["plan_id"], saved["head"])


@then("its run is reused, and the plan can be added to and erased from")
def carries_on(context):
    svc, plan_id = context.svc, context.saved["plan_id"]
    run = svc.run(plan_id)
    vendor = run.decide("vendor", "Which vendor?", str, "Initech")
    email = run.act("email", str.upper, vendor, irreversible=True)
    assert vendor.reused and email.reused and email.value == "INITECH"
    svc.record_decision(plan_id, "response", "Anything else?", "No", context=context.saved["contexts"][10])
    svc.delete_decision(context.saved["decisions"][0]["decision_id"])
    assert_verifies(svc, plan_id, context.saved["head"])


@when("I read the entries that format {version:d} exported")
def read_old_entries(context, version):
    exports = [(FIXTURES / "format-1" / "plan.jsonl").read_bytes()] if version == 1 else format_2.exports()
    records = (json.loads(line) for export in exports for line in export.splitlines())
    context.old_entries = [record for record in records if "position" in record]


@then('their kinds are "{kinds}"')
def check_kinds(context, kinds):
    assert_same({entry["kind"] for entry in context.old_entries}, set(kinds.split(", ")))


@then('among them are contexts stored as "{forms}"')
def check_forms(context, forms):
    starts = {base64.b64decode(each["context_delta"])[:1] for each in context.old_entries if "context_delta" in each}
    assert starts >= {FIRST_BYTES[form] for form in forms.split(", ")}, starts


@then('its schema is the one that today\'s migrations make up to revision "{revision}"')
def check_schema(context, revision):
    frozen, made = schema_of(context.backend.url), schema_of(migrate(context.backend.empty_url(), revision))
    assert frozen
    for name in frozen | made:
        assert made.get(name) == frozen.get(name), f"{name} was {frozen.get(name)}, and is now {made.get(name)}"


@then("each migration and its format's fixtures have the checksums that were saved with them")
def check_checksums(context):
    for version in map(int, REVISIONS):
        saved = (FIXTURES / f"format-{version}.sha256").read_text()
        changed = {line.split()[1] for line in {*saved.splitlines()} ^ {*checksums(version).splitlines()}}
        assert not changed, f"{sorted(changed)} changed; see 'Changing the stored format' in docs/architecture.md"
