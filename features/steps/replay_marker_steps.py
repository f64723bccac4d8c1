"""Steps that run pytest on a small project, whose agent is on a real framework and has a service of its own."""

import os
import subprocess
import sys
import textwrap

from behave import given, then, when
from support.model_server import Call, ModelServer, Reply

APP = """
from pathlib import Path
from pydantic_ai import Agent
from cleveragents import DecisionService, Settings
from cleveragents.integrations.pydantic_ai import DecisionRecorder

def refund(order: int) -> str:
    with Path("refunds.txt").open("a") as file:
        print(order, file=file)
    return "refunded"

svc = DecisionService({settings})
agent = Agent("openai-chat:gpt-4.1", instructions={prompt!r}, tools=[refund], capabilities=[DecisionRecorder(svc)])
"""
HEADER = """
from unittest import IsolatedAsyncioTestCase
import pytest
from pydantic_ai.usage import UsageLimits
from app import agent
"""
TEST = """
@pytest.mark.replay("incidents/order-17.jsonl")
def test_refund(decision_service):
    assert agent.run_sync("Refund order 17").output == "Refunded."
    assert [call.call.name for call in decision_service.list_effects("order-17")] == ["refund"]
"""


def script(request):
    return Reply("Refunded.") if request.tool_results else Reply(calls=[Call("refund", {"order": 17})])


def recording(context):
    return context.tmp / "tests/incidents/order-17.jsonl"


def run_pytest(context, *options, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    environment = inherited | {"NO_PROXY": "127.0.0.1", "OPENAI_BASE_URL": f"{context.model_url}/v1", **variables}
    command = [sys.executable, "-B", "-m", "pytest", "-p", "no:langsmith_plugin", "--strict-markers", *options]
    done = subprocess.run(command, cwd=context.tmp, env=environment, capture_output=True, text=True, timeout=120)
    context.report = done.stdout + done.stderr


@given('the app\'s agent is told "{prompt}"')
def write_app(context, prompt, settings=""):
    (context.tmp / "app.py").write_text(APP.format(prompt=prompt, settings=settings))


@given("the app's own service redacts")
def write_redacting_app(context):
    write_app(context, "Be brief.", "Settings(redact=str.upper)")


@given("the app's tests are:")
def write_tests(context, source=None):
    (context.tmp / "tests").mkdir(exist_ok=True)
    (context.tmp / "tests/test_app.py").write_text(HEADER + textwrap.dedent(source or context.text))


@given("a further file of tests has:")
def write_further_tests(context):
    (context.tmp / "tests/test_other.py").write_text(context.text)


@given('an app whose agent is told "{prompt}", and whose test of a refund was recorded with --record-replays')
def recorded_app(context, prompt):
    write_app(context, prompt)
    write_tests(context, TEST)
    # Starting pytest takes seconds, so the scenarios share one recording.
    if not hasattr(context.feature, "recording"):
        record(context)
        assert "= 1 passed" in context.report, context.report
        context.feature.recording = recording(context).read_bytes(), context.model_url
        (context.tmp / "refunds.txt").unlink()
    context.recorded, context.model_url = context.feature.recording
    recording(context).parent.mkdir(exist_ok=True)
    recording(context).write_bytes(context.recorded)


@when("pytest records them anew")
def record(context):
    with ModelServer(script) as server:
        context.model_url = server.url
        run_pytest(context, "--record-replays", OPENAI_API_KEY="dummy")


@when("pytest runs them with no key, and with the model's server stopped")
def run_offline(context):
    run_pytest(context)


@then("the app has made no refund")
def no_refund(context):
    assert not (context.tmp / "refunds.txt").exists()


@then("the recording is as it was")
def recording_is_kept(context):
    assert [each.read_bytes() for each in recording(context).parent.iterdir()] == [context.recorded]


@then('the app also has the recording "{path}"')
def further_recording(context, path):
    assert (context.tmp / path).stat().st_size


@then("pytest's report has these lines:")
def report_lines(context):
    assert context.text in context.report, context.report
