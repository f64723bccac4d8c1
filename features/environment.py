"""Runs each scenario on a fresh store of each kind. docs/contributing.md lists the tags and options."""

import gc
import os
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

import hypothesis
from support.backends import BACKENDS, Templates
from support.postgres import find_programs
from support.selection import expand
from support.supplied import supplied_server

NO_RUNS = "CLEVERAGENTS_RUNS does not name a folder of real agent runs"
NO_POSTGRES = "no PostgreSQL server is installed (initdb was not found)"
NOT_OUR_SERVER = "the scenario must control its server, and CLEVERAGENTS_TEST_POSTGRES names another"
NOT_ONE_SERVER = "the scenario needs the tables as they are on one server, and they are distributed"
ALLOWED_SKIPS = {"all": (NOT_OUR_SERVER, NOT_ONE_SERVER), "except-runs": (NOT_OUR_SERVER, NOT_ONE_SERVER, NO_RUNS)}
SUPPLIED = os.environ.get("CLEVERAGENTS_TEST_POSTGRES")

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    report_multiple_bugs=False,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


def before_all(context):
    context.backend_names = context.config.userdata.get("backends", ",".join(BACKENDS)).split(",")
    if not set(context.backend_names) <= set(BACKENDS):
        raise ValueError(f"-D backends takes a comma-separated list of {', '.join(BACKENDS)}")
    context.strict = os.environ.get("CLEVERAGENTS_STRICT")
    if context.strict and context.strict not in ALLOWED_SKIPS:
        raise ValueError(f"CLEVERAGENTS_STRICT takes one of {', '.join(ALLOWED_SKIPS)}")
    runs = os.environ.get("CLEVERAGENTS_RUNS")
    context.runs = Path(runs).resolve() if runs else None
    # No scenario may find its way into the developer's own database.
    os.environ.pop("CLEVERAGENTS_DATABASE_URL", None)
    # Being terminated must stop the server too, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A full collection walks every object of the agent frameworks, so it is made rare.
    gc.set_threshold(*gc.get_threshold()[:2], 500)
    context.skips = Counter()
    context.templates = Templates(SUPPLIED and supplied_server(SUPPLIED))
    context.add_cleanup(context.templates.close)


def before_feature(context, feature):
    expand(feature, context.config, context.backend_names)


def before_scenario(context, scenario):
    if "runs" in scenario.effective_tags and context.runs is None:
        scenario.skip(NO_RUNS)
    elif scenario.backend == "postgres" and not SUPPLIED and find_programs() is None:
        scenario.skip(NO_POSTGRES)
    elif scenario.backend == "postgres" and SUPPLIED and "own_server" in scenario.effective_tags:
        scenario.skip(NOT_OUR_SERVER)
    elif (
        scenario.backend == "postgres" and context.templates.server.workers and "one_server" in scenario.effective_tags
    ):
        scenario.skip(NOT_ONE_SERVER)
    else:
        folder = tempfile.TemporaryDirectory(prefix="cleveragents-")
        context.add_cleanup(folder.cleanup)
        context.tmp = Path(folder.name)
        context.backend = BACKENDS[scenario.backend](
            context.templates, context.tmp, on_reopen=lambda svc: setattr(context, "svc", svc)
        )
        context.add_cleanup(context.backend.close)
        context.svc = context.backend.svc


def after_step(context, step):
    # Hypothesis puts its counterexample in the exception's notes, which Behave leaves out.
    for note in getattr(step.exception, "__notes__", ()):
        print(note, file=sys.__stdout__, flush=True)


def after_scenario(context, scenario):
    if scenario.should_skip:
        reason = scenario.skip_reason or "no reason was given"
        context.skips[reason] += 1
        if context.strict and reason not in ALLOWED_SKIPS[context.strict]:
            raise AssertionError(f"CLEVERAGENTS_STRICT forbids this skip: {reason}")


def after_all(context):
    for reason, count in context.skips.items():
        print(f"SKIPPED {count} scenario(s): {reason}", file=sys.__stdout__, flush=True)
