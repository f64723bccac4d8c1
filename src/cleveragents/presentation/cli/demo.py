"""A scripted agent that shows the whole story: a failure, a recovery, a correction and a re-run."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any

import cleveragents
from cleveragents.presentation.cli import output
from cleveragents.presentation.cli.options import Database
from cleveragents.presentation.terminal.rows import reference
from cleveragents.presentation.terminal.text import escape
from cleveragents.presentation.terminal.tree import read_plan, tree_lines

if TYPE_CHECKING:
    from cleveragents import Choice, Decision, DecisionService

_PRICES = {"Acme": 899, "Globex": 949, "Initech": 1120}
_DAYS_BY_ROAD = {"Acme": 3, "Globex": 12, "Initech": 5}
_DAYS_LEFT = 7


class LaptopBuyer:
    """The agent. Nothing leaves this process: `calls` stands in for the outside world."""

    def __init__(self, svc: DecisionService, plan_id: str) -> None:
        self.svc, self.plan_id = svc, plan_id
        self.calls: dict[str, str] = {}
        self.quotes_are_down = True

    def order(self) -> dict[str, Decision]:
        self.calls = {}
        run = self.svc.run(self.plan_id)
        vendor = run.decide("vendor", "Which vendor?", self.pick_vendor, _PRICES)
        email = run.act("email", self.tell_team, "Laptops are coming", irreversible=True)
        quote = run.act("quote", self.fetch_quote, vendor)
        shipping = run.decide("shipping", "How to ship?", self.pick_shipping, quote)
        steps = {"vendor": vendor, "email": email, "quote": quote, "shipping": shipping}
        return {key: step.decision for key, step in steps.items()}

    def pick_vendor(self, prices: dict[str, int]) -> Choice:
        best, *others = sorted(prices, key=prices.__getitem__)
        self.calls["vendor"] = f"chose {best} over {' and '.join(others)}"
        return cleveragents.Choice(best, others, f"The lowest price, ${prices[best]} each", 0.7)

    def tell_team(self, message: str) -> str:
        self.calls["email"] = "sent to the team, which cannot be undone"
        return "sent"

    def fetch_quote(self, vendor: str) -> dict[str, Any]:
        if self.quotes_are_down:
            self.calls["quote"] = f"FAILED: {vendor} did not answer"
            raise TimeoutError(f"{vendor} did not answer")
        total, days = 40 * _PRICES[vendor], _DAYS_BY_ROAD[vendor]
        self.calls["quote"] = f"${total:,} from {vendor}, {days} days by road"
        return {"vendor": vendor, "total": total, "days_by_road": days}

    def pick_shipping(self, quote: dict[str, Any]) -> Choice:
        days = quote["days_by_road"]
        best, other = ("Road", "Air") if days <= _DAYS_LEFT else ("Air", "Road")
        self.calls["shipping"] = f"chose {best} over {other}"
        return cleveragents.Choice(best, [other], f"Road takes {days} days, and {_DAYS_LEFT} are left", 0.9)


def demo(db: Database = None) -> None:
    """Record a small scripted agent, correct it, and run it again."""
    database = cleveragents.UnitOfWork(db)
    with cleveragents.DecisionService(unit_of_work=database) as svc:
        names = (f"demo-{number}" if number > 1 else "demo" for number in count(1))
        plan = next(name for name in names if not svc.get_next_sequence(name))
        agent = LaptopBuyer(svc, plan)

        with suppress(TimeoutError):
            agent.order()
        _tell("1. An agent sets out to buy 40 laptops, and a step fails.", agent.calls, agent.calls)

        agent.quotes_are_down = False
        before = agent.order()
        _tell("2. Run again, it carries on from the failure.", before, agent.calls)

        svc.correct_decision(before["vendor"].decision_id, "Globex", "Acme is out of stock", actor="purchasing")
        after = agent.order()
        _tell("3. Acme is out of stock, so Purchasing corrects it. Only what used it is redone.", after, agent.calls)

        screen = output.screen()
        output.write([screen.paint(f"Plan {plan} is on record in {escape(database.location)}", "bold")])
        output.write(tree_lines(read_plan(svc, plan), screen))
    _suggest(plan, before, after, db)


def _tell(title: str, steps: Iterable[str], calls: dict[str, str]) -> None:
    screen = output.screen()
    lines = [screen.paint(title, "bold")]
    if reused := [key for key in steps if key not in calls]:
        lines.append(screen.paint(f"   reused  {', '.join(reused)}", "dim"))
    lines += [f"   {screen.paint('ran', 'green')}     {key:10}{result}" for key, result in calls.items()]
    output.write([*lines, ""])


def _suggest(plan: str, before: dict[str, Decision], after: dict[str, Decision], db: str | None) -> None:
    screen, start, title = output.screen(), output.program(), "Now try:"
    # A URL is not repeated, because it may hold a password.
    if db and "://" in db:
        title = "Now try, with the same --db:"
    elif db:
        start += f" --db {shlex.quote(db)}"
    suggestions = {
        f"why {reference(after['shipping'])}": "why by air?",
        f"impact {reference(after['vendor'])}": "what rests on Globex?",
        f"diff {reference(before['shipping'])} {reference(after['shipping'])}": "what changed in its input?",
        f"report {plan} -o {plan}.html": "all of it, on one page",
    }
    width = max(map(len, suggestions))
    output.write(["", screen.paint(title, "bold")])
    for command, purpose in suggestions.items():
        line = escape(f"  {start} {command:{width}}")
        fits = len(f"{line}  # {purpose}") <= screen.width
        output.write([f"{line}  {screen.paint(f'# {purpose}', 'dim')}" if fits else line.rstrip()])
