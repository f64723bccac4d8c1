import datetime
import functools
import json
import math

from behave import then, when
from hypothesis import given, settings
from hypothesis import strategies as st
from support.phrases import Point, compact, nested, noise, record

import cleveragents


def conversation():
    return [
        {"role": "system", "content": noise(20_000), "a": None, "b": None},
        {"role": "assistant", "n": 1, "calls": [{"arguments": [0.0, ("é", [])]}], "left": ["x", "y"], "right": []},
    ]


SHAPES = {
    "a list": lambda messages: messages,
    "a request": lambda messages: {"model": "m", "messages": messages},
    "a request with tools": lambda messages: {"messages": messages, "tools": [{"name": "é"}]},
}
VALUES = st.sampled_from([1, True, 1.0, 0.0, -0.0, None, "x", 1e-7, 2**70, math.nan, b"x", {1: 2}, Point(1, 2)])


def lists_and_dicts(value):
    if isinstance(value, list | dict):
        yield value
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from lists_and_dicts(item)


def change_in_place(messages, draw):
    target = draw(st.sampled_from(list(lists_and_dicts(messages))))
    places = list(target) if isinstance(target, dict) else range(len(target))
    place = draw(st.sampled_from(places or ["new"]))
    if target == []:
        target.append(draw(VALUES))
    elif not target or draw(st.booleans()):
        target[place] = draw(VALUES)
    elif isinstance(target, dict):
        target[draw(st.sampled_from([place, "renamed"]))] = target.pop(place)
    else:
        target.pop(place)


def answer(svc, plan_id, seen):
    try:
        return svc.get_context_bytes(record(svc, plan_id=plan_id, context=seen).decision_id)
    except cleveragents.ValidationError as error:
        return str(error)


def check_against_a_new_service(svc, plan_id, seen):
    assert answer(svc, plan_id, seen) == answer(cleveragents.DecisionService(svc.settings), plan_id, seen)


def grown(svc, plan_id, shape):
    messages = conversation()
    for number in range(3):
        messages.append({"role": "user", "content": f"Turn {number}"})
        assert answer(svc, plan_id, shape(messages)) == compact(shape(messages))
    return messages


@then("a long conversation that grows and is changed in place at random is recorded as a new service records it")
def check_random_changes(context):
    @settings(max_examples=150)
    @given(st.data())
    def check(data):
        svc, shape = cleveragents.DecisionService(), data.draw(st.sampled_from(list(SHAPES.values())))
        messages = grown(svc, "plan", shape)
        for action in data.draw(st.lists(st.sampled_from(["change", "change", "grow", "reshape"]), max_size=6)):
            if action == "change":
                change_in_place(messages, data.draw)
            elif action == "grow":
                messages.append({"role": "tool", "content": [data.draw(VALUES)]})
            else:
                shape = data.draw(st.sampled_from(list(SHAPES.values())))
            check_against_a_new_service(svc, "plan", shape(messages))

    check()


@then("after each of these changes to a long conversation `m`, it is recorded or refused as by a new service:")
def check_changes(context):
    for row in context.table:
        for name, shape in SHAPES.items():
            plan_id = f"{row['change']} in {name}"
            messages = grown(context.svc, plan_id, shape)
            before = compact(shape(messages))
            exec(row["change"], {"m": messages, "math": math, "nested": nested})
            assert answer(context.svc, plan_id, shape(messages)) != before, plan_id
            check_against_a_new_service(context.svc, plan_id, shape(messages))


@when("a long conversation holds an object's attributes, set in an unusual order, as {attributes}")
def hold_attributes(context, attributes):
    class Message:
        pass

    # A class's first instance fixes the order in which Python keeps the attributes of all the others.
    first, context.message = Message(), Message()
    values = json.loads(attributes)
    for name in reversed(values):
        setattr(first, name, None)
    for name, value in values.items():
        setattr(context.message, name, value)
    context.messages = [*conversation(), vars(context.message)]
    for number in range(2):
        context.messages.append({"role": "user", "content": f"Turn {number}"})
        record(context.svc, plan_id="attributes", context=context.messages)


@when("the two attributes swap their values")
def swap_attributes(context):
    context.message.to, context.message.sender = context.message.sender, context.message.to


@then("the conversation is recorded with the attributes {attributes}")
def check_attributes(context, attributes):
    decision = record(context.svc, plan_id="attributes", context=context.messages)
    assert json.loads(attributes) in context.svc.get_context(decision.decision_id)


@then('recording the attributes of an object whose "{name}" is NaN is refused, naming {place}')
def check_nan_attribute(context, name, place):
    class State:
        pass

    state = State()
    setattr(state, name, math.nan)
    assert f"{place} is NaN" in str(answer(context.svc, "attributes", vars(state)))


def doubled(pair):
    return functools.reduce(lambda half, _: pair(half, half), range(100), 0)


VAST = {
    "lists that double 100 times": lambda: doubled(lambda *halves: list(halves)),
    "a date beside lists that double 100 times": lambda: [datetime.date.min, doubled(lambda *halves: list(halves))],
    "dataclasses that double 100 times": lambda: doubled(Point),
    "one dict with a 1 MB key, 40,000 times": lambda: [{"k" * 10**6: 0}] * 40_000,
    "one integer of 4,000 digits, 100,000 times": lambda: [[10**3999] * 100] * 1000,
}


@then("a context of {shape} is refused as over the limit of {limit} bytes")
def check_vast(context, shape, limit):
    assert f"over the limit of {limit} bytes" in answer(context.svc, "vast", VAST[shape]())
