"""Define once what a user does or asks, and get each sentence that can be made of it.

The decorated function takes the context, the service to use, and the parts of its phrase:

    {x:Name}       "a", as text
    {x:Decision}   the id of "a", or any value in place of an id
    {x:Decisions}  the ids of "a, b"
    {x:Value}      a value, as support/values.py spells it
    {x:Fields}     a dict, from words such as: actor "ada" and confidence_score 0.5
"""

import builtins
from functools import partial
from operator import attrgetter

import parse
import pydantic
from behave import register_type, step, then, when

import cleveragents

from .phrases import assert_same, names_of, picture, raises, views
from .values import FIELDS, VALUE, fields_of, named, split, value_of

QUOTED = r'"[^"]*"'
ACTIONS = []


def _part(pattern, read):
    """Names mean something only within a scenario, so a part is read when its step runs."""
    return parse.with_pattern(pattern)(lambda text: partial(read, text=text))


def _decision(context, text):
    return named(context, text[1:-1]) if text.startswith('"') else value_of(context, text)


TYPES = {
    "Name": parse.with_pattern(QUOTED)(lambda text: text[1:-1]),
    "Decision": _part(VALUE, _decision),
    "Decisions": _part(QUOTED, lambda context, text: [named(context, name) for name in split(text[1:-1])]),
    "Value": _part(VALUE, value_of),
    "Fields": _part(FIELDS, fields_of),
}
register_type(**TYPES)


def _call(function, context, svc, parts):
    parts = {name: part(context) if isinstance(part, partial) else part for name, part in parts.items()}
    return function(context, svc, **parts)


def perform(context, words, svc=None):
    """Do the action that these words describe, such as: delete "a"."""
    for phrase, function in ACTIONS:
        if found := phrase.parse(words):
            return _call(function, context, svc or context.svc, found.named)
    raise NotImplementedError(f"no action reads: {words}")


def action(phrase):
    """Gives "I ...", "I have another service ...", "I try to ...", and a row for a table of attempts."""

    def define(function):
        ACTIONS.append((parse.compile(phrase, TYPES, case_sensitive=True), function))

        @step(f"I {phrase}")
        def do(context, **parts):
            context.answer = _call(function, context, context.svc, parts)

        @step(f"I have another service {phrase}")
        def do_elsewhere(context, **parts):
            context.answer = _call(function, context, context.backend.open(), parts)

        @when(f"I try to {phrase}")
        def try_to(context, **parts):
            attempt(context, partial(_call, function, context, context.svc, parts))

        return function

    return define


def reading(phrase):
    """Gives "... is VALUE", asked of each view, 'I keep ... as "name"', and the action "ask for ..."."""

    def define(function):
        @then(f"{phrase} is {{expected:Value}}")
        def check(context, expected, **parts):
            for svc in views(context):
                assert_reads(_call(function, context, svc, parts), expected(context), phrase)

        @step(f"I keep {phrase} as {{kept:Name}}")
        def keep(context, kept, **parts):
            names_of(context)[kept] = _call(function, context, context.svc, parts)

        return action(f"ask for {phrase}")(function)

    return define


def listing(phrase, verb="lists"):
    """Gives '... lists "a, b"' and "... lists nothing", asked of each view, and the action "ask for ..."."""

    def define(function):
        @then(f"{phrase} {verb} {{expected:Name}}")
        @then(f"{phrase} {verb} {'none' if verb == 'are' else 'nothing'}")
        def check(context, expected="", **parts):
            for svc in views(context):
                assert_lists(context, svc, _call(function, context, svc, parts), expected, phrase)

        return action(f"ask for {phrase}")(function)

    return define


def assert_lists(context, svc, found, names, what="the listing"):
    """`found` is a list of just these decisions, each whole, or of their ids."""
    name_of = {value: name for name, value in names_of(context).items() if isinstance(value, str)}
    assert isinstance(found, list), f"{found!r} is not a list"
    ids = [getattr(each, "decision_id", each) for each in found]
    assert_same([name_of.get(each, each) for each in ids], split(names), what)
    for each in found:
        if isinstance(each, cleveragents.Decision):
            assert_same(each, svc.get_decision(each.decision_id), what)


def assert_reads(found, expected, what=""):
    """A strict comparison, in which a JSON object may spell all the fields of a model."""
    assert_same(_spelled_like(expected, found), expected, what)


def assert_fields(found, fields):
    """A field may be a path, such as outcome.success."""
    for field, expected in fields.items():
        assert_reads(attrgetter(field)(found), expected, field)


def _spelled_like(expected, found):
    if isinstance(expected, dict) and isinstance(found, pydantic.BaseModel):
        return found.model_dump()
    if isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        return list(map(_spelled_like, expected, found))
    return found


def error_named(name):
    return getattr(cleveragents, name, None) or getattr(builtins, name)


def attempt(context, call):
    """Make a call that should fail, for "it is refused with ..." to judge."""
    context.before_attempt = picture(context.svc)
    with raises(Exception, "the attempt") as caught:
        call()
    context.error = caught[0]


def assert_error(error, kind, naming="", what="the attempt"):
    if not isinstance(error, error_named(kind)):
        raise AssertionError(f"{what} raised {error!r}, not a {kind}") from error
    assert naming in str(error), f"{what} said {error}, which does not name {naming}"


def assert_unchanged(context, before):
    assert all(picture(svc) == before for svc in views(context)), "the store has changed"


def assert_all_refused(context, calls):
    """One call for each row of the step's table, whose columns include error and perhaps naming."""
    before = picture(context.svc)
    for row, call in zip(context.table, calls, strict=True):
        with raises(Exception, row.cells) as caught:
            call()
        context.error = caught[0]
        assert_error(context.error, row["error"], row.get("naming", ""), row.cells)
    assert_unchanged(context, before)
