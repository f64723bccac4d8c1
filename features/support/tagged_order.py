"""A program whose steps take a model with sets. It runs on release 0.1.0 too, and prints which steps were reused.

It wrote fixtures/steps-0.1.0.sqlite, with that release installed and PYTHONHASHSEED=1.
"""

import sys
from functools import partial

import pydantic

from cleveragents import DecisionService, RepeatedEffectError, UnitOfWork


class Order(pydantic.BaseModel):
    tags: set[str]
    amount: int


def pick(order):
    return "Acme"


def quote(currency, vendor) -> Order:
    return Order(tags={vendor, currency}, amount=4)


def pay(order, offer):
    return f"paid {order.amount}"


def main(database, amount):
    order = Order(tags={"gift", "rush", "fragile", "heavy", "cold", "abroad"}, amount=int(amount))
    with DecisionService(unit_of_work=UnitOfWork(database)) as svc:
        run = svc.run("plan")
        vendor = run.decide("vendor", "Which vendor?", pick, order)
        offer = run.act("quote", partial(quote, "EUR"), vendor)
        try:
            payment = run.act("pay", pay, order, offer, irreversible=True)
        except RepeatedEffectError:
            print("the payment is refused")
        else:
            print(f"{payment.value}, reusing {sum(step.reused for step in (vendor, offer, payment))} steps")


if __name__ == "__main__":
    main(*sys.argv[1:])
