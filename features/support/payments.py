"""One irreversible payment, during which something else can be made to happen."""

from pathlib import Path

import cleveragents

from .phrases import PLAN
from .workers import PATIENCE, service

RECEIPT = "ch_1"


class Bank:
    """Notes each payment in a file, which all processes share."""

    def __init__(self, ledger, meanwhile=None):
        self.ledger, self.meanwhile, self.is_down = Path(ledger), meanwhile, False

    def pay(self):
        if self.is_down:
            raise ConnectionError("the bank is down")
        with self.ledger.open("a") as ledger:
            ledger.write("paid\n")
        if self.meanwhile:
            self.meanwhile()
        return RECEIPT

    def take_step(self, svc, repeat=()):
        return svc.run(PLAN, repeat=repeat).act("pay", self.pay, irreversible=True)


def race(svc, ledger, start, finish):
    """The payment lasts until every other racer has ended, or is paying too."""
    start.wait()
    try:
        return Bank(ledger, finish.wait).take_step(svc, {"pay"}).value
    except cleveragents.RepeatedEffectError as error:
        finish.wait(PATIENCE)
        return str(error)


def race_in_process(_number, start, url, ledger, finish):
    with service(url) as svc:
        return race(svc, ledger, start, finish)
