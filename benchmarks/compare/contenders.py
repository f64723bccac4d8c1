"""This library and its peers behind one interface, each with default settings and used the fast way.

`record_run(run)` stores every step durably and returns the seconds that storing took.
`context_keys(run)` lists a key for each step, and `read(key)` returns that step's context.
`record_small(plan_id, fields)` stores one small decision durably, and `read_small(plan_id)` lists them.
`connect()` makes a new contender ready to read without letting it see any stored run.
"""

import sqlite3
import uuid
from contextlib import AbstractContextManager, ExitStack, closing
from functools import cache
from itertools import chain
from typing import Annotated, TypedDict
from urllib.parse import urlsplit

import orjson
import psycopg
from eventsourcing.application import Application
from eventsourcing.domain import Aggregate
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from benchmarks.measuring import check, timed
from cleveragents import Continued


def new_messages(run):
    """For each step, the messages that its context has and the one before did not."""
    lengths = [len(step.context) for step in run.steps()]
    return [run.messages[start:end] for start, end in zip([0, *lengths], lengths, strict=False)]


def record_steps(svc, steps, parents):
    """Record each step under the one before it in its plan, which `parents` keeps track of."""
    for fields in steps:
        plan_id = fields["plan_id"]
        parents[plan_id] = svc.record_decision(**fields, parent_decision_id=parents.get(plan_id)).decision_id


class Contender(AbstractContextManager):
    def __init__(self, store):
        self.store = store
        self.resources = ExitStack()

    def __exit__(self, *_):
        self.resources.close()

    def finish(self):
        """Do whatever was put off while recording, so that it counts towards the size."""


class Ours(Contender):
    name = "cleveragents"

    def __init__(self, store):
        super().__init__(store)
        self.svc = self.resources.enter_context(store.open())

    def connect(self):
        self.svc.count_decisions("absent")

    def record_run(self, run):
        return timed(record_steps, self.svc, [step.fields() for step in run.steps()], {})[0]

    def finish(self):
        check(self.svc.search_decisions("next"), "search finds no recorded step")

    def context_keys(self, run):
        return [decision.decision_id for decision in self.svc.list_decisions(run.name)]

    def read(self, key):
        return self.svc.get_context(key)

    def record_small(self, plan_id, fields):
        self.svc.record_decision(plan_id, **fields)

    def list_plan(self, plan_id):
        return self.svc.list_decisions(plan_id)

    def read_small(self, plan_id):
        return [decision.model_dump(mode="json") for decision in self.list_plan(plan_id)]


class OursContinued(Ours):
    name = "cleveragents, Continued"

    def record_run(self, run):
        return sum(self.step_times(run))

    def step_times(self, run):
        """Record the run with only each step's new messages, and yield the seconds that each step took."""
        earlier = None
        for step, added in zip(run.steps(), new_messages(run), strict=True):
            fields = step.fields() | {"parent_decision_id": earlier}
            seconds, decision = timed(self._record, fields, earlier, added)
            earlier = decision.decision_id
            yield seconds

    def _record(self, fields, earlier, added):
        return self.svc.record_decision(**fields | {"context": Continued(earlier, added) if earlier else added})


def thread_config(name):
    return {"configurable": {"thread_id": name, "checkpoint_ns": ""}}


def checkpoint_of(values, step):
    """What a saver's `put` takes after the config."""
    versions = dict.fromkeys(values, step + 1)
    checkpoint = {**empty_checkpoint(), "channel_values": values, "channel_versions": versions}
    return checkpoint, {"source": "loop", "step": step}, versions


class LangGraphWhole(Contender):
    """The saver alone, with no graph around it: one checkpoint and one commit a step."""

    name = "LangGraph, whole state"

    def __init__(self, store):
        super().__init__(store)
        kind = {"sqlite": SqliteSaver, "postgres": PostgresSaver}.get(store.backend)
        self.saver = self.resources.enter_context(kind.from_conn_string(store.location) if kind else InMemorySaver())
        self.latest = {}

    def connect(self):
        if self.store.backend != "memory":
            self.saver.setup()
        self.saver.get_tuple(thread_config("absent"))

    def _put(self, thread, values):
        config, step = self.latest.get(thread) or (thread_config(thread), 0)
        self.latest[thread] = self.saver.put(config, *checkpoint_of(values, step)), step + 1

    def _checkpoints(self, thread):
        return sorted(self.saver.list(thread_config(thread)), key=lambda saved: saved.metadata["step"])

    def record_run(self, run):
        contexts = [step.context for step in run.steps()]
        return timed(lambda: [self._put(run.name, {"messages": context}) for context in contexts])[0]

    def context_keys(self, run):
        return [saved.config for saved in self._checkpoints(run.name)]

    def read(self, key):
        return self.saver.get_tuple(key).checkpoint["channel_values"]["messages"]

    def record_small(self, plan_id, fields):
        # PostgresSaver keeps text in the checkpoint's own row; a dict would cost it a second insert.
        self._put(plan_id, {"decision": orjson.dumps(fields).decode()})

    def read_small(self, plan_id):
        return [orjson.loads(saved.checkpoint["channel_values"]["decision"]) for saved in self._checkpoints(plan_id)]


def _extend(messages, writes):
    return [*messages, *chain.from_iterable(write["new"] for write in writes)]


class _State(TypedDict):
    messages: Annotated[list, DeltaChannel(_extend)]
    turn: int


@cache
def _graph():
    """One node that adds a step's new messages and loops: the fewest checkpoints that keep every step."""

    def speak(state, runtime):
        # Written as a bare list, these would be turned into message objects, which are slower and larger.
        return {"messages": {"new": runtime.context[state["turn"]]}, "turn": state["turn"] + 1}

    def go_on(state, runtime):
        return "speak" if state["turn"] < len(runtime.context) else END

    return StateGraph(_State).add_node(speak).add_edge(START, "speak").add_conditional_edges("speak", go_on).compile()


class LangGraphDelta(LangGraphWhole):
    """A DeltaChannel works only inside a graph, so the time of the same graph with no saver is taken off."""

    name = "LangGraph, DeltaChannel"

    def __init__(self, store):
        super().__init__(store)
        self.graph = _graph().copy({"checkpointer": self.saver})

    def record_run(self, run):
        script = new_messages(run)
        config = {**thread_config(run.name), "recursion_limit": len(script) + 10}
        # The default durability goes on to the next step before this one is stored.
        saving, _ = timed(lambda: self.graph.invoke({"turn": 0}, config, context=script, durability="sync"))
        alone, _ = timed(lambda: _graph().invoke({"turn": 0}, config, context=script))
        return saving - alone

    def context_keys(self, run):
        return [saved.config for saved in self._checkpoints(run.name) if saved.metadata["step"] > 0]

    def read(self, key):
        return self.graph.get_state(key).values["messages"]


class Plan(Aggregate):
    class Added(Aggregate.Event):
        data: object

    @staticmethod
    def create_id(name):
        return uuid.uuid5(uuid.NAMESPACE_URL, name)

    def __init__(self, name):
        self.name = name


class EventSourcing(Contender):
    """Handed only the new messages, with its aggregates kept in memory between saves."""

    name = "eventsourcing"
    compressor = ""

    def __init__(self, store):
        super().__init__(store)
        url = urlsplit(store.home)
        environment = {
            "PERSISTENCE_MODULE": f"eventsourcing.{'popo' if store.backend == 'memory' else store.backend}",
            "COMPRESSOR_TOPIC": self.compressor,
            "SQLITE_DBNAME": store.location,
            "POSTGRES_DBNAME": store.name,
            "POSTGRES_HOST": url.hostname,
            "POSTGRES_PORT": str(url.port),
            "POSTGRES_USER": url.username,
            "POSTGRES_PASSWORD": "",
        }
        self.app = self.resources.enter_context(Application(env=environment))
        self.plans = {}

    def connect(self):
        self.list_plan("absent")

    def record_small(self, plan_id, fields):
        plan = self.plans.get(plan_id) or self.plans.setdefault(plan_id, Plan(plan_id))
        plan.trigger_event(Plan.Added, data=fields)
        self.app.save(plan)

    def list_plan(self, plan_id, last_version=None):
        return list(self.app.events.get(Plan.create_id(plan_id), gt=1, lte=last_version))

    def read_small(self, plan_id):
        return [event.data for event in self.list_plan(plan_id)]

    def record_run(self, run):
        script = new_messages(run)
        return timed(lambda: [self.record_small(run.name, messages) for messages in script])[0]

    def context_keys(self, run):
        return [(run.name, event.originator_version) for event in self.list_plan(run.name)]

    def read(self, key):
        return [message for event in self.list_plan(*key) for message in event.data]


class EventSourcingZlib(EventSourcing):
    name = "eventsourcing, zlib"
    compressor = "eventsourcing.compressor:ZlibCompressor"


class BareInsert(Contender):
    """The floor: one keyed row of JSON a commit, straight through the driver. Handed only new messages."""

    name = "bare insert"

    def __init__(self, store):
        super().__init__(store)
        if store.backend == "sqlite":
            connection, mark = sqlite3.connect(store.location, isolation_level=None), "?"
            connection.execute("PRAGMA journal_mode=WAL")
        else:
            connection, mark = psycopg.connect(store.location, autocommit=True), "%s"
        self.cursor = self.resources.enter_context(closing(connection)).cursor()
        self.insert = f"INSERT INTO entries VALUES ({mark}, {mark}, {mark})"
        self.select = f"SELECT body FROM entries WHERE plan = {mark} AND number <= {mark} ORDER BY number"
        self.counts = {}

    def connect(self):
        self.cursor.execute(
            "CREATE TABLE IF NOT EXISTS entries (plan text, number integer, body bytea, PRIMARY KEY (plan, number))"
        )

    def record_small(self, plan_id, fields):
        number = self.counts[plan_id] = self.counts.get(plan_id, 0) + 1
        self.cursor.execute(self.insert, (plan_id, number, orjson.dumps(fields)))

    def read_small(self, plan_id, last=2**31 - 1):
        return [orjson.loads(body) for (body,) in self.cursor.execute(self.select, (plan_id, last)).fetchall()]

    record_run = EventSourcing.record_run

    def context_keys(self, run):
        return [(run.name, number + 1) for number in range(self.counts[run.name])]

    def read(self, key):
        return list(chain.from_iterable(self.read_small(*key)))


def ready(kind, store):
    """A contender that has its schema and its connection."""
    contender = kind(store)
    contender.connect()
    return contender
