"""The frameworks are imported inside the steps, since Behave loads this file even where none is installed."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

from behave import given, then, when
from support import frameworks
from support.model_server import Call, ModelServer, Reply, Thinking, clients
from support.valid_atif import export_atif

import cleveragents

PLAN = "plan"
SIGNATURE = "c2lnbmVk"


def rainfall(city: str) -> str:
    """The rain in a city."""
    return "3 mm"


def looking():
    return Reply("Looking.", thinking=Thinking("Look it up.", SIGNATURE), calls=[Call("rainfall", {"city": "Oslo"})])


def serve(context, script):
    server = ModelServer(script).start()
    context.add_cleanup(server.stop)
    return server


def ask_langgraph(server, api, history, text, recorders):
    from langchain.agents import create_agent

    agent = create_agent(clients.langchain_model(server, api), [rainfall])
    return agent.invoke({"messages": [*history, ("user", text)]}, {"callbacks": recorders})["messages"]


def ask_pydantic_ai(server, api, history, text, recorders):
    from pydantic_ai import Agent

    agent = Agent(clients.pydantic_ai_model(server, api), tools=[rainfall], capabilities=recorders)
    return asyncio.run(agent.run(text, message_history=history)).all_messages()


def ask_openai_agents(server, api, history, text, recorders):
    from agents import Agent, Runner, function_tool

    agent = Agent("forecaster", model=clients.openai_agents_model(server, api), tools=[function_tool(rainfall)])
    items = [*history, {"role": "user", "content": text}]
    return asyncio.run(Runner.run(agent, items, hooks=recorders[0] if recorders else None)).to_input_list()


ASK = {"LangGraph": ask_langgraph, "Pydantic AI": ask_pydantic_ai, "OpenAI Agents": ask_openai_agents}


def rows_of(steps):
    return [
        [
            step.source,
            step.message,
            " ".join(each.function_name for each in step.tool_calls or ()),
            ", ".join(result.content for result in step.observation.results) if step.observation else "",
            "yes" if step.is_copied_context else "",
            "" if step.llm_call_count is None else str(step.llm_call_count),
        ]
        for step in steps
    ]


def move_to_new_store(context):
    export_atif(context, PLAN)
    context.svc = cleveragents.DecisionService()
    cleveragents.import_file(context.svc, context.file)


@given('an agent of {framework} on the {api} API that answered "{text}" with a signed thought, a call and "{answer}"')
def answer_unrecorded(context, framework, api, text, answer):
    context.framework, context.api = framework, api
    context.server = serve(context, [looking(), Reply(answer), looking(), Reply(answer)])
    context.history = ASK[framework](context.server, api, [], text, [])


@when('it is given that history and "{text}" while recorded, and does the same again')
def answer_recorded(context, text):
    recorder = frameworks.recorder_class(context.framework)(context.svc, PLAN)
    ASK[context.framework](context.server, context.api, context.history, text, [recorder])


@when('a LangChain agent that keeps {kept:d} messages looks up the rainfall twice, and sums up the rest as "{summary}"')
def run_with_summary(context, kept, summary):
    from langchain.agents import create_agent
    from langchain.agents.middleware import SummarizationMiddleware

    model = clients.langchain_model(serve(context, [looking(), looking(), Reply(summary), Reply("Wet.")]), "messages")
    middleware = SummarizationMiddleware(model, trigger=("messages", 5), keep=("messages", kept))
    config = {"callbacks": [frameworks.recorder_class("LangGraph")(context.svc, PLAN)]}
    create_agent(model, [rainfall], middleware=[middleware]).invoke({"messages": [("user", "Rain?")]}, config)


@given('a conversation whose request for "{text}" fails with "{error}", and is then answered with "{answer}"')
def fail_then_answer(context, text, error, answer):
    conversation, messages = cleveragents.Conversation(context.svc, PLAN), [{"role": "user", "content": text}]
    conversation.user(text)
    conversation.failure(messages, error, model="m")
    conversation.turn(messages, cleveragents.Reply(answer), model="m")


@given("an imported trajectory with the steps:")
def import_steps(context):
    steps = [{"step_id": number, **step} for number, step in enumerate(json.loads(context.text), 1)]
    file, agent = context.tmp / "given.json", {"name": "shell", "version": "1"}
    file.write_text(json.dumps({"schema_version": "ATIF-v1.8", "session_id": PLAN, "agent": agent, "steps": steps}))
    cleveragents.import_file(context.svc, file)


@when("its plan is given the labels {labels} and moved to another store as ATIF")
def label_and_move(context, labels):
    context.svc.label_plan(PLAN, json.loads(labels))
    move_to_new_store(context)


@then("the plan in that store has the labels {labels}")
def check_labels(context, labels):
    assert context.svc.get_labels(PLAN) == json.loads(labels), context.svc.get_labels(PLAN)


@then("the trajectory of its plan reads:")
def check_rows(context):
    context.trajectory = export_atif(context, PLAN)
    assert rows_of(context.trajectory.steps) == [row.cells for row in context.table], rows_of(context.trajectory.steps)


@then('the trajectory\'s last boundary is a "{kind}" whose summary has "{summary}", and after it come:')
def check_boundary(context, kind, summary):
    steps = export_atif(context, PLAN).steps
    boundary = [step for step in steps if "context_management" in (step.extra or {})][-1]
    assert boundary.extra["context_management"] == {"type": kind, "boundary": "replace"}, rows_of(steps)
    assert summary in boundary.observation.results[0].content, rows_of(steps)
    assert rows_of(steps[boundary.step_id :]) == [row.cells for row in context.table], rows_of(steps)


@then('the trajectory holds no signature, and its tool "{name}" has the parameter "{parameter}"')
def check_signature_and_tool(context, name, parameter):
    assert SIGNATURE not in context.file.read_text(encoding="utf-8")
    [tool] = context.trajectory.agent.tool_definitions
    assert (tool["function"]["name"], [*tool["function"]["parameters"]["properties"]]) == (name, [parameter]), tool


@then('the turn "{text}" heard from "{roles}"')
def check_roles(context, text, roles):
    [turn] = [each for each in context.svc.list_decisions(PLAN) if each.chosen_option == text]
    heard = ", ".join(message["role"] for message in context.svc.get_context(turn.decision_id)["messages"])
    assert heard == roles, heard


@then("that trajectory reads the same once it is imported and exported again")
def check_round_trip(context):
    move_to_new_store(context)
    again = rows_of(export_atif(context, PLAN).steps)
    assert again == rows_of(context.trajectory.steps), again


@given('a conversation whose model is sent {message} and answers "{answer}"')
def answer_message(context, message, answer):
    cleveragents.Conversation(context.svc, PLAN).turn([json.loads(message)], cleveragents.Reply(answer), model="m")


@given("a conversation of an agent with no name, with a call that fails and a later prompt")
def timed_conversation(context):
    def times(first, last):
        noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
        return {"started_at": noon + timedelta(seconds=first), "ended_at": noon + timedelta(seconds=last)}

    conversation, messages = cleveragents.Conversation(context.svc, PLAN), [{"role": "user", "content": "Pay"}]
    conversation.user("Pay")
    conversation.turn(messages, cleveragents.Reply(calls=[cleveragents.ToolCall("pay", {}, "c1")]), **times(0, 2))
    conversation.result("c1", error="declined", **times(2, 7))
    conversation.user("Stop")
    messages = [*messages, {"role": "user", "content": "Stop"}]
    conversation.turn(messages, cleveragents.Reply("Done"), **times(7, 37))


@when("its plan is moved to another store as ATIF")
def move_plan(context):
    move_to_new_store(context)


@then("the timed plan in that store is:")
def check_timed_plan(context):
    def row(decision):
        asked, outcome = decision.metadata.get("duration_ms"), decision.outcome
        ran = outcome and (outcome.ended_at - outcome.started_at).total_seconds()
        kind, error = decision.decision_type.value, outcome and outcome.error
        return [
            str(cell or "")
            for cell in (kind, decision.actor, decision.chosen_option, asked and asked / 1000, ran, error)
        ]

    rows = [row(decision) for decision in context.svc.list_decisions(PLAN)]
    assert rows == [row.cells for row in context.table], rows
