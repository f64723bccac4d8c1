"""Steps that change a context in place between one decision and the next."""

import copy
import json
import math
from operator import setitem

import support.vocabulary  # noqa: F401 (it registers the types that the phrases use)
from behave import step, then, when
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
ODD_VALUES = [1, True, 1.0, 0.0, -0.0, None, "x", 1e-7, 2**70, math.nan, b"x", {1: 2}, Point(1, 2)]
# Copies, because a later change may alter a value in place, or put it inside itself.
VALUES = st.sampled_from(ODD_VALUES).map(copy.deepcopy)
CHANGES = {
    "a 1 becomes true": lambda messages: messages[1].update(n=True),
    "a 0.0 deep in a call becomes -0.0": lambda messages: setitem(messages[1]["calls"][0]["arguments"], 0, -0.0),
    "a list inside a tuple grows": lambda messages: messages[1]["calls"][0]["arguments"][1][1].append(0),
    "a null becomes NaN": lambda messages: messages[0].update(a=math.nan),
    "a key moves to the end of its message": lambda messages: messages[0].update(a=messages[0].pop("a")),
    "a key is renamed": lambda messages: messages[0].update(c=messages[0].pop("b")),
    "an item moves from one list to the next": lambda messages: messages[1]["right"].append(messages[1]["left"].pop(0)),
    "a message is replaced by a copy with 1.0 for 1": lambda messages: setitem(messages, 1, {**messages[1], "n": 1.0}),
    "two messages swap places": lambda messages: messages.insert(1, messages.pop(2)),
    "a message comes to hold the whole conversation": lambda messages: messages[1]["left"].append(messages),
    "a message that holds bytes is added": lambda messages: messages.append({"content": [b"png"]}),
    "a message of 10,000 characters is added": lambda messages: messages.append("x" * 10_000),
    "a message nested 199 deep is added": lambda messages: messages.append(nested(199)),
    "a message nested 200 deep is added": lambda messages: messages.append(nested(200)),
}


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


def ask_both(context, svc, plan_id, seen):
    """Keep what this service and a new one make of a context."""
    answers = answer(svc, plan_id, seen), answer(cleveragents.DecisionService(svc.settings), plan_id, seen)
    context.answer_pairs.append((plan_id, *answers))


def grown(svc, plan_id, shape):
    messages = conversation()
    for number in range(3):
        messages.append({"role": "user", "content": f"Turn {number}"})
        assert answer(svc, plan_id, shape(messages)) == compact(shape(messages))
    return messages


@when("I record {count:d} long conversations again each time that they grow, change in place or change shape at random")
def make_random_changes(context, count):
    context.answer_pairs = []

    @settings(max_examples=count)
    @given(st.data())
    def change(data):
        svc, shape = cleveragents.DecisionService(), data.draw(st.sampled_from(list(SHAPES.values())))
        messages = grown(svc, "plan", shape)
        for action in data.draw(st.lists(st.sampled_from(["change", "change", "grow", "reshape"]), max_size=6)):
            if action == "change":
                change_in_place(messages, data.draw)
            elif action == "grow":
                messages.append({"role": "tool", "content": [data.draw(VALUES)]})
            else:
                shape = data.draw(st.sampled_from(list(SHAPES.values())))
            ask_both(context, svc, "plan", shape(messages))

    change()


@when("I record a long conversation, as a list and inside requests, before and after each of these changes in place:")
def make_changes(context):
    context.answer_pairs, context.before_and_after = [], {}
    for row in context.table:
        for name, shape in SHAPES.items():
            plan_id = f"{row['change']} in {name}"
            messages = grown(context.svc, plan_id, shape)
            before = compact(shape(messages))
            CHANGES[row["change"]](messages)
            context.before_and_after[plan_id] = before, answer(context.svc, plan_id, shape(messages))
            ask_both(context, context.svc, plan_id, shape(messages))


@then("no changed conversation was recorded as it had been before")
def check_changes_seen(context):
    for plan_id, (before, after) in context.before_and_after.items():
        assert after != before, plan_id


@then("each was recorded or refused just as a new service does it")
def check_against_a_new_service(context):
    assert context.answer_pairs
    for plan_id, ours, new in context.answer_pairs:
        assert ours == new, f"{plan_id} gave ...{ours[-400:]!r}, not ...{new[-400:]!r}"


@when("I set {key:Name} to {value:Value} in {target:Value} itself")
def set_in_place(context, key, value, target):
    target(context)[key] = value(context)


@step("I record {messages:Value} as it grows by {message:Value}, {times:d} times")
def record_growing(context, messages, message, times):
    for _ in range(times):
        messages(context).append(message(context))
        record(context.svc, context=messages(context))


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
