import io
import runpy
from importlib.machinery import PathFinder
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import hypothesis
from behave import given, then, when
from hypothesis import strategies
from support.phrases import raises

ROOT = Path(__file__).resolve().parents[2]


@when('a Python started in the checkout looks there for "{names}"')
def find_in_checkout(context, names):
    context.module_specs = [PathFinder.find_spec(name, [str(ROOT)]) for name in names.split(", ")]


@then("it finds only folders that give way to an installed package")
def check_shadows(context):
    # A folder without __init__.py has no origin.
    assert all(spec.origin is None for spec in context.module_specs), context.module_specs


@given("a property that holds only for numbers below {limit:d}")
def make_property(context, limit):
    @hypothesis.given(strategies.integers(0, 10 * limit))
    def is_small(number):
        assert number < limit

    context.false_property = is_small


@when("a step fails on that property")
def fail_on_property(context):
    with raises(AssertionError) as caught:
        context.false_property()
    after_step = runpy.run_path(ROOT / "features" / "environment.py")["after_step"]
    with mock.patch("sys.__stdout__", io.StringIO()) as shown:
        after_step(context, SimpleNamespace(exception=caught[0]))
    context.step_report = shown.getvalue()


@then('the step\'s report shows "{text}"')
def check_counterexample(context, text):
    assert text in context.step_report, context.step_report
