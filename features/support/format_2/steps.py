"""A program of steps, which is left waiting for an answer."""

from dataclasses import dataclass
from decimal import Decimal

from cleveragents import Choice, RepeatedEffectError, WaitingError

from ..phrases import raises

PLAN, DELETED_PLAN = "steps", "deleted-step"
CUSTOMER = "ada@example.com"
DELETED_KEYS = ("pay", f"pay {CUSTOMER}")
PRICES = {"Acme": "100.50", "Globex": "90.25"}


@dataclass
class Offer:
    vendor: str
    price: Decimal


def pick_vendor(item):
    return Choice("Acme", alternatives=["Globex"], rationale=f"It has the {item} in stock")


def get_offer(vendor) -> Offer:
    return Offer(vendor, Decimal(PRICES[vendor]))


def get_terms(_vendor):
    return {"days": {30, 60}, "seal": b"\0\xff"}


def pack(terms):
    return max(terms["days"])


def notify(text):
    return f"sent: {text}"


def connect():
    return object()


def purchase(run):
    """Returns the steps by key."""
    vendor = run.decide("vendor", "Which vendor?", pick_vendor, "paper")
    offer = run.act("offer", get_offer, vendor)
    terms = run.act("terms", get_terms, vendor)
    steps = {"vendor": vendor, "offer": offer, "terms": terms, "pack": run.act("pack", pack, terms)}
    return steps | {"notify": run.act("notify", notify, "Paper is on its way", irreversible=True)}


def approve(run, steps):
    return run.ask("approve", "May I order?", steps["offer"], options=["yes", "no"])


def record_steps(svc):
    svc.correct_decision(purchase(svc.run(PLAN))["vendor"].decision.decision_id, "Globex", "Acme is barred")
    run = svc.run(PLAN)
    steps = purchase(run)
    with raises(WaitingError) as asked:
        run.ask("budget", "Which budget?")
    svc.answer(asked[0].decision_id, "Office", actor="finance", reason="It is stationery")
    with raises(WaitingError):
        approve(run, steps)

    run = svc.run(DELETED_PLAN)
    run.act("connect", connect)
    run.act(f"mail {CUSTOMER}", notify, "Hello", irreversible=True)
    deleted = [run.act(key, notify, "Paid", irreversible=True) for key in DELETED_KEYS]
    svc.erase_text(CUSTOMER, plan_id=DELETED_PLAN)
    for step in deleted:
        svc.delete_decision(step.decision.decision_id)


def assert_steps_are_reused(svc):
    head, run = svc.get_head(PLAN), svc.run(PLAN)
    steps = purchase(run)
    assert [key for key, step in steps.items() if not step.reused] == []
    values = [step.peek() for step in steps.values()]
    assert values == ["Globex", get_offer("Globex"), get_terms("Globex"), 60, "sent: Paper is on its way"], values
    assert run.ask("budget", "Which budget?").peek() == "Office"
    with raises(WaitingError):
        approve(run, steps)
    assert svc.get_head(PLAN) == head


def answer_and_go_on(svc, option):
    (question,) = svc.list_waiting()
    svc.answer(question.decision_id, option)
    run = svc.run(PLAN)
    return approve(run, purchase(run)).value


def assert_deleted_steps_are_guarded(svc):
    for key in DELETED_KEYS:
        with raises(RepeatedEffectError, key):
            svc.run(DELETED_PLAN).act(key, notify, "Paid", irreversible=True)
