"""A plan written as a table, and the program that a user would write for it around `svc.run`."""

import asyncio
import dataclasses
import re
from functools import partial, wraps

import cleveragents

from .phrases import PLAN, names_of
from .values import value_of
from .workers import service

NO_INPUT = ...
REFUSED = "refused"
REFERENCE = re.compile(r"the (\w+) step")


@dataclasses.dataclass
class Row:
    """One step. It is a choice if it has a question, and otherwise an action."""

    key: str
    calls: str = ""  # A function of the shop. A step that has others inside it gives the last one's value instead.
    input: object = NO_INPUT  # Wherever it says "the vendor step", that step is passed.
    keyword: str | None = None
    question: str | None = None
    irreversible: bool = False
    is_async: bool = False
    inside: str | None = None
    only_if: tuple | None = None  # The key of an earlier step, and the value that the program looks for in it.


def rows_of(context):
    """The steps in the scenario's table."""
    return [_row(context, {heading: cell for heading, cell in row.items() if cell}) for row in context.table]


def _row(context, cells):
    values = {heading: value_of(context, cell) for heading, cell in cells.items()}
    key, _, wanted = cells.get("only if", "").partition(" is ")
    return Row(
        key=values["step"],
        calls=cells.get("calls", ""),
        input=values.get("input", NO_INPUT),
        keyword=cells.get("keyword"),
        question=values.get("question"),
        irreversible=cells.get("irreversible") == "yes",
        is_async=cells.get("async") == "yes",
        inside=cells.get("inside"),
        only_if=(key, value_of(context, wanted)) if key else None,
    )


class PlanRun:
    """One run of the rows. `steps` holds what each of them has given so far."""

    def __init__(self, svc, shop, rows, plan_id=PLAN, **options):
        self.shop, self.rows, self.steps = shop, rows, {}
        self._run = svc.run(plan_id, **options)

    @property
    def result(self):
        return list(self.steps.values())[-1].value

    def take_all(self, inside=None):
        for row in self.rows:
            if row.inside == inside and self._reaches(row):
                self.take(row)
        return self

    def take(self, row):
        self.shop.reach(f"before the {row.key} step")
        self.steps[row.key] = self._begin(row)
        self.shop.reach(f"after the {row.key} step")

    async def take_together(self, rows):
        steps = await asyncio.gather(*map(self._begin, rows))
        self.steps.update(zip((row.key for row in rows), steps, strict=True))

    def _reaches(self, row):
        if row.only_if is None:
            return True
        key, wanted = row.only_if
        return self.steps[key].value == wanted

    def _begin(self, row):
        inputs = [] if row.input is NO_INPUT else [self._with_steps(row.input)]
        args, kwargs = ([], {row.keyword: inputs[0]}) if row.keyword else (inputs, {})
        if row.question is not None:
            return self._run.decide(row.key, row.question, self._function(row), *args, **kwargs)
        return self._run.act(row.key, self._function(row), *args, irreversible=row.irreversible, **kwargs)

    def _function(self, row):
        if not row.calls:
            return partial(self._take_inner_steps, row.key)
        # A name that the shop does not have is passed as it is, where a function should be.
        function = getattr(self.shop, row.calls, row.calls)
        return _as_async(function) if row.is_async else function

    def _take_inner_steps(self, key, *_):
        return self.take_all(inside=key).result

    def _with_steps(self, value, within=()):
        if isinstance(value, str) and (reference := REFERENCE.fullmatch(value)):
            return self.steps[reference[1]]
        if any(value is outer for outer in within):
            return value
        if type(value) is list:
            return [self._with_steps(each, (*within, value)) for each in value]
        if type(value) is dict:
            return {name: self._with_steps(each, (*within, value)) for name, each in value.items()}
        return value


def _as_async(function):
    @wraps(function)
    async def call(*args, **kwargs):
        await asyncio.sleep(0)
        return function(*args, **kwargs)

    return call


def standing_step(svc, key, plan_id=PLAN):
    return [each for each in svc.list_active(plan_id) if each.metadata.get("step") == key][-1]


def name_steps(context, svc):
    """Let each step's key name the decision that stands for it."""
    steps = (each for each in svc.list_active(PLAN) if "step" in each.metadata)
    names_of(context).update({each.metadata["step"]: each.decision_id for each in steps})


def result_or_refusal(svc, shop, rows, plan_id=PLAN):
    try:
        return PlanRun(svc, shop, rows, plan_id).take_all().result
    except cleveragents.RepeatedEffectError:
        return REFUSED


def run_until_killed(url, shop, rows, moment):
    shop.dies_at = moment
    PlanRun(service(url), shop, rows).take_all()


def race(_number, barrier, url, shop, rows, plan_ids):
    endings = []
    with service(url) as svc:
        for plan_id in plan_ids:
            barrier.wait()
            endings.append(result_or_refusal(svc, shop, rows, plan_id))
    return endings
