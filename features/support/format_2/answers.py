"""All that a store answers, as JSON data under the words of each question."""

import json
from contextlib import closing
from datetime import UTC, datetime

from pydantic_core import to_jsonable_python

SEARCHES = ("societe", "warehouse", "globex", "refund", "insurer", "erased")
FILTERS = (
    {"tool": "lookup"},
    {"model": "gpt-4.1"},
    {"actor": "buyer"},
    {"decision_type": "user_intervention"},
    {"failed": True},
    {"labels": {"user": "grace"}},
    {"until": "2025-03-01T09:02:00Z"},
    {"containing": "[erased]"},
    {"containing": "ada@example.com"},
)
GROUPS = ("tool", "model", "day", "label:user")
# A database keeps the prices of its day, while an import takes today's.
PRICES = {"cost", "known_cost", "unpriced_calls"}


def answers_of(svc):
    plans = svc.list_plans()
    answers = {"the plans": [plan.model_dump(exclude=PRICES) for plan in plans]}
    for plan in plans:
        answers |= _about_plan(svc, plan.plan_id)
    answers["what waits"] = _ids(svc.list_waiting())
    for word in SEARCHES:
        found = svc.search_decisions(word, include_superseded=True, limit=100)
        answers[f"a search for {word}"] = sorted(_ids(found))  # The ranking is no part of the format.
    for filters in FILTERS:
        answers[f"the decisions with {filters}"] = _ids(svc.find_decisions(**filters, limit=None))
    for group in GROUPS:
        answers[f"the sums by {group}"] = [row.model_dump(exclude=PRICES) for row in svc.get_stats(group)]
    return to_jsonable_python(answers)


def _about_plan(svc, plan_id):
    answers = {
        f"the head of {plan_id}": svc.get_head(plan_id),
        f"the verification of {plan_id}": svc.verify(plan_id),
        f"the links of {plan_id}": svc.get_links(plan_id),
        f"the effects of {plan_id}": _ids(svc.list_effects(plan_id)),
    }
    for decision in svc.list_decisions(plan_id):
        name = f"decision {decision.sequence_number} of {plan_id}"
        answers[name] = decision
        answers[f"the context of {name}"] = svc.get_context(decision.decision_id)
        answers[f"the native values of {name}"] = svc.get_native(decision.decision_id)
    return answers


def answers_of_database(svc, connection):
    """What only a database holds. It closes the connection."""
    with closing(connection):
        cursor = connection.execute("SELECT * FROM cleveragents_decisions WHERE plan_id = 'shop' ORDER BY 2")
        columns = zip(cursor.description, zip(*cursor.fetchall(), strict=True), strict=True)
        answers = {f"the view's {column[0]}": values for column, values in columns}
    answers["the costs"] = [plan.model_dump(include=PRICES) for plan in svc.list_plans()]
    return json.loads(json.dumps(answers, default=_as_text))


def _as_text(value):
    return str(value.astimezone(UTC) if isinstance(value, datetime) else value)


def _ids(decisions):
    return [decision.decision_id for decision in decisions]
