"""Steps about what erasing, pruning and redacting leave in a store, and what errors show."""

import logging
import os
import time
import traceback
from unittest import mock

from behave import given, then, when
from support.phrases import PLAN, assert_same, names_of, noise, raises, record
from support.stored import as_bytes, file_bytes, held_by, stored_values
from support.vocabulary import action, perform, reading

import cleveragents

DAY = 86400 * 10**9


def secret_bytes(context):
    secret = names_of(context)["secret"]
    # An index may share a word's first letters with its neighbour.
    return secret if isinstance(secret, bytes) else secret[2:].encode()


@given("a busy plan in which {name:Name} alone has the secret, in every field")
def busy_plan(context, name):
    secret = names_of(context)["secret"]
    svc, texts = context.svc, ("question", "chosen_option", "actor", "actor_reasoning")
    for number in range(80):
        if number == 40:
            holder = record(
                svc,
                **dict.fromkeys(texts, secret),
                # Long enough to spill over several database pages.
                rationale=f"{secret} {noise(20_000)} {secret}",
                alternatives_considered=[secret],
                artifacts_produced=[cleveragents.ArtifactRef(secret)],
                context_snapshot=cleveragents.ContextSnapshot("", secret),
                metadata={secret: secret},
                context=[secret],
            ).decision_id
            svc.record_outcome(holder, success=False, result=secret, error=secret)
            svc.search_decisions(secret)
        record(svc, question=f"Which vendor for part {number}?", context=[number])
    names_of(context)[name] = holder


@when("another service deletes the plan {plan_id:Value} and is closed first")
def delete_and_close(context, plan_id):
    with context.backend.open() as other:
        other.delete_plan(plan_id(context))


@then("the secret can be found in the store")
def secret_is_there(context):
    assert any(secret_bytes(context) in value for value in stored_values(context.backend))


@then("the secret is nowhere in the store")
def secret_is_gone(context):
    backend, secret = context.backend, secret_bytes(context)
    if backend.name == "sqlite":
        context.svc.close()
        assert secret not in file_bytes(backend), "it is in the files"
        backend.reopen()
    assert not any(secret in value for value in stored_values(backend)), "it is in a live row"
    assert backend.url or not any(secret in value for value in as_bytes(held_by(context.svc))), "it is in the cache"


@given("the clock is set back {days:d} days")
def set_clock_back(context, days):
    context.clock = mock.patch("time.time_ns", return_value=time.time_ns() - days * DAY)
    context.clock.start()
    context.add_cleanup(context.clock.stop)


@given("the clock is put right")
def put_clock_right(context):
    context.clock.stop()


@given("{count:d} plans each record a context of {length:d} characters of new noise")
def record_large_plans(context, count, length):
    for number in range(count):
        record(context.svc, plan_id=f"p{number}", context=noise(length, number))


@action("prune with {fields:Fields}")
@reading("the result of pruning with {fields:Fields}")
def prune(context, svc, fields):
    return svc.prune(**fields)


@given("I note the size of the SQLite files")
def note_file_size(context):
    context.noted_file_size = len(file_bytes(context.backend))


@then("the SQLite files have shrunk to under a fifth")
def check_shrinking(context):
    size = len(file_bytes(context.backend))
    assert size < context.noted_file_size / 5, (context.noted_file_size, size)


@when("a service records in a new file while the umask allows everything")
def record_under_open_umask(context):
    context.add_cleanup(os.umask, os.umask(0))
    svc = cleveragents.DecisionService(unit_of_work=cleveragents.UnitOfWork(context.tmp / "private.db"))
    context.add_cleanup(svc.close)
    record(svc)


@then("every file that it made has the mode {mode}")
def check_modes(context, mode):
    assert_same({f"{path.stat().st_mode & 0o777:o}" for path in context.tmp.glob("private.db*")}, {mode})


def redact_with(context, redactor):
    context.backend.reopen(cleveragents.Settings(redact=redactor))


@given("a service that redacts {hidden:Value} as {mask:Name}")
def redact_one_text(context, hidden, mask):
    context.hidden_text = hidden(context)
    redact_with(context, lambda text: text.replace(context.hidden_text, mask))


@when("the redactor learns to hide {hidden:Value} instead")
def teach_redactor(context, hidden):
    context.hidden_text = hidden(context)


@given("a service that redacts every text as {mask:Name}")
@given("a service that redacts any text that starts with {start:Name} as {mask:Name}")
def redact_by_start(context, mask, start=""):
    redact_with(context, lambda text: mask if text.startswith(start) else text)


@given("a service whose redactor raises an error for {fatal:Name} and returns no text for {lost:Name}")
def redact_badly(context, fatal, lost):
    def redactor(text):
        if text == fatal:
            raise ZeroDivisionError
        return None if text == lost else text

    redact_with(context, redactor)


@reading("the list of values in the context of {decision:Decision}")
def context_values(context, svc, decision):
    return list(svc.get_context(decision).values())


@reading("the value of a step {key:Name} that returns {value:Value}")
def run_constant(context, svc, key, value):
    return svc.run(PLAN).act(key, lambda: value).value


@reading("the value of a step {key:Name} that echoes {argument:Value}")
def run_echo(context, svc, key, argument):
    return svc.run(PLAN).act(key, lambda text: text, argument).value


@reading("the value of a step {key:Name} that counts the characters of {argument:Value}")
def run_count(context, svc, key, argument):
    return svc.run(PLAN).act(key, len, argument).value


@action("run a step {key:Name} on the arguments {arguments:Value}")
def run_on_arguments(context, svc, key, arguments):
    return svc.run(PLAN).act(key, print, *arguments)


@when("each of these attempts is refused while everything is logged:")
def attempt_with_logging(context):
    shown = context.shown_by_refusals = []
    root, handler = logging.getLogger(), logging.Handler()
    handler.emit = lambda line: shown.append(handler.format(line))
    context.add_cleanup(root.setLevel, root.level)
    context.add_cleanup(root.removeHandler, handler)
    root.setLevel(logging.DEBUG)
    root.addHandler(handler)
    for row in context.table:
        with raises(cleveragents.CleverAgentsError, row["attempt"]) as caught:
            perform(context, row["attempt"])
        shown += [repr(caught[0]), *traceback.format_exception(caught[0])]


@then("no error, traceback or log line of theirs shows {secret:Name}")
def check_secrecy(context, secret):
    assert_same([text for text in context.shown_by_refusals if secret in text], [], "the texts that show it")
