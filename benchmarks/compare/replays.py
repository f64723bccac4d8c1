"""Replaying a long run through each framework, beside the libraries that replay HTTP and match bodies.

Each side starts from its file, so loading that is part of its time. The peers run the tool, which only looks up a text.
"""

import gc
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import cleveragents
from benchmarks.compare.targets import ahead, within
from benchmarks.measuring import check, duration, medians, timed, volume
from features.support.frameworks import MODULES, scripted
from features.support.model_server import Call, ModelServer, Reply
from features.support.replays import build_agent, recorder_class

PLAN, OURS = "run", "ours"


def vcrpy(path, mode):
    import vcr

    return vcr.use_cassette(str(path), record_mode=mode, match_on=["method", "uri", "body"])


def cassetter(path, mode):
    import cassetter

    return cassetter.use_cassette(str(path), record_mode=mode, match_on=["method", "uri", "json_body"])


PEERS = {"vcrpy": (vcrpy, "yaml"), "cassetter, YAML": (cassetter, "yaml"), "cassetter, TOML": (cassetter, "toml")}


def replays(place, options):
    runs = sorted((scripted(run.messages) for run in options.runs["long"]), key=lambda chat: len(chat.turns))
    chat = next((chat for chat in runs if len(chat.turns) > 100), runs[-1])
    if options.quick:
        chat = chat._replace(turns=chat.turns[:10] + chat.turns[-1:])
    for framework in MODULES:
        yield from _beside_peers(framework, chat, place, rounds=1 if options.quick else 3)


def _beside_peers(framework, chat, place, rounds):
    files = {name: Path(place.home, f"{framework} {name}.{ending}") for name, (_, ending) in PEERS.items()}
    files[OURS] = Path(place.home, f"{framework}.jsonl")
    with ModelServer(partial(_reply, chat)) as server:
        make = partial(build_agent, framework, server, tools=[chat.act], system=chat.system)

        def run(agent, block, *, is_live):
            def in_block():
                with block():
                    return agent.chat([chat.task])[0]

            before = len(server.exchanges)
            gc.collect()
            seconds, answer = timed(in_block)
            check(answer == chat.turns[-1].text, f"{framework} gave another answer")
            check(len(server.exchanges) - before == is_live * len(chat.turns), "the server saw the wrong requests")
            return seconds

        def record(_):
            store = place.another()
            with store.open() as svc:
                svc.list_plans()  # The schema is made outside the timing.
                seconds = run(make(recorder_class(framework)(svc, PLAN)), nullcontext, is_live=True)
                cleveragents.export_plan(svc, PLAN, files[OURS])
            store.drop()
            return seconds

        def replay(_):
            with cleveragents.DecisionService() as svc:
                block = partial(_replaying, svc, files[OURS])
                return run(make(recorder_class(framework)(svc, PLAN)), block, is_live=False)

        def with_peer(name, mode, _):
            return run(make(None), partial(PEERS[name][0], files[name], mode), is_live=mode == "all")

        record(0)
        for name in PEERS:
            with_peer(name, "all", 0)
        trials = {name: partial(with_peer, name, "none") for name in PEERS} | {OURS: replay, "recording": record}
        # One replay by vcrpy takes over a minute, and is never near the fastest.
        whole = {"vcrpy": trials.pop("vcrpy")(0)} | medians(trials, rounds)
        turn = {name: seconds / len(chat.turns) for name, seconds in whole.items()}
    sizes = {name: path.stat().st_size for name, path in files.items()}
    fastest, smallest = min(PEERS, key=turn.get), min(PEERS, key=sizes.get)
    measure = f"{framework}, a turn of {len(chat.turns)}"
    for name in PEERS:
        yield ahead(measure, duration, turn[OURS], name, turn[name], 2 if name == fastest else None)
    yield within(measure, duration, turn[OURS], "while recording", turn["recording"], 1)
    yield ahead(f"{framework}, the file", volume, sizes[OURS], smallest, sizes[smallest], 20)


def _reply(chat, request):
    turn = chat.turns[len(request.tool_results)]
    return Reply(turn.text or None, calls=[Call(name, arguments) for _, name, arguments in turn.calls])


@contextmanager
def _replaying(svc, export):
    cleveragents.import_file(svc, export)
    with svc.replay(PLAN):
        yield
