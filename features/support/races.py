"""What the competing processes and threads of concurrency.feature and freshness.feature do."""

import random
from contextlib import nullcontext
from operator import attrgetter

import cleveragents

from .phrases import PLAN, noise, record
from .workers import Worker, service

QUOTA = 10
# A writer that gets this far while another is still short of its quota has starved it.
GREED = 3000
PROMPTS = [noise(40_000, seed) for seed in range(2)]


def write_greedily(svc, number, counts, plan_id=PLAN, in_blocks=False):
    """Record without a pause until every writer has its quota, so nobody gets in by waiting for the rest to end."""
    made = []
    try:
        while min(counts) < QUOTA:
            assert len(made) < GREED, f"a writer starves: {list(counts)}"
            with svc.transaction() if in_blocks else nullcontext():
                made.append(record(svc, f"{number}-{len(made)}", plan_id=plan_id, context=["seen", number, len(made)]))
            counts[number] = len(made)
    except BaseException:
        counts[:] = [GREED] * len(counts)
        raise
    return made


def compete(number, barrier, url, counts):
    with service(url) as svc:
        svc.list_plans()
        barrier.wait()
        return write_greedily(svc, number, counts)


def open_together(number, barrier, urls):
    made = []
    for url in urls:
        barrier.wait()
        with service(url) as svc:
            made.append(record(svc))
    return made


def share_prompts(number, barrier, url):
    """Plans come and go, so each shared prompt keeps losing its last user and gaining a first."""
    chance, plan_id = random.Random(number), f"plan-{number}"
    with service(url) as svc, service(url, cleveragents.Settings(cache_bytes=0)) as cold:
        barrier.wait()
        for _ in range(15):
            contexts = [[prompt, number] for prompt in chance.sample(PROMPTS, 2)]
            contexts.append([*contexts[0], contexts[1][0]])
            ids = [record(svc, plan_id=plan_id, context=context).decision_id for context in contexts]
            svc.delete_decision(ids[0])
            assert [cold.get_context(each) for each in ids[1:]] == contexts[1:]
            svc.delete_plan(plan_id)


def write_erase_and_search(number, barrier, url):
    """Returns the ids that it leaves standing. Its own word must always find exactly those."""
    chance, word, standing = random.Random(number), f"walrus{number}", {}
    with service(url) as svc:
        barrier.wait()
        for turn in range(20):
            plan_id = f"plan-{number}-{turn % 3}"
            with svc.transaction():
                for _ in range(12):
                    standing[record(svc, f"{word} shared", plan_id=plan_id).decision_id] = plan_id
            for doomed in chance.sample(sorted(standing), 3):
                svc.delete_decision(doomed)
                del standing[doomed]
            if turn % 7 == 6:
                svc.delete_plan(plan_id)
                standing = {each: home for each, home in standing.items() if home != plan_id}
            assert sorted(each.decision_id for each in svc.search_decisions(word, limit=1000)) == sorted(standing)
            assert all("shared" in each.chosen_option for each in svc.search_decisions("shared"))
    return list(standing)


def call(url, method, arguments, options):
    with service(url) as svc:
        return attrgetter(method)(svc)(*arguments, **options)


class InAnotherProcess:
    """Stands in for the scenario's service, and makes each call on a real one in a new process."""

    def __init__(self, context, path=()):
        self._context, self._path = context, path

    def __getattr__(self, name):
        return InAnotherProcess(self._context, (*self._path, name))

    def __call__(self, *arguments, **options):
        return Worker(self._context, call, self._context.backend.url, ".".join(self._path), arguments, options).result()


def hold_the_write_lock(path, pipe):
    import fcntl

    with path.with_name(f"{path.name}-lock").open("r+b") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        pipe.send("held")
        pipe.recv()
