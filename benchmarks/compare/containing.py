"""Finding the runs that hold a text, beside MLflow's trace search."""

import re
from collections import Counter
from functools import partial

import cleveragents
from benchmarks.compare.mlflow_traces import MlflowTraces
from benchmarks.compare.targets import ahead
from benchmarks.measuring import check, duration, medians, timed

PAGE, ABSENT, LARGER = 100, "nobody@example.org", 10


def containing(place, options):
    for length, runs in options.runs.items():
        store, peer = place.another(), MlflowTraces(place.another())
        texts = _texts(runs)
        with store.open() as svc:
            for run in runs:
                peer.record(run)
                _record(svc, run, run.name)
            yield from _beside(svc, peer, texts, f"{len(runs)} {length} runs", rounds=5)
            if not options.quick:
                peer.multiply(LARGER)
                for copy in range(1, LARGER):
                    for run in runs:
                        _record(svc, run, f"{run.name} {copy}")
                yield from _beside(svc, peer, texts, f"{LARGER * len(runs)} {length} runs", rounds=1)
        store.drop()
        peer.store.drop()


def _record(svc, run, plan_id):
    with svc.transaction():
        conversation = cleveragents.Conversation(svc, plan_id)
        for step in run.steps():
            conversation.turn(step.context, step.reply)


def _texts(runs):
    """Words that were said. LIKE ignores case and has wildcards, so each has one spelling and only letters."""
    whole = [repr(run.messages) for run in runs]
    said = (" ".join(str(each.get("content")) for each in run.messages[1:-1]) for run in runs)
    counts = Counter(word for text in said for word in sorted(set(re.findall(r"\b[A-Za-z]{8,}\b", text))))
    folded = [text.lower() for text in whole]

    def runs_with(word):
        exact = sum(word in text for text in whole)
        return exact if exact == sum(word.lower() in text for text in folded) else 0

    by_use = [word for word, _ in counts.most_common()]
    rare = min(filter(runs_with, by_use[-40:]), key=runs_with)
    return {"a rare text": rare, "a common text": next(filter(runs_with, by_use)), "an absent text": ABSENT}


def _beside(svc, peer, texts, size, rounds):
    for kind, text in texts.items():
        searches = {
            "plans": partial(svc.find_plans, containing=text, limit=PAGE),
            "decisions": partial(svc.find_decisions, containing=text, limit=PAGE),
            peer.name: partial(peer.containing, text, PAGE),
        }
        found = {name: len(search()) for name, search in searches.items()}
        check(found["plans"] == found[peer.name], f"the two disagree on {text!r}: {found}")
        seconds = medians(
            {name: lambda _, search=search: timed(search)[0] for name, search in searches.items()}, rounds
        )
        theirs = peer.name, seconds[peer.name]
        yield ahead(f"{size}, {kind}: {found['plans']} plans", duration, seconds["plans"], *theirs, 2)
        yield ahead(f"{size}, {kind}: {found['decisions']} decisions", duration, seconds["decisions"], *theirs)
