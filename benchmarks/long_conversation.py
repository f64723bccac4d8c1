"""Measures one long conversation at two lengths: `python -m benchmarks.long_conversation [TURNS]`."""

import json
import sys
import tempfile
import time
from pathlib import Path

import cleveragents
from benchmarks.measuring import check, duration, machine, print_table, volume

PLAN = "long"
_WORDS = "the quick brown fox jumps over a lazy dog and "


def record(svc, turns):
    """Each turn is one tool call, whose result of about a kilobyte is in every later context.

    Returns the last context's JSON, and the messages that came after it.
    """
    context = {"model": "m", "messages": [{"role": "user", "content": "Read every page."}]}
    with svc.transaction():
        last = svc.record_decision(PLAN, "prompt_definition", "What is the task?", "Read every page.")
        for number in range(turns):
            call_id, page = f"call-{number}", f"Page {number}: {_WORDS * 21}"
            metadata = {"tool": "read", "arguments": {"page": number}, "call_id": call_id}
            last = svc.record_decision(
                PLAN, "tool_invocation", "What next?", "read", last.decision_id, context=context, metadata=metadata
            )
            svc.record_outcome(last.decision_id, success=True, result=page)
            function = {"name": "read", "arguments": f'{{"page": {number}}}'}
            asked = {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]}
            answered = {"role": "tool", "tool_call_id": call_id, "content": page}
            context = cleveragents.Continued(last.decision_id, [asked, answered])
    return svc.get_context_bytes(last.decision_id), context.messages


def save_chat(path, last_context, last_messages):
    chat = json.loads(last_context)
    chat["messages"] += last_messages
    path.write_text(json.dumps(chat))


def measure(turns):
    """The size of the last context, and the CPU seconds of each job. Each has a new service, with nothing cached."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def service(file):
            return cleveragents.DecisionService(unit_of_work=cleveragents.UnitOfWork(folder / file))

        def imported(svc, file):
            [run] = cleveragents.import_file(svc, folder / file)
            check(svc.count_decisions(run.plan_id) == turns + 1, f"{file} lost decisions")

        jobs = {
            "verify": ("runs.db", lambda svc: check(svc.verify(PLAN).ok, "the plan does not verify")),
            "report": ("runs.db", lambda svc: cleveragents.write_report(svc, PLAN, folder / "page.html")),
            "ATIF export": (
                "runs.db",
                lambda svc: cleveragents.export_plan(svc, PLAN, folder / "a.json", format="atif"),
            ),
            "JSONL export": ("runs.db", lambda svc: cleveragents.export_plan(svc, PLAN, folder / "a.jsonl")),
            "JSONL import": ("jsonl.db", lambda svc: imported(svc, "a.jsonl")),
            "ATIF import": ("atif.db", lambda svc: imported(svc, "a.json")),
            "chat import": ("chat.db", lambda svc: imported(svc, "chat.json")),
            "chat import, again": ("chat.db", lambda svc: imported(svc, "chat.json")),
        }
        with service("runs.db") as svc:
            last_context, last_messages = record(svc, turns)
        save_chat(folder / "chat.json", last_context, last_messages)
        seconds = {}
        for job, (file, run) in jobs.items():
            with service(file) as svc:
                start = time.process_time()
                run(svc)
                seconds[job] = time.process_time() - start
        return len(last_context), seconds


def main(turns=10_000):
    turns = int(turns)
    measure(10)  # Modules are loaded on first use, which is no part of a job.
    (_, short), (size, long) = measure(turns // 10), measure(turns)
    print_table(
        f"One conversation of {volume(size)}, CPU time ({machine()})",
        ["Job", f"{turns // 10:,} turns", f"{turns:,} turns", "Ratio"],
        [[job, duration(short[job]), duration(long[job]), f"{long[job] / short[job]:.1f}"] for job in long],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
