"""Steps that give a name to a value that JSON cannot spell, or that is too long to write out."""

import datetime
import uuid

import support.vocabulary  # noqa: F401 (it registers the types that the phrases use)
from behave import given
from support.phrases import Box, Point, Quote, names_of, noise, sha256

READERS = {"UUID": uuid.UUID, "datetime": datetime.datetime.fromisoformat, "date": datetime.date.fromisoformat}


@given("{name:Name} stands for {length:d} characters of noise")
def name_noise(context, name, length):
    names_of(context)[name] = noise(length, seed=name)


@given("{name:Name} stands for a Pydantic model with {fields:Fields}")
def name_model(context, name, fields):
    names_of(context)[name] = Quote(**fields(context))


@given("{name:Name} stands for a Pydantic model that holds {value:Value}")
def name_box(context, name, value):
    names_of(context)[name] = Box(held=value(context))


@given("{name:Name} stands for a dataclass with {fields:Fields}")
def name_dataclass(context, name, fields):
    names_of(context)[name] = Point(**fields(context))


@given("{name:Name} stands for the attributes of an object with {fields:Fields}")
def name_attributes(context, name, fields):
    class State:
        pass

    state = State()
    for field, value in fields(context).items():
        setattr(state, field, value)
    names_of(context)[name] = vars(state)


@given("{name:Name} stands for a tuple of {items:Value}")
def name_tuple(context, name, items):
    names_of(context)[name] = tuple(items(context))


@given("{name:Name} stands for the {kind:w} {text:Name}")
def name_parsed(context, name, kind, text):
    names_of(context)[name] = READERS[kind](text)


@given("{name:Name} stands for the bytes of {text:Value}")
def name_bytes(context, name, text):
    names_of(context)[name] = text(context).encode()


@given("{name:Name} stands for the hash of {value:Value}")
def name_hash(context, name, value):
    names_of(context)[name] = sha256(value(context))


@given("{name:Name} stands for the raw bytes of the hash of {value:Value}")
def name_raw_hash(context, name, value):
    names_of(context)[name] = bytes.fromhex(sha256(value(context)).removeprefix("sha256:"))


@given("{name:Name} stands for {start:Value} followed by {end:Value}")
def name_joined(context, name, start, end):
    names_of(context)[name] = start(context) + end(context)


@given("{name:Name} stands for {text:Value} with {last:Name} as its last character")
def name_near_miss(context, name, text, last):
    names_of(context)[name] = text(context)[:-1] + last
