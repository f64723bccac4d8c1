"""What real functions return and take, and the ways that a program can bind a payment."""

import dataclasses
import math
import threading
from datetime import timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from types import MappingProxyType

import numpy
import pandas
import pydantic

from .phrases import Box, Point, circular


class Receipt(pydantic.BaseModel):
    id: str
    scan: bytes


class Line(pydantic.BaseModel, frozen=True):
    sku: str


class Basket(pydantic.BaseModel):
    lines: set[Line]


class Login(pydantic.BaseModel):
    user: str
    password: pydantic.SecretStr


@dataclasses.dataclass
class Unfinished:
    total: int = dataclasses.field(init=False, repr=False)


@dataclasses.dataclass(frozen=True)
class Invoice:
    amount: int

    def pay(self):
        return self.amount

    def __call__(self):
        return self.amount


@dataclasses.dataclass
class Report:
    sales: pandas.DataFrame


def _sales():
    days = pandas.to_datetime(["2026-01-02", None])
    return pandas.DataFrame({"item": ["tea", None], "price": [1.5, math.nan], "count": [1, 2], "day": days})


VALUES = {
    "a Decimal": lambda: Decimal("19.90"),
    "a Path": lambda: Path("receipts/17.pdf"),
    "a time span": lambda: timedelta(minutes=90),
    "bytes that are no text": lambda: b"\x89PNG",
    "an address in bytes": lambda: b"ada@example.com",
    "a set of words": lambda: {"tea", "milk", "jam"},
    "a dict with number keys": lambda: {7: "tea"},
    "a NumPy integer": lambda: numpy.int64(7),
    "a NumPy matrix": lambda: numpy.array([[1, 2], [3, 4]], dtype="int32"),
    "a NumPy array with a gap": lambda: numpy.array([0.5, math.nan]),
    "a Series": lambda: pandas.Series([1, 2], ["tea", "jam"], name="count"),
    "a DataFrame": lambda: pandas.DataFrame({"item": ["tea"], "count": [2]}),
    "a gappy Series": lambda: pandas.Series([1.5, None]),
    "a DataFrame with gaps and dates": _sales,
    "a model with binary data": lambda: Receipt(id="r_1", scan=b"\x89PNG"),
    "a model with a set of models": lambda: Basket(lines={Line(sku="tea"), Line(sku="jam")}),
    "a dataclass with an array": lambda: Point(Decimal("1.10"), numpy.arange(2)),
    "a dataclass with a DataFrame": lambda: Report(_sales()),
    "a SecretStr": lambda: pydantic.SecretStr("hunter2"),
    "a model with a SecretStr": lambda: Login(user="ada", password="hunter2"),
    "a lock": threading.Lock,
    "a generator": lambda: (each for each in "ab"),
    "a dataclass with a field unset": Unfinished,
    "a list inside itself": circular,
}

HOLDERS = {
    "dataclass": (lambda step: Point(step, 0), lambda point: point.x),
    "frozen dataclass": (Invoice, lambda invoice: invoice.amount),
    "Pydantic model": (lambda step: Box(held=step), lambda box: box.held),
    "MappingProxyType": (lambda step: MappingProxyType({"to": step}), lambda mapping: mapping["to"]),
    "model in a dataclass": (lambda step: Point([Box(held=step)], 0), lambda point: point.x[0].held),
}


def pay(amount=1, *_, **__):
    return amount


amount_due = 0


def _reading_a_global(amount):
    global amount_due
    amount_due = amount
    return lambda: pay(amount_due)


def _closing_over_a_tuple(amount):
    amounts = (amount, 0)
    return lambda: pay(*amounts)


# Each gives a new function that pays the amount, as a restarted program would.
def _inner_function(amount):
    calls = 0

    def pay_it():
        nonlocal calls
        calls += 1
        return pay(amount)

    return pay_it


BINDINGS = {
    "an inner function's variable": _inner_function,
    "a partial's argument": lambda amount: partial(pay, amount),
    "a partial's keyword": lambda amount: partial(pay, amount=amount),
    "a lambda's variable": lambda amount: lambda: pay(amount),
    "a lambda's default": lambda amount: lambda due=amount: pay(due),
    "a lambda's tuple": _closing_over_a_tuple,
    "a lambda's global variable": _reading_a_global,
    "a number written in a lambda": lambda amount: {1: lambda: pay(1), 9999: lambda: pay(9999)}[amount],
    "the order of a lambda's numbers": lambda amount: {1: lambda: pay(1, 9999), 9999: lambda: pay(9999, 1)}[amount],
    "a frozen object's method": lambda amount: Invoice(amount).pay,
    "a frozen callable object": Invoice,
}


def assert_identical(found, expected):
    """Equal and of the same type, where NaN equals NaN."""
    assert type(found) is type(expected), f"{found!r:.300} is no {type(expected).__name__}"
    if isinstance(expected, pandas.DataFrame):
        pandas.testing.assert_frame_equal(found, expected)
    elif isinstance(expected, pandas.Series):
        pandas.testing.assert_series_equal(found, expected)
    elif isinstance(expected, numpy.ndarray | float):
        numpy.testing.assert_array_equal(found, expected, strict=True)
    elif dataclasses.is_dataclass(expected):
        for name, value in vars(expected).items():
            assert_identical(getattr(found, name), value)
    else:
        assert found is expected or found == expected, f"{found!r:.300} is not {expected!r:.300}"
