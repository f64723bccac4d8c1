"""Many agents in one process, each on its own plan, beside LangGraph's savers.

An agent is a generator that yields what each call returns and is sent it back, awaited if need be. So one agent
serves for threads and for tasks.
"""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from functools import partial
from itertools import cycle, islice

import orjson
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from benchmarks.compare.contenders import checkpoint_of, thread_config
from benchmarks.compare.durability import check_durable
from benchmarks.compare.targets import ahead
from benchmarks.measuring import check, duration, medians
from benchmarks.workloads import small_decisions
from cleveragents import AsyncDecisionService, Conversation

THREADS, TASKS = 32, 64
# As many connections as this library opens, with the settings that the saver asks for.
POOL = {"min_size": 20, "open": False, "kwargs": {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}}


def record_small(svc, plan_id, decisions):
    for fields in decisions:
        yield svc.record_decision(plan_id, **fields)


def record_contexts(svc, plan_id, steps):
    for step in steps:
        yield svc.record_decision(**step.fields() | {"plan_id": plan_id})


def record_turns(svc, plan_id, steps):
    conversation = Conversation(svc, plan_id)
    for step in steps:
        yield conversation.turn(step.context, step.reply)


def record_actions(svc, plan_id, steps):
    run = svc.run(plan_id)

    def look_up(number):
        return steps[number].context[-1]

    async def look_up_later(number):
        return look_up(number)

    for number in range(len(steps)):
        yield run.act(f"step {number}", look_up_later if isinstance(svc, AsyncDecisionService) else look_up, number)


def small_states(decisions):
    return ({"decision": orjson.dumps(fields).decode()} for fields in decisions)


def whole_states(steps):
    return ({"messages": step.context} for step in steps)


def action_states(steps):
    """Two checkpoints, since an action commits its intent and then its outcome."""
    for number, step in enumerate(steps):
        yield {"step": f"step {number}"}
        yield {"step": orjson.dumps(step.context[-1]).decode()}


# For each kind of work: our agent, and the states that LangGraph's saves.
WORK = {
    "a small decision": (record_small, small_states),
    "a step with its context": (record_contexts, whole_states),
    "an action and its result": (record_actions, action_states),
    "a conversation's turn": (record_turns, whole_states),
}


def save(new_saver, in_tasks, states, thread, script):
    saver, config = new_saver(), thread_config(thread)
    for step, values in enumerate(states(script)):
        config = yield (saver.aput if in_tasks else saver.put)(config, *checkpoint_of(values, step))


def agents(place, options):
    rounds, length = (1, 3) if options.quick else (5, 20)
    runs = [steps for run in options.runs["long"] if len(steps := list(run.steps())) >= length]
    for in_tasks, count in ((False, THREADS), (True, TASKS)):
        decisions = [list(small_decisions(3 * length, seed)) for seed in range(count)]
        steps = [each[:length] for each in islice(cycle(runs), count)]
        for name, (record, states) in WORK.items():
            if in_tasks and record is record_turns:
                continue  # A conversation has no awaitable form.
            scripts = decisions if record is record_small else steps
            ours, theirs = _compare(place, in_tasks, record, states, scripts, rounds)
            peer = f"{'Async' * in_tasks}{'SqliteSaver' if place.backend == 'sqlite' else 'PostgresSaver, pooled'}"
            measure = f"{count} {'tasks' if in_tasks else 'threads'}, {name}"
            yield ahead(measure, duration, ours, peer, theirs, 2 if place.backend == "sqlite" else 1)


def _compare(place, in_tasks, record, states, scripts, rounds):
    """For us and for LangGraph, the seconds that all agents took together, over the number of their steps."""
    our_store, their_store, resources = place.another(), place.another(), AsyncExitStack()
    with asyncio.Runner() as loop:

        def trial(agent, turn):
            running = [agent(f"plan-{turn}-{number}", script) for number, script in enumerate(scripts)]
            return (loop.run(_in_tasks(running)) if in_tasks else _in_threads(running)) / sum(map(len, scripts))

        try:
            svc = our_store.open(AsyncDecisionService if in_tasks else None)
            (resources.push_async_callback if in_tasks else resources.callback)(svc.close)
            new_saver = loop.run((_async_savers if in_tasks else _savers)(their_store, resources))
            trials = {
                "ours": partial(trial, partial(record, svc)),
                "theirs": partial(trial, partial(save, new_saver, in_tasks, states)),
            }
            for warm_up in trials.values():
                warm_up("warm-up")
            seconds = medians(trials, rounds)
            check_durable("cleveragents", our_store)
            if not in_tasks:  # An async saver has the same defaults, but its connections cannot be asked from here.
                check_durable("LangGraph", their_store)
        finally:
            loop.run(resources.aclose())
    with our_store.open() as svc:
        for number, script in enumerate(scripts):
            plan_id = f"plan-0-{number}"
            check(svc.count_decisions(plan_id) >= len(script) and svc.verify(plan_id).ok, f"{plan_id} is not whole")
    our_store.drop()
    their_store.drop()
    return seconds.values()


async def _savers(store, resources):
    """A function that gives an agent its saver."""
    if store.backend == "sqlite":
        saver = resources.enter_context(SqliteSaver.from_conn_string(store.location))
        return lambda: saver
    # One for each agent: a shared saver makes its calls take turns, even on a pool.
    pool = resources.enter_context(ConnectionPool(store.location, **POOL))
    PostgresSaver(pool).setup()
    return partial(PostgresSaver, pool)


async def _async_savers(store, resources):
    if store.backend == "sqlite":
        saver = await resources.enter_async_context(AsyncSqliteSaver.from_conn_string(store.location))
    else:
        saver = AsyncPostgresSaver(await resources.enter_async_context(AsyncConnectionPool(store.location, **POOL)))
    await saver.setup()
    return lambda: saver


def _in_threads(running):
    starts = []
    barrier = threading.Barrier(len(running), lambda: starts.append(time.perf_counter()))

    def drive(agent):
        barrier.wait()
        answer = None
        with suppress(StopIteration):
            while True:
                answer = agent.send(answer)
        return time.perf_counter()

    with ThreadPoolExecutor(len(running)) as threads:
        return max(threads.map(drive, running)) - starts[0]


async def _in_tasks(running):
    async def drive(agent):
        answer = None
        with suppress(StopIteration):
            while True:
                answer = await agent.send(answer)

    start = time.perf_counter()
    await asyncio.gather(*map(drive, running))
    return time.perf_counter() - start
