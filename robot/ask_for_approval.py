"""Runs a plan that needs an approval, on the database that its argument names."""

import sys

from cleveragents import DecisionService, UnitOfWork

with DecisionService(unit_of_work=UnitOfWork(sys.argv[1])) as svc:
    approval = svc.run("order").ask("approval", "Approve the payment?", {"amount": 1200}, options=["approve", "reject"])
    print(approval.decision.actor, "said", approval.value)
