import json
from pathlib import Path

from behave import given, then, when
from support import message_dumps
from support.model_server import ModelServer
from support.run_files import save

from cleveragents import import_file
from cleveragents.domain.models.core.turn import TurnFacts

SAMPLES = Path(__file__).parents[1] / "fixtures" / "chats"


def decisions_of(context):
    [run] = context.imported
    return context.svc.list_decisions(run.plan_id)


def story(decisions):
    return [
        (d.decision_type, d.chosen_option, d.rationale, d.actor_reasoning, d.outcome and d.outcome.result)
        for d in decisions
    ]


def costs(decisions):
    return [(facts.model, facts.usage) for facts in (TurnFacts.from_metadata(d.metadata) for d in decisions)]


@given("a run of {program} on {api} that thinks, calls tools and answers, recorded and then saved in each usual way")
def saved_run(context, program, api):
    with ModelServer(message_dumps.script(api)) as server:
        context.dumps = message_dumps.PROGRAMS[program](context.svc, server, api)
    context.live = context.svc.list_decisions(message_dumps.PLAN)


@then("each saved form imports without a warning as the same {count:d} decisions, with their reasoning and results")
def same_as_recorded(context, count):
    assert len(context.live) == count, story(context.live)
    context.forms = {}
    for form, dump in context.dumps.items():
        [run] = import_file(context.svc, save(context.tmp / "dump.json", dump), plan_id=form)
        context.forms[form] = context.svc.list_decisions(form)
        assert not run.warnings, run.warnings
        assert story(context.forms[form]) == story(context.live), (form, story(context.forms[form]))


@then('the forms "{forms}" have the recorded tokens and model too')
def same_costs(context, forms):
    assert all(costs(context.live)[-1])
    for form in forms.split(", "):
        assert costs(context.forms[form]) == costs(context.live), (form, costs(context.forms[form]))


@when('I import the sample chat "{name}"')
def import_sample(context, name):
    context.imported = import_file(context.svc, SAMPLES / name)


@then('its choices are "{choices}", with no warning')
def choices_are(context, choices):
    actual = " | ".join(d.chosen_option for d in decisions_of(context))
    assert (actual, context.imported[0].warnings) == (choices, ()), (actual, context.imported)


@when('I import "{name}" with "{old}" changed to "{new}"')
def import_changed_sample(context, name, old, new):
    path = context.tmp / name
    path.write_text((SAMPLES / name).read_text().replace(old, new))
    context.imported = import_file(context.svc, path)


@then('its call has a result with "{text}"')
def call_has_result(context, text):
    _, call, _ = decisions_of(context)
    assert text in str(call.outcome.result), call.outcome


@then("its call was rejected, with no failure and no effect")
def call_was_rejected(context):
    call = decisions_of(context)[1]
    assert (call.outcome.result, call.outcome.success) == ("not run: it was rejected", None), call.outcome
    assert not context.svc.list_effects(call.plan_id)
    assert not context.svc.find_plans(failed=True)


@then('the reason "{text}" is stored with the run')
def reason_is_stored(context, text):
    assert [plan.plan_id for plan in context.svc.find_plans(containing=text)] == [context.imported[0].plan_id]


@then("the only source of its answer is its call")
def result_is_source(context):
    _, call, answer = decisions_of(context)
    sources = context.svc.get_sources(answer.decision_id)
    assert [source.decision_id for source in sources] == [call.decision_id], sources


@then('its last turn began at "{time}", asked "{model}", and used {sent:d} and {written:d} tokens')
def last_turn_facts(context, time, model, sent, written):
    facts = TurnFacts.from_metadata(decisions_of(context)[-1].metadata)
    actual = (facts.started_at.isoformat(), facts.model, facts.usage.input_tokens, facts.usage.output_tokens)
    assert actual == (time, model, sent, written), actual


@then('its last turn\'s context is partial because "{reason}"')
def partial_because(context, reason):
    metadata = decisions_of(context)[-1].metadata
    assert reason in metadata["partial_context"], metadata


@then("its task keeps {fields} of the source")
def task_keeps(context, fields):
    metadata = decisions_of(context)[0].metadata
    assert json.loads(json.dumps(metadata["source"])) == json.loads(fields), metadata


@then('its only warning says "{text}"')
def only_warning(context, text):
    [run] = context.imported
    assert len(run.warnings) == 1 and text in run.warnings[0], run.warnings
