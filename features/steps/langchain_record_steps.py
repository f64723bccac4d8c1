"""The frameworks are imported inside the steps, since Behave loads this file even where none is installed."""

from behave import given, then, when
from support import frameworks
from support.model_server import ModelServer, Reply, Usage, clients

HELLO = {"messages": [("user", "Hello")]}


def serve(context, script, api="chat", **options):
    context.server = ModelServer(script).start()
    context.add_cleanup(context.server.stop)
    return clients.langchain_model(context.server, api, **options)


def recorded(context):
    recorder = frameworks.recorder_class("LangGraph")(context.svc, "plan")
    return {"callbacks": [recorder], "configurable": {"thread_id": "trip"}}


def graph_of(nodes, edges):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph

    graph = StateGraph(MessagesState).add_edge(START, next(iter(nodes)))
    for name, node in nodes.items():
        graph.add_node(name, node)
    for edge in edges:
        graph.add_edge(*edge)
    return graph.compile(InMemorySaver())


def answering(context, *texts):
    model = serve(context, [Reply(text) for text in texts])
    return lambda state: {"messages": [model.invoke(state["messages"])]}


@given('a cached LangChain model on the {api} API that answers "{text}"')
def step_cached_model(context, api, text):
    from langchain_core.caches import InMemoryCache

    reply = Reply(text, usage=Usage(cached=5), service_tier="flex")
    context.chat_model = serve(context, [reply], api, cache=InMemoryCache())


@when("that LangChain model is asked the same thing twice")
def step_ask_twice(context):
    context.replies = [context.chat_model.invoke("Hello", recorded(context)) for _ in range(2)]


@then("LangChain's first reply is recorded as the provider sent it, and the second as a cache hit")
def step_cache_hit(context):
    from langchain_core.messages import AIMessage

    paid, cached = (each for each in context.svc.list_decisions("plan") if each.decision_type == "response")
    assert paid.metadata["response_id"] == context.server.exchanges[0].sent["id"], paid.metadata
    assert (paid.usage.cached_tokens, paid.metadata["finish_reason"]) == (5, "stop"), paid.metadata
    assert AIMessage(**context.svc.get_native(paid.decision_id).reply) == context.replies[0]
    assert cached.metadata["from_cache"] and cached.usage is None and "from_cache" not in paid.metadata


@when('a graph answers "{first}", then "{left}" beside "{right}", then "{last}"')
def step_parallel_nodes(context, first, left, right, last):
    nodes = {name: answering(context, text) for name, text in zip("abcd", (first, left, right, last), strict=True)}
    graph_of(nodes, ["ab", "ac", "bd", "cd"]).invoke(HELLO, recorded(context))


@when('a graph answers "{first}" and "{old}", and a fork between the two answers "{new}"')
def step_graph_fork(context, first, old, new):
    graph = graph_of({"a": answering(context, first), "b": answering(context, old, new)}, ["ab"])
    graph.invoke(HELLO, recorded(context))
    between = next(state for state in graph.get_state_history(recorded(context)) if state.next == ("b",))
    graph.invoke(None, recorded(context) | between.config)


@then('LangGraph\'s turn "{later}" rests directly on "{earlier}" alone')
def step_rests_alone(context, later, earlier):
    turns = {each.chosen_option: each for each in context.svc.list_decisions("plan")}
    assert list(turns[later].depends_on) == [turns[earlier].decision_id]


@when('a graph\'s only node raises "{message}"')
def step_node_fails(context, message):
    from unittest import TestCase

    def fail(state):
        raise ValueError(message)

    with TestCase().assertRaisesRegex(ValueError, message):
        graph_of({"stock": fail}, []).invoke(HELLO, recorded(context))


@when('LangChain middleware replaces the answer "{answer}" with "{replacement}"')
def step_replaced_answer(context, answer, replacement):
    from langchain.agents import create_agent
    from langchain.agents.middleware import after_model

    @after_model
    def censor(state, runtime):
        return {"messages": [state["messages"][-1].model_copy(update={"content": replacement})]}

    create_agent(serve(context, [Reply(answer)]), middleware=[censor]).invoke(HELLO, recorded(context))
