"""The steps that the contract's features share. support/phrases.py says what is in scope in `backticks`."""

import builtins
import logging
import traceback

from behave import given, step, then
from support.phrases import (
    assert_same,
    evaluate,
    names_of,
    picture,
    raises,
    record,
    views,
)
from support.values import split

import cleveragents


@given("a service set up with `{settings}`")
def reopen_with_settings(context, settings):
    context.backend.reopen(evaluate(context, f"Settings({settings})"))


@step('I record "{name}" with `{fields}`')
def record_with_fields(context, name, fields):
    fields = {"chosen_option": name} | evaluate(context, f"dict({fields})")
    names_of(context)[name] = record(context.svc, **fields).decision_id


@step("I call `{code}`")
def call(context, code):
    names_of(context)["result"] = evaluate(context, code)


@step('I keep `{code}` as "{name}"')
def keep(context, code, name):
    names_of(context)[name] = evaluate(context, code)


@step("another service calls `{code}`")
def call_elsewhere(context, code):
    names_of(context)["result"] = evaluate(context, code, context.backend.open())


@then("`{code}` is `{expected}`")
def check_value(context, code, expected):
    for svc in views(context):
        assert_same(evaluate(context, code, svc), evaluate(context, expected, svc), code)


@then("`{code}` holds")
def check_truth(context, code):
    check_value(context, code, "True")


@then('`{code}` lists "{names}"')
@then("`{code}` lists nothing")
def check_decisions(context, code, names=""):
    name_of = {value: name for name, value in names_of(context).items() if isinstance(value, str)}
    for svc in views(context):
        ids = [getattr(found, "decision_id", found) for found in evaluate(context, code, svc)]
        assert_same([name_of.get(found, found) for found in ids], split(names), code)


@then('`{code}` is refused with a {error:w} naming "{naming}"')
@then("`{code}` is refused with a {error:w}")
def check_refusal(context, code, error, naming=""):
    refuse(context, [(code, error, naming)])


@then("each of these calls is refused and changes nothing:")
def check_refusals(context):
    refuse(context, [(row["call"], row["error"], row.get("naming", "")) for row in context.table])


def refuse(context, calls):
    before = picture(context.svc)
    for code, error, naming in calls:
        with raises(getattr(cleveragents, error, None) or getattr(builtins, error), code) as caught:
            evaluate(context, code)
        assert naming in str(caught[0]), f"{code} said {caught[0]}, which does not name {naming}"
        names_of(context)["error"] = caught[0]
    assert all(picture(svc) == before for svc in views(context)), "a refused call changed the store"


@then('none of these calls shows "{secret}" in its error, traceback or log:')
def check_secrecy(context, secret):
    shown, root = [], logging.getLogger()
    handler = logging.Handler()
    handler.emit = lambda line: shown.append(handler.format(line))
    context.add_cleanup(root.setLevel, root.level)
    context.add_cleanup(root.removeHandler, handler)
    root.setLevel(logging.DEBUG)
    root.addHandler(handler)
    names_of(context)["secret"] = secret
    for row in context.table:
        with raises(cleveragents.CleverAgentsError, row["call"]) as caught:
            evaluate(context, row["call"])
        shown += [repr(caught[0]), *traceback.format_exception(caught[0])]
        assert secret not in "".join(shown), f"{row['call']} showed it: {[s for s in shown if secret in s]}"
