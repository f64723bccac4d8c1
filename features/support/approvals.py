"""An order that needs an approval, as a program on the plain and on the async service."""

import asyncio
from dataclasses import dataclass, field, replace

from cleveragents import BusinessRuleViolation, WaitingError

from .workers import service


@dataclass
class Order:
    plan: str = "order"
    question: str = "Approve the payment?"
    options: tuple = ("approve", "reject")
    amount: int = 1200
    payee: str = "Acme"
    is_nested: bool = False
    payments: list = field(default_factory=list)

    def changed(self, **fields):
        return replace(self, **fields)

    def pay(self, amount):
        self.payments.append(amount)
        return f"receipt {len(self.payments)}"

    @property
    def subject(self):
        return {"payee": self.payee, "amount": self.amount}

    def run(self, svc):
        run = svc.run(self.plan)

        def review(subject):
            return run.ask("approval", self.question, subject, options=self.options).value

        verdict = run.act("review", review, self.subject).value if self.is_nested else review(self.subject)
        if verdict == "approve":
            run.act("pay", self.pay, self.amount, irreversible=True)
        return verdict

    async def run_async(self, aio):
        run = aio.run(self.plan)

        async def review(subject):
            return (await run.ask("approval", self.question, subject, options=self.options)).value

        verdict = (
            (await run.act("review", review, self.subject)).value if self.is_nested else await review(self.subject)
        )
        if verdict == "approve":
            await run.act("pay", self.pay, self.amount, irreversible=True)
        return verdict


class Awaited:
    """The async service, with each call run to its end."""

    def __init__(self, aio):
        self.aio = aio

    def __getattr__(self, name):
        return lambda *args, **kwargs: asyncio.run(getattr(self.aio, name)(*args, **kwargs))


def outcome_of(order, desk):
    """The order's verdict, or the `WaitingError` at which it stopped."""
    try:
        return asyncio.run(order.run_async(desk.aio)) if isinstance(desk, Awaited) else order.run(desk)
    except WaitingError as waiting:
        return waiting


def try_answer(number, barrier, desk, question_id):
    """The answer that was recorded, or None if it was refused."""
    barrier.wait()
    try:
        return desk.answer(question_id, ("approve", "reject")[number % 2], actor=f"clerk {number}").chosen_option
    except BusinessRuleViolation:
        return None


def try_answer_apart(number, barrier, database, question_id):
    with service(database) as svc:
        svc.list_waiting()
        return try_answer(number, barrier, svc, question_id)
