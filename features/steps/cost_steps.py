import json
from datetime import datetime

from behave import given, then

from cleveragents import Conversation


def in_words(cost):
    return "unknown" if cost is None else str(cost)


@given('"{plan_id}" has these model calls:')
def model_calls(context, plan_id):
    for row in context.table:
        start = datetime.fromisoformat(f"{row['day']}T12:00Z")
        metadata = {"model": row["model"], "usage": json.loads(row["usage"]), "timestamp": start.isoformat()}
        context.svc.record_decision(plan_id, "response", "What next?", "Hi", metadata=metadata | {"duration_ms": 2000})


@given('"{plan_id}" has an Anthropic reply from "{model}" that wrote {tokens:d} tokens to the cache for an hour')
def anthropic_reply(context, plan_id, model, tokens):
    usage = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": tokens}
    reply = {"type": "message", "role": "assistant", "model": model, "content": [{"type": "text", "text": "Hi"}]}
    reply |= {"stop_reason": "end_turn", "usage": usage | {"cache_creation": {"ephemeral_1h_input_tokens": tokens}}}
    start = datetime.fromisoformat("2025-11-01T12:00Z")
    Conversation(context.svc, plan_id).turn([{"role": "user", "content": "Hi"}], reply, started_at=start)


@then('the cost of "{plan_id}" is {cost}')
def plan_cost(context, plan_id, cost):
    [summary] = context.svc.find_plans(plan_id=plan_id)
    assert in_words(summary.cost) == cost, summary.cost


@then('the costs by model are "{costs}"')
def model_costs(context, costs):
    found = ", ".join(f"{row.key} {in_words(row.cost)}" for row in context.svc.get_stats("model"))
    assert found == costs, found
