"""Find what a public name's documentation leaves out."""

import ast
import dataclasses
import inspect
import re
import textwrap
from enum import Enum

from pydantic import BaseModel


def undescribed(name, thing):
    if inspect.isclass(thing):
        yield from _class_gaps(name, thing)
    elif inspect.isfunction(thing):
        yield from _function_gaps(name, thing, inspect.getdoc(thing))


def public_members(cls):
    """The methods and properties that this package gives a class. A framework documents its own hooks."""
    home = cls.__module__.partition(".")[0]
    foreign = [base for base in cls.__mro__ if base.__module__.partition(".")[0] != home]
    for name in dir(cls):
        if not name.startswith("_") and not any(name in vars(base) for base in foreign):
            member = inspect.getattr_static(cls, name)
            member = getattr(member, "__func__", member)
            if inspect.isfunction(member) or isinstance(member, property):
                yield name, member


def _class_gaps(name, cls):
    doc = cls.__doc__ or ""
    # A dataclass or named tuple without a docstring is given its signature as one.
    if not doc or doc.startswith(f"{cls.__name__}("):
        yield f"{name}: no docstring"
    if issubclass(cls, BaseModel):
        yield from (f"{name}.{key}: no description" for key, field in cls.model_fields.items() if not field.description)
    elif "__dataclass_fields__" in vars(cls) or issubclass(cls, tuple):
        fields = cls._fields if issubclass(cls, tuple) else [field.name for field in dataclasses.fields(cls)]
        yield from (f"{name}.{key}: no description" for key in fields if key[0] != "_" and not _lists(doc, key))
    elif not issubclass(cls, Enum) and inspect.isfunction(cls.__init__) and not _is_handed_out(cls):
        docs = [base.__doc__ or "" for base in cls.__mro__] if issubclass(cls, Exception) else [doc]
        yield from _function_gaps(name, cls.__init__, "\n".join([*docs, cls.__init__.__doc__ or ""]))
    for key, member in public_members(cls):
        if isinstance(member, property):
            yield from [] if member.__doc__ else [f"{name}.{key}: no docstring"]
        else:
            yield from _function_gaps(f"{name}.{key}", member, inspect.getdoc(member))


def _is_handed_out(cls):
    """Users get these from the library and never call their constructors."""
    return cls.__name__ in ("Run", "AsyncRun", "DecisionRepository")


def _function_gaps(name, function, doc):
    if not doc:
        yield f"{name}: no docstring"
        return
    signature = inspect.signature(function)
    for argument in signature.parameters:
        if argument not in ("self", "cls") and not _lists(doc, argument):
            yield f"{name}: argument {argument}"
    if signature.return_annotation not in (None, "None") and not (_lists(doc, "Returns") or _lists(doc, "Yields")):
        yield f"{name}: result"
    if _raises(function) and not _lists(doc, "Raises"):
        yield f"{name}: errors"


def _lists(doc, entry):
    return re.search(rf"^\s*\**{entry}:", doc, re.MULTILINE)


def _raises(function):
    """Whether its own body raises. What its callees raise is left to the reviewer."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    return any(isinstance(node, ast.Raise) for node in ast.walk(tree))
