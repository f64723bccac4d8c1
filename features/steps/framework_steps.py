import asyncio
import gc
import json
import logging
import re
from importlib import import_module
from logging.handlers import BufferingHandler
from unittest import TestCase

from behave import given, then, use_step_matcher, when
from support import frameworks
from support.frameworks import KEY, MODEL, USAGE, Turn
from support.outlines import assert_outline, decisions_of, outline

import cleveragents
from benchmarks.workloads import generate_run, load_runs
from cleveragents.application.conversation.conversation import Conversation
from cleveragents.application.conversation.mapping import group_turns
from cleveragents.codec.credentials import without_credentials


def watched(context):
    """The scenario's service, noting each public method that is looked up on an event loop."""
    context.on_loop = on_loop = []

    class Watched(type(context.svc)):
        def __getattribute__(self, name):
            value = super().__getattribute__(name)
            if name[0] != "_" and callable(value) and asyncio._get_running_loop():
                on_loop.append(name)
            return value

    context.svc.__class__ = Watched
    return context.svc


def capture_log(context):
    context.log = BufferingHandler(1000)
    logging.getLogger("cleveragents").addHandler(context.log)
    context.add_cleanup(logging.getLogger("cleveragents").removeHandler, context.log)


def model_turns(context):
    kinds = ("tool_invocation", "response", "error_recovery")
    return group_turns(d for d in decisions_of(context.svc) if d.decision_type in kinds)


def named(context, option):
    (decision,) = (d for d in decisions_of(context.svc) if d.chosen_option == option)
    return decision


use_step_matcher("re")


@given(
    r"an agent on (?P<framework>LangGraph|Pydantic AI|OpenAI Agents)(?: with (?P<extras>[a-z ]+))?"
    r"(?P<no_plan>, recorded without a plan id)?(?P<logs>, whose recorder only logs failures)?"
)
def step_agent(context, framework, extras, no_plan, logs):
    context.framework, context.tool_runs = framework, []

    def weather(city: str) -> str:
        """The weather in a city."""
        waiting = [d.chosen_option for d in decisions_of(context.svc) if not d.outcome]
        context.tool_runs.append(f'weather(city="{city}")' in waiting)
        if city == "Atlantis":
            raise LookupError("no such city")
        return f"sunny in {city}"

    def book(seats: int) -> str:
        """Book seats."""
        return f"booked {seats}"

    capture_log(context)
    context.recorder = frameworks.recorder_class(framework)(
        watched(context), plan_id=None if no_plan else "plan", on_error="log" if logs else "raise"
    )
    extras = (extras or "").split(" and ")
    context.driver = frameworks.driver_class(framework)(context.recorder, [weather, book], extras=extras)


use_step_matcher("parse")


@given('a service that refuses whatever mentions "{word}"')
def step_refusing_service(context, word):
    def redact(text):
        if word in text:
            raise RuntimeError(text)
        return text

    context.svc = cleveragents.DecisionService(cleveragents.Settings(redact=redact))
    context.add_cleanup(context.svc.close)


@given('its model answers "{text}" with')
def step_script(context, text):
    for number, row in enumerate(context.table):
        calls = [
            (f"call-{number}-{place}", name, {key: int(value) if value.isdigit() else value} if key else {})
            for place, (name, key, value) in enumerate(re.findall(r"(\w+)\((\w*)=?(\w*)\)", row.get("calls", "")))
        ]
        error = ConnectionError(f"refused the key {KEY}") if row.get("fails") else None
        turn = Turn(row.get("text", ""), calls, row.get("reasoning") or None, error, bool(row.get("searches")))
        context.driver.script[text].append(turn)


@given("before each later request, its first call is changed in place to hold")
def step_notes(context):
    context.driver.notes += [json.loads(row["data"]) for row in context.table]
    context.recorded_notes = [row["recorded as"] or row["data"] for row in context.table]


@then("each later context holds that data to the letter")
def step_notes_recorded(context):
    _, *later = model_turns(context)
    for (decision, *_), note in zip(later, context.recorded_notes, strict=True):
        recorded = json.dumps(context.svc.get_context(decision.decision_id), ensure_ascii=False)
        assert note in recorded, f"{note} is not in {recorded}"


@given("its model echoes whatever it is told")
def step_echo(context):
    context.driver.next_turn = lambda text, request: Turn(f"{text}!")


@when('the agent is run {mode} on "{text}"')
def step_run(context, mode, text):
    context.mode, context.answer = mode, context.driver.run(text, mode)


@when('the agent is shown an image with "{text}"')
def step_image(context, text):
    context.driver.run(text, image=True)


@when('the agent is told "{text}" in the thread "{thread}"')
def step_thread(context, text, thread):
    context.driver.run(text, thread=thread)


@when('the waiting call is approved in the thread "{thread}"')
def step_approve(context, thread):
    context.driver.run(None, thread=thread, approve=True)


@when('the agent fails on "{text}"')
def step_fails(context, text):
    try:
        context.driver.run(text, "sync" if "retry" in context.driver.extras else "async")
    except Exception as error:
        context.run_error = error
    else:
        raise AssertionError("the run ended well")


@when("the recording process restarts")
def step_restart(context):
    context.backend.reopen()
    # The agent keeps its recorder, which is made anew on the new service.
    vars(context.recorder).clear()
    context.recorder.__init__(context.svc)


@when("{count:d} runs with the same call ids go at once")
def step_concurrent(context, count):
    context.cities = [f"city{number}" for number in range(count)]
    for city in context.cities:
        context.driver.script[city] += [Turn("", [("call", "weather", {"city": city})]), Turn(f"{city}!")]

    async def run_all():
        await asyncio.gather(*map(context.driver.run_async, context.cities))

    asyncio.run(run_all())


@when("a run of {short:d} steps and one of {long:d} are replayed through {framework}")
def step_replay_two(context, short, long, framework):
    context.sizes = []
    for steps in (1, short, long):
        path = context.tmp / f"replay-{steps}.db"
        with cleveragents.DecisionService(unit_of_work=cleveragents.UnitOfWork(path)) as svc:
            recorder = frameworks.recorder_class(framework)(svc, "plan")
            driver, task = frameworks.replay(framework, generate_run(steps).messages, recorder)
            driver.run(task)
            contexts = [svc.get_context_bytes(d.decision_id) for d in svc.list_decisions("plan", after=0)]
            assert len(contexts) == steps
        context.sizes.append(path.stat().st_size)
    context.context_bytes = sum(map(len, contexts))


@when("the shortest of the long real runs is replayed through {framework}")
def step_replay_real(context, framework):
    messages = min((run.messages for run in load_runs("long", context.runs)), key=len)
    recorder = frameworks.recorder_class(framework)(context.svc, "plan")
    context.driver, task = frameworks.replay(framework, messages, recorder, keep_requests=True)
    context.driver.run(task)
    context.backend.reopen()
    assert len(context.driver.received) == sum(message["role"] == "assistant" for message in messages)


@then("the longer replay takes at most {factor:d} times the space, and every context comes back")
def step_linear(context, factor):
    empty, short, long = context.sizes
    assert long - empty <= factor * (short - empty), context.sizes
    assert long < context.context_bytes / 10, (long, context.context_bytes)


@then("the agent's plan reads")
def step_outline(context):
    assert_outline(context.svc, context.text)


@then("the last call runs the first again, and rests on its review")
def step_runs_again(context):
    (plan,) = context.svc.list_plans()
    decisions = context.svc.list_decisions(plan.plan_id)
    first, last = (each for each in decisions if each.call)
    (review,) = (each for each in decisions if each.metadata.get("event") == "review")
    assert last.metadata["runs_again"] == first.sequence_number, last.metadata
    assert review.decision_id in last.depends_on, last.depends_on


@then('the only plan is named "{name}"')
def step_plan_name(context, name):
    assert [plan.plan_id for plan in context.svc.list_plans()] == [name]


@then("each recorded context is what the fake model received")
def step_contexts(context):
    unmatched = list(context.driver.received)
    assert unmatched
    for turn in model_turns(context):
        first, *others = (context.svc.get_context(d.decision_id) for d in turn)
        assert all(other == first for other in others)
        recorded = context.driver.recorded(first)
        assert recorded in unmatched, f"recorded {recorded}\nreceived {unmatched[:1]}"
        unmatched.remove(recorded)
    assert not unmatched, unmatched


@then('the last recorded context lacks "{text}"')
def step_lacks(context, text):
    *_, before, last = (context.svc.get_context_bytes(turn[0].decision_id) for turn in model_turns(context))
    assert text.encode() in before and text.encode() not in last


@then('the call has the rationale "{rationale}" and the reasoning "{reasoning}"')
def step_reasons(context, rationale, reasoning):
    call = model_turns(context)[0][0]
    assert (call.rationale, call.actor_reasoning) == (rationale, reasoning), call
    assert call.outcome.success is True


@then("each turn has its agent, model and token usage, and rests on the turn before")
def step_turn_facts(context):
    before = []
    for turn in model_turns(context):
        usage = turn[0].metadata["usage"]
        # Pydantic AI's fake makes up its own counts when it streams.
        made_up = context.framework == "Pydantic AI" and getattr(context, "mode", None) == "streaming"
        assert usage.keys() == USAGE.keys() and (made_up or usage == USAGE), usage
        assert turn[0].metadata["model"] == MODEL
        assert all(d.actor == "agent" and list(d.depends_on) == before for d in turn), turn
        before = [d.decision_id for d in turn]


@then("each call was in the plan before its tool ran")
def step_before(context):
    assert context.tool_runs and all(context.tool_runs)


@then("no key or header is anywhere in the plan")
def step_no_keys(context):
    decisions = decisions_of(context.svc)
    kept = "".join(d.model_dump_json() + json.dumps(context.svc.get_context(d.decision_id)) for d in decisions)
    assert "temperature" in kept and KEY not in kept and "X-Pass" not in kept, kept


@then('correcting the turn "{option}" would reach only "{first}" and "{second}"')
def step_reach(context, option, first, second):
    impact = context.svc.get_impact(named(context, option).decision_id)
    assert [d.chosen_option for d in impact] == [first, second], impact


@then('the turn "{option}" is by "{actor}"')
def step_actor(context, option, actor):
    assert named(context, option).actor == actor


@then("there are {count:d} plans, in which each run has its own task, call, result and answer")
def step_apart(context, count):
    assert len(context.svc.list_plans()) == count
    trees = sorted(tree.strip() for tree in outline(context.svc).split("prompt_definition: ")[1:])
    expected = '{0}\n  tool_invocation: weather(city="{0}") -> sunny in {0}\n  response: {0}!'
    assert trees == sorted(map(expected.format, context.cities)), trees


@then("the service was never called on the event loop")
def step_off_loop(context):
    assert not context.on_loop, context.on_loop


@then("the recorder holds nothing of the finished runs")
def step_no_leak(context):
    context.driver.paused = None
    gc.collect()
    assert not [each for each in gc.get_objects() if type(each) is Conversation and each.svc is context.svc]


@then("the run ended with the service's error, and no tool ran")
def step_stopped(context):
    assert isinstance(context.run_error, cleveragents.ValidationError), repr(context.run_error)
    assert not context.tool_runs


@then('the agent answered "{text}"')
def step_answered(context, text):
    assert context.answer == text


@then('the log says that a step was not recorded, without the word "{word}"')
def step_logged(context, word):
    lines = [logging.Formatter().format(record) for record in context.log.buffer]
    assert lines and all("not recorded" in line and word not in line for line in lines), lines


@when('a {framework} program with "{case}" is recorded')
def step_case(context, framework, case):
    capture_log(context)
    cases = import_module(f"{frameworks.__name__}.{frameworks.MODULES[framework]}_cases")
    getattr(cases, case.replace(" ", "_"))(frameworks.recorder_class(framework)(context.svc, "plan"))


@then('the turn "{later}" is all that rests on "{option}"')
def step_only_dependent(context, later, option):
    assert [d.chosen_option for d in context.svc.get_impact(named(context, option).decision_id)] == [later]


@then('the log advises "{advice}"')
def step_advice(context, advice):
    assert [advice in record.getMessage() for record in context.log.buffer] == [True]


@then('making a recorder with {name}="{value}" is refused, naming "{field}"')
def step_bad_recorder(context, name, value, field):
    for framework in frameworks.MODULES:
        with TestCase().assertRaisesRegex(cleveragents.ValidationError, field):
            frameworks.recorder_class(framework)(**{"svc": context.svc, name: value})


@then("these settings are stored as shown")
def step_settings(context):
    for row in context.table:
        assert without_credentials(json.loads(row["given"])) == json.loads(row["stored"]), row["given"]
