from behave import then, when
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test
from support.machine import ServiceMachine


@when("I make {examples:d} random sequences of up to {calls:d} calls, on the store and on the model")
def run_machine(context, examples, calls):
    # Shrinking a failure takes minutes on a database.
    phases = [Phase.generate] if context.backend.url else [Phase.generate, Phase.shrink]
    limits = settings(max_examples=examples, stateful_step_count=calls, phases=phases)
    context.disagreement = None
    try:
        run_state_machine_as_test(lambda: ServiceMachine(context.backend), settings=limits)
    except AssertionError as error:
        context.disagreement = error


@then("after every call they agreed on its answer, and on the plans' decisions, contexts, trees and numbering")
def check_agreement(context):
    if context.disagreement:
        raise context.disagreement
