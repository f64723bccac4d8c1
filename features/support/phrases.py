"""Plain helpers that the steps share: sample values, recording with defaults, and strict checks."""

import base64
import dataclasses
import hashlib
import json
import random
from contextlib import contextmanager

import pydantic

PLAN = "plan"
UNKNOWN = "01ARZ3NDEKTSV4RRFFQ69G5FAV"


class Quote(pydantic.BaseModel):
    vendor: str
    price: float


class Box(pydantic.BaseModel):
    held: object


@dataclasses.dataclass
class Point:
    x: object
    y: object


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def sha256(value):
    return f"sha256:{hashlib.sha256(compact(value)).hexdigest()}"


def noise(length, seed=0):
    """Text that does not compress much, and is the same each time."""
    return base64.b64encode(random.Random(seed).randbytes(length * 3 // 4)).decode()


def nested(depth):
    value = "core"
    for _ in range(depth):
        value = [value]
    return value


def circular():
    value = []
    value.append(value)
    return value


def record(svc, chosen_option="yes", **fields):
    defaults = {"plan_id": PLAN, "decision_type": "strategy_choice", "question": "What next?"}
    return svc.record_decision(chosen_option=chosen_option, **defaults | fields)


def store_facts(svc):
    """Make a backlog long enough that a query stores the facts of every decision so far, and then remove it."""
    with svc.transaction():
        for _ in range(32):
            record(svc, plan_id="backlog")
    svc.find_plans(limit=1)
    svc.delete_plan("backlog")


def names_of(context):
    """The names that this scenario has given to ids and values."""
    if "given_names" not in context:
        context.given_names = {}
    return context.given_names


def views(context):
    """The scenario's service and then one with a cold cache: they must never disagree."""
    yield context.svc
    if context.backend.url and not context.svc.in_transaction:
        with context.backend.open(context.svc.settings) as cold:
            yield cold


def same(a, b):
    """Equality that tells 1 from 1.0 and True, 0.0 from -0.0, and one order of keys from another."""
    if isinstance(a, dict) and isinstance(b, dict):
        return list(a) == list(b) and all(map(same, a.values(), b.values()))
    if isinstance(a, list | tuple) and a == b:
        return all(map(same, a, b))
    if isinstance(a, float) or isinstance(b, float):
        return repr(a) == repr(b)
    return a == b and isinstance(a, bool) == isinstance(b, bool)


def assert_same(found, expected, what=""):
    assert same(found, expected), f"{what} gave {found!r:.600}, not {expected!r:.600}"


@contextmanager
def raises(kind, what="the call"):
    """Gives a list that holds the error once the block has raised it."""
    caught = []
    try:
        yield caught
    except kind as error:
        caught.append(error)
    else:
        raise AssertionError(f"{what} did not raise {kind.__name__}")


def picture(svc):
    """All that a user can see of a store."""
    plans = {
        plan.plan_id: (
            plan,
            svc.get_head(plan.plan_id),
            [(each, svc.get_context_bytes(each.decision_id)) for each in svc.list_decisions(plan.plan_id)],
        )
        for plan in svc.list_plans()
    }
    return plans, svc.get_next_sequence(PLAN), svc.get_tree(PLAN)


def assert_verifies(svc, plan_id=PLAN, head=None):
    report = svc.verify(plan_id, head=head)
    assert report.ok and not report.problems, report.problems
