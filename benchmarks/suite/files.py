"""The importers, exporters and the report, and every command as a whole process."""

import json
import os
import subprocess
import sys

import cleveragents
from benchmarks.plans import PLAN, RARE_WORD
from benchmarks.suite.trial import Case, Effect
from benchmarks.workloads import generate_run
from cleveragents.presentation.terminal import format_tree

CHAT_STEPS = 50
FILE_NAMES = {"jsonl": "archive.jsonl", "atif": "atif.json", "chat": "chats.jsonl", "otlp": "traces.json"}


def _input(kind):
    """Prepares a file of this kind with about as many decisions as the plan. It is written only once."""

    def prepare(t):
        path = t.folder / FILE_NAMES[kind]
        if path.exists():
            return path
        if kind == "chat":
            runs = (generate_run(CHAT_STEPS, seed, step_bytes=750) for seed in range(t.fixture.size // CHAT_STEPS))
            with path.open("w") as file:
                file.writelines(f"{json.dumps({'messages': run.messages})}\n" for run in runs)
        else:
            with t.fixture.open() as svc:
                cleveragents.export_plan(svc, PLAN, path, format=kind)
        return path

    return prepare


def _export(kind):
    return Case(lambda t: cleveragents.export_plan(t.svc, PLAN, t.folder / "exported", format=kind))


def _import(kind):
    return Case(lambda t: cleveragents.import_file(t.svc, t.given), Effect.IMPORTS, _input(kind))


def _report(**options):
    return Case(lambda t: cleveragents.write_report(t.svc, PLAN, t.folder / "report.html", **options))


FILES = {
    "format_tree": Case(lambda t: format_tree(t.svc, PLAN)),
    "write_report": _report(),
    "write_report, no contexts": _report(contexts=False),
    "export_plan, jsonl": _export("jsonl"),
    "export_plan, atif": _export("atif"),
    "export_plan, otlp": _export("otlp"),
    "verify_archive": Case(lambda t: cleveragents.verify_archive(t.given), prepare=_input("jsonl")),
    "import_file, jsonl": _import("jsonl"),
    "import_file, otlp": _import("otlp"),
    "import_file, chat": _import("chat"),
    "import_file, atif": _import("atif"),
}


def _command(line, effect=Effect.READS, prepare=None):
    """The words in capitals stand for the plan, its decisions, and the prepared file."""

    def call(t):
        names = {
            "PLAN": PLAN,
            "ID": t.plan.middle,
            "ROOT": t.plan.first,
            "LAST": t.plan.last,
            "FILE": t.given,
        }
        done = subprocess.run(
            [sys.executable, "-m", "cleveragents", *(names.get(word, word) for word in line.split())],
            env={**os.environ, "CLEVERAGENTS_DATABASE_URL": t.store.location},
            cwd=t.folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        if done.returncode:
            raise RuntimeError(f"`{line}` failed: {done.stderr.decode()}")

    return line, Case(call, effect, prepare)


COMMANDS = dict(
    [
        *map(_command, ("--help", "plans", "log PLAN", "tree PLAN", "show ID", f"search {RARE_WORD}")),
        *map(_command, ("why LAST", "impact ROOT", "context ID", "diff ROOT ID", "head PLAN", "verify PLAN")),
        *map(_command, ("plans --failed", f"find {RARE_WORD}", "stats", "diff PLAN PLAN", "waiting")),
        *map(
            _command, ("export PLAN -o exported", "export PLAN --format otlp -o traces", "report PLAN -o report.html")
        ),
        _command("erase Which --yes", Effect.ERASES),
        _command("correct LAST other --reason mistaken --yes", Effect.ERASES),
        _command("delete ID --yes", Effect.ERASES),
        _command("prune --older-than 1s --yes", Effect.ERASES),
        _command("demo", Effect.IMPORTS),
        _command("import FILE", Effect.IMPORTS, _input("jsonl")),
    ]
)
