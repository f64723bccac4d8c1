import asyncio
import json
from datetime import datetime

from behave import given, then
from support import model_server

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


def ask_langchain(server, svc, plan_id):
    from cleveragents.integrations.langchain import DecisionRecorder

    model_server.clients.langchain_model(server, "messages").invoke(
        "Hi", {"callbacks": [DecisionRecorder(svc, plan_id)]}
    )


def ask_pydantic_ai(server, svc, plan_id):
    from pydantic_ai import Agent

    from cleveragents.integrations.pydantic_ai import DecisionRecorder

    model = model_server.clients.pydantic_ai_model(server, "messages")
    asyncio.run(Agent(model, capabilities=[DecisionRecorder(svc, plan_id)]).run("Hi"))


def ask_openai_agents(server, svc, plan_id):
    from agents import Agent, RunConfig, Runner

    from cleveragents.integrations.openai_agents import DecisionRecorder

    agent = Agent("clerk", model=model_server.clients.openai_agents_model(server, "responses"))
    config = RunConfig(tracing_disabled=True)
    asyncio.run(Runner.run(agent, "Hi", run_config=config, hooks=DecisionRecorder(svc, plan_id)))


ASK = {"LangChain": ask_langchain, "Pydantic AI": ask_pydantic_ai, "OpenAI Agents": ask_openai_agents}


@given(
    '{framework} records "{plan_id}", in which "{model}" is sent {sent:d} tokens, '
    "{read:d} from its cache and {written:d} into it"
)
def recorded_with_cache(context, framework, plan_id, model, sent, read, written):
    usage = model_server.Usage(input=sent, output=0, cached=read, cache_written=written)
    with model_server.ModelServer([model_server.Reply("Hi", usage=usage, model=model)]) as server:
        ASK[framework](server, context.svc, plan_id)
