"""The functions that the steps of a plan call. Each notes its call in a file, which outlives a kill."""

import os
import signal
import uuid
from pathlib import Path

import pydantic

import cleveragents

from .phrases import Point


class Offer(pydantic.BaseModel):
    vendor: str
    price: float


class PlainOffer(Offer):
    pass


class RushOffer(Offer):
    surcharge: int = 50


class Shop:
    def __init__(self, log):
        self.log, self.down, self.dies_at = Path(log), set(), None
        self.log.touch()

    def take_calls(self):
        calls = self.log.read_text().split()
        self.log.write_text("")
        return calls

    def reach(self, moment):
        if moment == self.dies_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def note(self, name):
        self.reach(f"entering {name}")
        with self.log.open("a") as log:
            log.write(f"{name}\n")
        self.reach(f"leaving {name}")
        if name in self.down:
            raise ConnectionError(f"{name} is down")

    def pick(self, catalogue):
        self.note("pick")
        return cleveragents.Choice(catalogue[0], catalogue[1:], "Listed first", 0.75)

    def email(self, customer):
        self.note("email")

    def quote(self, vendor) -> Offer:
        self.note("quote")
        return Offer(vendor=vendor, price=len(vendor))

    def order(self, basket):
        self.note("order")
        offer = basket["offers"][0]
        return f"{offer.vendor} at {offer.price}"

    def echo(self, value):
        self.note("echo")
        return value

    def show(self, value):
        self.note("show")
        return repr(value)

    def assort(self):
        self.note("assort")
        return {"pair": (1, 2.0), "id": uuid.UUID(int=1), "point": Point(1, 2), "big": 10**30}
