"""The space and the CPU time that it takes to record runs, beside MLflow's tracing.

Both get each request, the provider's whole reply with its usage, each tool's result, and the times of every call.
CPU time is that of all threads until everything is stored. Neither is charged for its imports or its empty tables.
Only without its background thread is MLflow as durable as a commit for each step. In batches, a crash loses spans.
"""

import json
import random
import time
from contextlib import nullcontext
from datetime import UTC, datetime
from functools import partial

import cleveragents
from benchmarks.compare.mlflow_traces import MlflowTraces
from benchmarks.compare.targets import ahead
from benchmarks.measuring import check, duration, in_turns, volume

TARGET = 10
MODEL = "gpt-4o-2024-08-06"
# MLflow's CPU time falls as its batches grow.
DURABLE = "MLflow, a commit for each span"
TUNED, USUAL = "MLflow, batches of 512 spans", "MLflow, its default batches of 5"
STEPS, RUNS = "a commit for each step", "a commit for each run"


def ingest(place, options):
    trials = {
        STEPS: partial(_ours, place, False),
        RUNS: partial(_ours, place, True),
        TUNED: partial(_theirs, place, 512),
        USUAL: partial(_theirs, place, 5),
        DURABLE: partial(_theirs, place, None),
    }
    for length, runs in options.runs.items():
        given = [(run, completions_of(run)) for run in runs]
        for trial in trials.values():
            trial([min(given, key=lambda each: len(each[0].messages))])  # Loads what is imported on first use.
        costs = {name: trials[name](given) for name in in_turns(trials, 0)}
        for kind, show, ours, theirs in (
            ("size", volume, STEPS, TUNED),
            ("CPU", duration, STEPS, DURABLE),
            ("CPU", duration, RUNS, TUNED),
            ("CPU", duration, STEPS, TUNED),
            ("CPU", duration, STEPS, USUAL),
        ):
            for stage in kind, f"{kind} with both indexes":
                measure, target = f"{len(runs)} {length} runs, {ours}: {stage}", None if theirs == USUAL else TARGET
                yield ahead(measure, show, costs[ours][stage], theirs, costs[theirs][kind], target)


def completions_of(run):
    """The runs hold only messages, so each reply is given the envelope of a Chat Completion, by its index."""
    rng, completions, sent = random.Random(run.name), {}, 0
    for index, message in enumerate(run.messages):
        tokens = len(json.dumps(message)) // 4
        if message["role"] == "assistant":
            ending = "tool_calls" if message.get("tool_calls") else "stop"
            completions[index] = {
                "id": f"chatcmpl-{rng.getrandbits(176):044x}",
                "object": "chat.completion",
                "created": 1_750_000_000 + 7 * index,
                "model": MODEL,
                "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": ending}],
                "usage": {
                    "prompt_tokens": sent,
                    "completion_tokens": tokens,
                    "total_tokens": sent + tokens,
                    "prompt_tokens_details": {"cached_tokens": sent // 128 * 128},
                    "completion_tokens_details": {"reasoning_tokens": 0},
                },
                "system_fingerprint": "fp_07871e2ad8",
            }
        sent += tokens
    return completions


def _ours(place, in_block, given):
    store = place.another()
    with store.open() as svc:
        svc.list_plans()
    empty, start = store.size(), time.process_time()
    with store.open() as svc:
        for run, completions in given:
            with svc.transaction() if in_block else nullcontext():
                _record(svc, run, completions)
    costs = {"CPU": time.process_time() - start, "size": store.size() - empty}
    with store.open() as svc:
        svc.search_decisions("anything")
        svc.find_plans(limit=1)
    costs |= {"CPU with both indexes": time.process_time() - start, "size with both indexes": store.size() - empty}
    with store.open() as svc:
        _check_ours(svc, given)
    store.drop()
    return costs


def _record(svc, run, completions):
    conversation = cleveragents.Conversation(svc, run.name)
    for index, message in enumerate(run.messages):
        if completion := completions.get(index):
            asked = datetime.now(UTC)
            conversation.turn(run.messages[:index], completion, started_at=asked, ended_at=datetime.now(UTC))
        elif (call_id := message.get("tool_call_id")) in conversation.waiting:
            conversation.start(call_id)
            conversation.result(call_id, message["content"])


def _check_ours(svc, given):
    for run, completions in given:
        turns = [each for each in svc.list_decisions(run.name) if "usage" in each.metadata]
        check(len(turns) == len(completions), f"{run.name} lacks turns")
        index, last = max(completions), turns[-1].decision_id
        check(svc.get_native(last).reply == completions[index], f"{run.name} lacks its last reply")
        check(svc.get_context(last)["messages"] == run.messages[:index], f"{run.name} lacks its last request")


def _theirs(place, batch, given):
    peer = MlflowTraces(place.another(), batch)
    empty, start = peer.size(), time.process_time()
    for run, completions in given:
        peer.record(run, completions)
    peer.finish()
    costs = {"CPU": time.process_time() - start, "size": peer.size() - empty}
    check(peer.count("CHAT_MODEL") == sum(len(completions) for _, completions in given), "MLflow lost spans")
    peer.store.drop()
    return costs
