"""How a scenario spells a value: as JSON, in which <words> stand for a decision's id, a kept value or an odd one."""

import datetime
import functools
import json
import math
import re
import uuid

import cleveragents

from .phrases import UNKNOWN, Point, circular, names_of, nested, noise

# Each is made anew when it is used, so no scenario can change it for another.
ODD_VALUES = {
    "an unused id": lambda: UNKNOWN,
    "the DecisionType TOOL_INVOCATION": lambda: cleveragents.DecisionType.TOOL_INVOCATION,
    "the words word0 to word149999": lambda: " ".join(f"word{number}" for number in range(150_000)),
    "the numbers 0 to 19999 as words": lambda: " ".join(map(str, range(20_000))),
    "text that is no id": lambda: "not an id",
    "a new UUID as text": lambda: str(uuid.uuid4()),
    "NaN": lambda: math.nan,
    "infinity": lambda: math.inf,
    "minus infinity": lambda: -math.inf,
    "10 to the power of 30": lambda: 10**30,
    "10 to the power of 400": lambda: 10**400,
    "9,000 random letters": lambda: noise(9000),
    "a bare object": object,
    "a redactor that turns text to capitals": lambda: str.upper,
    "10 to the power of 5000": lambda: 10**5000,
    "the first 256 characters of Unicode": lambda: "".join(map(chr, range(256))),
    "a set": lambda: {1, 2},
    "an iterator": lambda: iter([1]),
    "a dict with None as a key": lambda: {None: "a"},
    "a dict with 1 as a number key and as a text key": lambda: {1: "a", "1": "b"},
    "a dict with NaN under a number key": lambda: {1: math.nan},
    "lists nested 199 deep": lambda: nested(199),
    "lists nested 200 deep": lambda: nested(200),
    "lists nested 201 deep": lambda: nested(201),
    "lists nested 100,000 deep": lambda: nested(100_000),
    "lists that double 100 times": lambda: _doubled(lambda *halves: list(halves)),
    "a date beside lists that double 100 times": lambda: [datetime.date.min, _doubled(lambda *halves: list(halves))],
    "dataclasses that double 100 times": lambda: _doubled(Point),
    "one dict with a 1 MB key, 40,000 times": lambda: [{"k" * 10**6: 0}] * 40_000,
    "one integer of 4,000 digits, 100,000 times": lambda: [[10**3999] * 100] * 1000,
    "an empty snapshot": cleveragents.ContextSnapshot,
    "30 days": lambda: datetime.timedelta(days=30),
    "41 days": lambda: datetime.timedelta(days=41),
    "minus one day": lambda: datetime.timedelta(days=-1),
    "the longest time span": lambda: datetime.timedelta.max,
    "bytes": lambda: b"png",
    "empty bytes": lambda: b"",
    "a lone surrogate": lambda: "\ud800",
    "a lone low surrogate": lambda: "\udfff",
    "NUL and a lone surrogate": lambda: "\x00\ud800",
    "a list that contains itself": circular,
}

MARK = "<>"
STRING = r'"(?:[^"\\]|\\.)*"'
SCALAR = rf"{STRING}|<[^<>]+>|-?\d[\d.e+-]*|true|false|null"
VALUE = rf"(?:{SCALAR}|\[.*\]|\{{.*\}})"
FIELDS = rf"[a-z_.]+ {VALUE}(?:(?:, | and )[a-z_.]+ {VALUE})*"


def _doubled(pair):
    return functools.reduce(lambda half, _: pair(half, half), range(100), 0)


def split(names):
    return names.replace(",", " ").split()


def named(context, name):
    """What the scenario has given this name to, or else the odd value of that name."""
    given = names_of(context)
    assert name in given or name in ODD_VALUES, f"nothing is named <{name}>"
    return given[name] if name in given else ODD_VALUES[name]()


def value_of(context, text):
    """The value in a step or a table cell. Text that does not begin as JSON does is plain text."""
    if not re.fullmatch(SCALAR, text) and not text.startswith(('"', "[", "{")):
        return text
    return _decoder(context).decode(_mark_names(text))


def fields_of(context, text):
    """The fields in words such as: actor "ada", depends_on [<a>] and confidence_score 0.5."""
    fields, text = {}, _mark_names(text)
    while text:
        field, text = text.split(" ", 1)
        fields[field], end = _decoder(context).raw_decode(text)
        text = re.sub(r"^(, | and )", "", text[end:])
    return fields


def table_fields(context):
    """The step's table, with the columns field and value."""
    return {row["field"]: value_of(context, row["value"]) for row in context.table}


def recorded_tables(context):
    """The fields of each decision that was recorded from a table, by the decision's name."""
    if "recorded_tables" not in context:
        context.recorded_tables = {}
    return context.recorded_tables


def _mark_names(text):
    """Turn each <name> outside a string into JSON that the decoder looks up: a marked key, or a marked object."""

    def mark(found):
        if not found["name"]:
            return found[0]
        return json.dumps(MARK + found["name"]) + ":" if found["colon"] else json.dumps({MARK: found["name"]})

    return re.sub(rf"{STRING}|<(?P<name>[^<>]+)>(?P<colon>:)?", mark, text)


def _decoder(context):
    def look_up(found):
        if MARK in found:
            return named(context, found[MARK])
        return {
            named(context, key.removeprefix(MARK)) if key.startswith(MARK) else key: value
            for key, value in found.items()
        }

    return json.JSONDecoder(object_hook=look_up)
