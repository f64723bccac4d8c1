"""Pydantic AI is imported inside the steps, because Behave loads this file even where it is not installed."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from behave import given, then, when

import cleveragents


def buyers():
    return import_module("support.frameworks.pydantic_ai_buyer")


def attempt(context, work):
    """Keeps what came of it, and how many requests reached the provider meanwhile."""
    before = len(context.buyer.server.exchanges)
    try:
        context.came = work()
    except Exception as error:
        context.came = error
    context.requests = len(context.buyer.server.exchanges) - before


def in_block(context, block, mode="run"):
    def work():
        with block as again:
            context.turns = again.user_turns
            return context.buyer.run(context.svc, context.turns, mode)

    attempt(context, work)


def ending(came):
    return (type(came).__name__, str(came)) if isinstance(came, Exception) else came


def standing(svc):
    active = svc.list_active("order")
    names = {each.decision_id: each.chosen_option for each in active}
    return sorted(
        (each.chosen_option, names.get(each.parent_decision_id, ""), str(each.outcome and each.outcome.result))
        for each in active
    )


def last_call(context, tool):
    return [each for each in context.svc.list_active("order") if each.call and each.call.name == tool][-1]


@given("a Pydantic AI buyer on {api:w} whose model calls {tools}")
def step_buyer(context, api, tools):
    context.buyer = buyers().Buyer(api, [] if tools == "no tool" else tools.split(" and "))
    context.add_cleanup(context.buyer.server.start().stop)


@given("the buyer's quote tool {behaves}")
def step_behaviour(context, behaves):
    context.buyer.behaviour = buyers().BEHAVIOURS[behaves]


@given("a quote also {acts}")
def step_run_change(context, acts):
    context.buyer.also = acts


@given("the buyer leaves its history to the provider")
def step_server_state(context):
    context.buyer.settings = {"openai_previous_response_id": "auto"}


@given("the buyer allows no retries")
def step_no_retries(context):
    context.buyer.retries = 0


@given("a quote {pauses}, and the buyer's manager {verdict:w}")
def step_approval(context, pauses, verdict):
    context.buyer.approval, context.buyer.verdict = pauses, verdict


@given('the buyer\'s manager adds the note "{note}"')
@when('the buyer\'s manager adds the note "{note}"')
def step_note(context, note):
    context.buyer.note = note


@when("the buyer's manager now {verdict:w}")
def step_other_verdict(context, verdict):
    context.buyer.verdict = verdict


@given("the buyer has a capability that {acts}")
def step_capability(context, acts):
    context.buyer.capabilities.append(acts)


@given("the buyer's first model is down, and a {fallback:w} has a spare")
def step_fallback(context, fallback):
    context.buyer.fallback = fallback


@given("the buyer's output is an offer")
def step_structured(context):
    context.buyer.output_type = buyers().Offer


@given("the buyer's output function {acts}")
def step_output_function(context, acts):
    context.buyer.output_function = acts


@given("the buyer's usage limits are {limits}")
@when("the buyer's usage limits are {limits}")
def step_limits(context, limits):
    context.buyer.limits = import_module("pydantic_ai").UsageLimits(**json.loads(limits))


@given("the buyer's provider {state} after the tools have run")
@when("the buyer's provider {state} after the tools have run")
def step_outage(context, state):
    context.buyer.is_down = {"fails": True, "works": False}[state]


@given('the buyer\'s service redacts "{word}"')
def step_redacts(context, word):
    context.svc = cleveragents.DecisionService(cleveragents.Settings(redact=lambda text: text.replace(word, "[x]")))


@when("the buyer loses its recorder")
def step_no_recorder(context):
    context.buyer.has_recorder = False


@given("the buyer was recorded through {mode:w} for {orders}")
def step_recorded(context, mode, orders):
    context.turns = re.findall('"(.*?)"', orders)
    attempt(context, lambda: context.buyer.run(context.svc, context.turns, mode))
    context.recorded, context.questions = context.came, context.buyer.questions


@when('the vendor in the buyer\'s {tool:w} call is corrected to "{vendor}"')
def step_correct_arguments(context, tool, vendor):
    context.svc.correct_decision(last_call(context, tool).decision_id, arguments={"vendor": vendor}, reason="Wrong")
    context.buyer.planned = {("arguments", tool): vendor}


@when('the result of the buyer\'s {tool:w} call is corrected to "{result}"')
def step_correct_result(context, tool, result):
    context.svc.correct_decision(last_call(context, tool).decision_id, result=result, reason="Wrong")
    context.buyer.planned = {("result", tool): result}


@when('the buyer\'s reply about {vendor:w} is corrected to "{text}"')
def step_correct_reply(context, vendor, text):
    reply = next(each for each in context.svc.list_active("order") if f"{vendor} asks" in each.chosen_option)
    context.svc.correct_decision(reply.decision_id, text, "Wrong")
    context.buyer.planned = {("reply", vendor): text}


@when('the buyer\'s order "{old}" is corrected to "{new}"')
def step_correct_order(context, old, new):
    (order,) = [each for each in context.svc.list_active("order") if each.chosen_option == old]
    context.svc.correct_decision(order.decision_id, new, "Wrong")


@when("the buyer is replayed through {mode:w}")
def step_replay(context, mode):
    in_block(context, context.svc.replay("order"), mode)


@when("the buyer is re-run through {mode:w}")
@when("the buyer is re-run through {mode:w} with {options}")
def step_rerun(context, mode, options="{}"):
    in_block(context, context.svc.rerun("order", **json.loads(options)), mode)


@when("the buyer is replayed in a thread pool of the program's own")
def step_thread_pool(context):
    def work():
        with context.svc.replay("order"), ThreadPoolExecutor() as pool:
            return pool.submit(context.buyer.run, context.svc, context.turns, "run").result()

    attempt(context, work)


@when("the buyer records another service's run in a thread while its plan is replayed")
def step_concurrent(context):
    def work():
        with context.svc.replay("order"), ThreadPoolExecutor() as pool:
            context.buyer.run(context.svc, context.turns, "run")
            return pool.submit(context.buyer.run, cleveragents.DecisionService(), context.turns, "run").result()

    attempt(context, work)


@then("the buyer ends as it did when recorded, with no request and no tool")
def step_as_recorded(context):
    assert ending(context.came) == ending(context.recorded), (context.came, context.recorded)
    assert context.buyer.questions == context.questions, context.buyer.questions
    step_cost(context, 0, "nothing")


@then('the buyer\'s last output has "{words}"')
def step_output(context, words):
    if isinstance(context.came, Exception):
        raise context.came
    assert words in repr(context.came[0][-1][0]), context.came


@then('the buyer is stopped by {error:w}, saying "{words}"')
def step_stopped(context, error, words):
    assert type(context.came).__name__ == error and words in str(context.came), repr(context.came)


@then("the buyer made {count:d} request(s) and ran {tools}")
def step_cost(context, count, tools):
    expected = (count, [] if tools == "nothing" else tools.split(", "))
    assert (context.requests, sorted(context.buyer.ran)) == expected, (
        context.requests,
        context.buyer.ran,
        context.came,
    )


@then("the buyer's plan stands as a fresh run would leave it, and replays")
def step_like_fresh(context):
    buyer, came, fresh = context.buyer, context.came, cleveragents.DecisionService()
    buyer.instead = getattr(buyer, "planned", {})
    assert buyer.run(fresh, context.turns, "run") == came, came
    # A corrected result is stored as the person gave it, before any hook.
    assert buyer.capabilities or standing(context.svc) == standing(fresh), (standing(context.svc), standing(fresh))
    step_replay(context, "run")
    assert context.came == came, context.came
    step_cost(context, 0, "nothing")


@then('the provider was last sent the thinking signature and "{words}"')
def step_signature(context, words):
    body = json.dumps(context.buyer.server.exchanges[-1].request.body)
    assert "c2lnbmVk" in body and words in body, body
