import re
import subprocess
import sys

from behave import given, then, when

FIXTURE = """
import pytest

@pytest.fixture
def agent(decision_service):
    return lambda: decision_service.record_decision({plan_id!r}, "response", "Which?", {choice!r})
"""


def add_to_file(context, source):
    with (context.tmp / "test_agent.py").open("a") as file:
        print(source, file=file)


def add_test(context, fixture, *lines):
    context.test_count = getattr(context, "test_count", 0) + 1
    add_to_file(context, "\n    ".join([f"def test_{context.test_count}({fixture}):", *lines]))


@given('a test that records "{choice}" in the plan "{plan_id}" and passes')
def add_passing_test(context, choice, plan_id):
    call = f"decision_service.record_decision({plan_id!r}, 'response', 'Which?', {choice!r})"
    add_test(context, "decision_service", call)


@given('a test that records "{choice}" in the plan "{plan_id}" through a fixture of its own, and fails')
def add_failing_test(context, choice, plan_id):
    add_to_file(context, FIXTURE.format(plan_id=plan_id, choice=choice))
    add_test(context, "agent", "agent()", "assert False")


@given("a test that passes only if its service has no plans")
def add_freshness_test(context):
    add_test(context, "decision_service", "assert decision_service.list_plans() == []")


@given("a test that closes its service and fails")
def add_closing_test(context):
    add_test(context, "decision_service", "decision_service.close()", "assert False")


@given("a test that fails without asking for a service")
def add_unrelated_test(context):
    add_test(context, "", "assert False")


@given("a test that passes only if the plugin is active and these are the library's only loaded modules:")
def add_import_test(context):
    modules = {row["module"] for row in context.table}
    add_test(
        context,
        "pytestconfig",
        "import sys",
        "assert pytestconfig.pluginmanager.has_plugin('cleveragents')",
        f"assert {{name for name in sys.modules if name.startswith('cleveragents.')}} == {modules!r}",
    )


@when("pytest runs those tests")
def step_pytest(context):
    command = [sys.executable, "-m", "pytest", "-p", "no:langsmith_plugin", "-p", "no:anyio"]
    context.report = subprocess.run(command, cwd=context.tmp, capture_output=True, text=True, timeout=120).stdout


@then('pytest reports "{summary}"')
def step_summary(context, summary):
    assert re.search(rf"= {summary}(, \d+ warnings?)? in ", context.report), context.report


@then('pytest\'s report says "{text}"')
def step_says(context, text):
    assert text in context.report, context.report


@then('pytest\'s report has one tree, of "{plan_id}", which shows "{text}"')
def step_tree(context, plan_id, text):
    _, *trees = context.report.split("Decisions in ")
    assert len(trees) == 1 and trees[0].startswith(repr(plan_id)) and text in trees[0], context.report
