"""One plan of any size: with the links, contexts, outcomes and corrections that real plans have, or of one shape."""

from dataclasses import dataclass
from itertools import count, islice

from benchmarks.workloads import generate_run, small_decisions
from cleveragents.domain.models.core.step_metadata import StepMetadata

PLAN = "plan"
RARE_WORD = "zeppelin"
RARE_COUNT = 5
COMMON_WORD = "supplier"
TASK_LENGTH = 50
BATCH = 1000


@dataclass(frozen=True)
class Landmarks:
    """What a benchmark may ask for without reading the plan first."""

    size: int
    first: str
    last: str
    head: str
    spread: tuple
    """Up to 100 decisions with a context, evenly spread: (id, sequence number, context hash)."""

    @property
    def middle(self):
        return self.spread[len(self.spread) // 2][0]


def fill(svc, size):
    """Record `size` decisions: tasks of 50 under one root, each decision depending on the one before.

    One in ten has a context, one in ten an outcome, and one in a hundred is superseded.
    Half of them hold COMMON_WORD, and RARE_COUNT of those hold RARE_WORD as well.
    """
    contexts = (step.context for seed in count() for step in generate_run(30, seed, step_bytes=750).steps())
    rare = {(size * place // RARE_COUNT) // 2 * 2 for place in range(RARE_COUNT)}
    first = task = previous = None
    spread = []
    for batch in _batches(size):
        with svc.transaction():
            for number, fields in batch:
                fields["rationale"] += f" {COMMON_WORD}" * (number % 2 == 0) + f" {RARE_WORD}" * (number in rare)
                opens_task = number % TASK_LENGTH == 0
                decision = svc.record_decision(
                    PLAN,
                    **fields,
                    parent_decision_id=first if opens_task else task,
                    depends_on=previous and [previous],
                    context=next(contexts) if number % 10 == 0 else None,
                )
                current = decision.decision_id
                if number % 10 == 5:
                    svc.record_outcome(current, success=number % 70 != 5, result=fields["chosen_option"])
                if number % 100 == 48:
                    svc.mark_superseded(previous, current)
                if number % (10 * max(1, size // 1000)) == 0:
                    spread.append((current, number, decision.context_snapshot.hot_context_hash))
                first, task, previous = first or current, current if opens_task else task, current
    return Landmarks(size, first, previous, svc.get_head(PLAN), tuple(spread))


def fill_chain(svc, size):
    """Each decision is under the one before."""
    _fill_linked(svc, size, lambda ids: {"parent_decision_id": ids[-1]})


def fill_wide(svc, size):
    """Every decision is under the first."""
    _fill_linked(svc, size, lambda ids: {"parent_decision_id": ids[0]})


def fill_steps(svc, size):
    """Steps as `run` records them, but a thousand to a commit. Each rests on the one before and on one far back.

    One in ten is taken inside the one before. One in a hundred is superseded, and one in a thousand deleted.
    """

    def step(ids):
        number = len(ids)
        prints = {"fingerprint": (2**52 + number, 2**51 + number), "function_fingerprint": (2**50, 2**49)}
        metadata = StepMetadata(step=f"step {number}", nested_step=number % 10 == 3 or None, **prints).to_metadata()
        return {"parent_decision_id": ids[-1], "depends_on": [ids[number // 2], ids[-1]], "metadata": metadata}

    ids = _fill_linked(svc, size, step)
    with svc.transaction():
        for number in range(47, size - 1, 100):
            svc.mark_superseded(ids[number], ids[number + 1])
        for number in range(555, size - 1, 1000):
            svc.delete_decision(ids[number])


def fill_calls(svc, size):
    """A chain of tool calls, each with a result and with an argument that `why` and `impact` trace."""
    parent = svc.record_decision(PLAN, "prompt_definition", "What is the task?", "Look up", actor="user").decision_id
    for batch in _batches(size - 1):
        with svc.transaction():
            for number, fields in batch:
                order = f"ORD-{100_000 + number}"
                metadata = {"tool": "look_up", "arguments": {"order": order}, "call_id": f"call_{number}"}
                said = "tool_invocation", "What next after look_up?", f'look_up(order="{order}")'
                parent = svc.record_decision(PLAN, *said, parent_decision_id=parent, metadata=metadata).decision_id
                svc.record_outcome(parent, success=True, result=f"{fields['rationale']}: see ORD-{100_001 + number}")


def _fill_linked(svc, size, links_after):
    ids = []
    for batch in _batches(size):
        with svc.transaction():
            for _, fields in batch:
                ids.append(svc.record_decision(PLAN, **fields, **(links_after(ids) if ids else {})).decision_id)
    return ids


def _batches(size):
    numbered = enumerate(small_decisions(size))
    while batch := list(islice(numbered, BATCH)):
        yield batch


SHAPES = {"tasks": fill, "chain": fill_chain, "wide": fill_wide, "steps": fill_steps, "calls": fill_calls}


def fill_store(store, size, shape="tasks"):
    """Fill a database and leave it closed, as it stands after some use."""
    with store.open() as svc:
        landmarks = SHAPES[shape](svc, size)
        svc.search_decisions(RARE_WORD)
    if store.backend == "postgres":
        # Otherwise autovacuum would do this in the middle of a measurement.
        store.execute("VACUUM ANALYZE")
    return landmarks
