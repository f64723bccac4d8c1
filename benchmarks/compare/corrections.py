"""What it costs to redo the vendor scenario for another vendor: the model calls and the emails made again."""

import json
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.compare.replays import vcrpy
from benchmarks.compare.targets import Row
from benchmarks.measuring import check
from features.support.frameworks import MODULES
from features.support.model_server import ModelServer
from features.support.replays import build_agent, recorder_class
from features.support.replays.vendor import TASK, Shop

PLAN, CORRECTED = "order-17", {"name": "Globex"}


class Cost(NamedTuple):
    model_calls: int
    emails: int

    def __str__(self):
        return f"{self.model_calls} model calls, {self.emails} emails"


GOAL = Cost(model_calls=3, emails=0)


def corrections(place, _options):
    peers = {"LangGraph time travel": _time_travel, "vcrpy": partial(_edited_cassette, Path(place.home, "vendor.yaml"))}
    theirs = {name: _cost("LangGraph", redo) for name, redo in peers.items()}
    for framework in MODULES:
        store = place.another()
        with store.open() as svc:
            ours = _cost(framework, partial(_rerun, svc), recorder_class(framework)(svc))
        store.drop()
        result = "met" if ours == GOAL else "MISSED"
        for name, cost in theirs.items():
            yield Row(f"{framework}, after the correction", str(ours), name, str(cost), "", str(GOAL), result)


def _cost(framework, redo, recorder=None):
    """`redo` runs the agent, yields, and then yields the answer of the corrected run."""
    shop = Shop()
    with ModelServer(shop.reply) as server:
        steps = redo(build_agent(framework, server, recorder, shop.tools, shop.helper_tools))
        next(steps)
        asked, done = len(server.exchanges), len(shop.done)
        (answer,) = steps
        check(answer.startswith("Globex asks 90"), "the corrected run gave another answer")
        return Cost(len(server.exchanges) - asked, sum(call.startswith("send_email") for call in shop.done[done:]))


def _rerun(svc, agent):
    yield agent.chat([TASK], thread=PLAN)
    svc.correct_decision(svc.list_effects(PLAN)[0].decision_id, arguments=CORRECTED, reason="Out of stock")
    with svc.rerun(PLAN, keep={"send_email"}, repeat={"get_quote"}) as again:
        (answer,) = agent.chat(again.user_turns)
    yield answer


def _time_travel(agent):
    from langgraph.checkpoint.memory import InMemorySaver

    graph = agent.agent
    graph.checkpointer = InMemorySaver()
    yield agent.chat([TASK], thread=PLAN)
    history = graph.get_state_history({"configurable": {"thread_id": PLAN}})
    picked = next(state for state in history if len(state.values["messages"]) == 2)
    reply = picked.values["messages"][-1]
    edited = reply.model_copy(update={"tool_calls": [reply.tool_calls[0] | {"args": CORRECTED}]})
    yield graph.invoke(None, graph.update_state(picked.config, {"messages": [edited]}))["messages"][-1].text


def _edited_cassette(path, agent):
    with vcrpy(path, "all"):
        agent.chat([TASK])
    yield
    with vcrpy(path, "new_episodes") as cassette:
        first = cassette.responses[0]
        reply = json.loads(first["body"]["string"])
        reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = json.dumps(CORRECTED)
        first["body"]["string"] = json.dumps(reply).encode()
        (answer,) = agent.chat([TASK])
    yield answer
