"""How a scenario spells a value: as JSON, in which <words> stand for a decision's id, a kept value or an odd one."""

import json
import math
import re
import uuid

from .phrases import UNKNOWN, circular, names_of

# Each is made anew when it is used, so no scenario can change it for another.
ODD_VALUES = {
    "an unused id": lambda: UNKNOWN,
    "an id with a line break after it": lambda: UNKNOWN + "\n",
    "text that is no id": lambda: "not an id",
    "a new UUID as text": lambda: str(uuid.uuid4()),
    "NaN": lambda: math.nan,
    "infinity": lambda: math.inf,
    "minus infinity": lambda: -math.inf,
    "10 to the power of 30": lambda: 10**30,
    "10 to the power of 400": lambda: 10**400,
    "bytes": lambda: b"png",
    "empty bytes": lambda: b"",
    "a lone surrogate": lambda: "\ud800",
    "a lone low surrogate": lambda: "\udfff",
    "NUL and a lone surrogate": lambda: "\x00\ud800",
    "a list that contains itself": circular,
}

STRING = r'"(?:[^"\\]|\\.)*"'
SCALAR = rf"{STRING}|<[^<>]+>|-?\d[\d.e+-]*|true|false|null"
VALUE = rf"(?:{SCALAR}|\[.*\]|\{{.*\}})"
FIELDS = rf"[a-z_.]+ {VALUE}(?:(?:, | and )[a-z_.]+ {VALUE})*"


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


def _mark_names(text):
    """Turn each <name> outside a string into an object that the decoder looks up."""
    return re.sub(rf"{STRING}|<([^<>]+)>", lambda found: json.dumps({"<>": found[1]}) if found[1] else found[0], text)


def _decoder(context):
    return json.JSONDecoder(object_hook=lambda found: named(context, found["<>"]) if "<>" in found else found)
