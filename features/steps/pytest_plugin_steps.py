import subprocess
import sys

from behave import then, when


@when("pytest runs this file")
def step_pytest(context):
    (context.tmp / "test_agent.py").write_text(context.text)
    command = [sys.executable, "-m", "pytest", "-p", "no:langsmith_plugin", "-p", "no:anyio"]
    context.report = subprocess.run(command, cwd=context.tmp, capture_output=True, text=True, timeout=120).stdout


@then('pytest reports "{summary}"')
def step_summary(context, summary):
    assert f"= {summary} in " in context.report, context.report


@then('pytest\'s report says "{text}"')
def step_says(context, text):
    assert text in context.report, context.report


@then('pytest\'s report has one tree, of "{plan_id}", which shows "{text}"')
def step_tree(context, plan_id, text):
    _, *trees = context.report.split("Decisions in ")
    assert len(trees) == 1 and trees[0].startswith(repr(plan_id)) and text in trees[0], context.report
