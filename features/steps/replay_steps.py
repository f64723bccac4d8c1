"""The buyer is the agent of support/replays/vendor.py. Options of a block are JSON, less the outer braces."""

import json
import logging
import re
from contextlib import ExitStack
from logging.handlers import BufferingHandler

from behave import given, step, then, when
from support.model_server import Call, Reply, WebSearch
from support.phrases import PLAN, raises, views
from support.replays.buyer import Buyer, assert_lists, short
from support.replays.transcripts import transcript
from support.replays.vendor import TASK
from support.stored import file_bytes, stored_values

import cleveragents

METHODS = {"replay": "replay", "re-run": "rerun"}


def options_of(text):
    return json.loads(f"{{{text}}}")


def standing(context, said):
    (found,) = [each for each in context.svc.list_active(PLAN) if short(each) == said]
    return found.decision_id


@given("a buyer on {framework}")
def make_buyer(context, framework):
    context.buyer = Buyer(framework)
    context.add_cleanup(context.buyer.server.stop)


@step("the buyer's {option:w} is {value}")
def set_option(context, option, value):
    context.buyer.options[option] = json.loads(value)


@step("the buyer moves to {framework}")
def change_framework(context, framework):
    context.buyer.framework = framework


@step("the buyer loses its tool {name:w}")
def remove_tool(context, name):
    context.buyer.shop.tools = [tool for tool in context.buyer.shop.tools if tool.__name__ != name]


@step("{vendor:w} now asks {price}")
def set_price(context, vendor, price):
    context.buyer.shop.prices[vendor] = price


@step("{vendor:w} has no price, so that its quote raises")
def remove_price(context, vendor):
    del context.buyer.shop.prices[vendor]


@step("the buyer's model now goes through these replies")
def set_script(context):
    def reply(row):
        if row["reply"] == "an outage":
            return Reply(status=500)
        if row["reply"] == "a web search":
            return Reply("Found.", hosted=[WebSearch("paper")])
        calls = [Call(tool, json.loads(given)) for tool, given in re.findall(r"(\w+) (\{.*?\})", row["reply"])]
        return Reply(calls=calls) if calls else Reply(row["reply"])

    replies = iter([reply(row) for row in context.table])
    context.buyer.script = lambda request: next(replies)


@given("the buyer has ordered")
def record_order(context):
    context.buyer.record(context.svc)


@given("the buyer was told {turns}")
def record_turns(context, turns):
    context.buyer.record(context.svc, json.loads(f"[{turns}]"))


@given("the buyer's order ends in an outage")
def record_outage(context):
    with raises(Exception, "the order") as caught:
        context.buyer.record(context.svc)
    assert "500" in str(caught[0]), caught


@step('a person corrects the {part:w} of "{said}" to {value}')
def correct(context, part, said, value, mode="revert"):
    given = {"chosen_option" if part == "text" else part: json.loads(value)}
    context.svc.correct_decision(standing(context, said), **given, reason="It was wrong", mode=mode)


@step('a person appends a correction of the {part:w} of "{said}" to {value}')
def append_correction(context, part, said, value):
    correct(context, part, said, value, "append")


@step('a person says that "{said}" returned "{result}"')
def give_outcome(context, said, result):
    context.svc.record_outcome(standing(context, said), success=True, result=result)


@step('a person deletes "{said}"')
def delete(context, said):
    context.svc.delete_decision(next(e for e in context.svc.list_decisions(PLAN) if short(e) == said).decision_id)


@step("I {method:S} the buyer")
@step("I {method:S} the buyer with {options}")
def run_block(context, method, options=""):
    context.buyer.run_in(context.svc, METHODS[method], **options_of(options))


@when("I {method:S} the buyer, telling it {turns}")
def run_on_turns(context, method, turns):
    buyer, svc = context.buyer, context.svc
    turns, _, options = turns.partition(", with ")
    buyer.run_in(svc, METHODS[method], lambda _: buyer.record(svc, json.loads(f"[{turns}]")), **options_of(options))


@when('I {method:S} the buyer, {mode:w}, in the thread "{thread}"')
def run_in_thread(context, method, mode, thread):
    agent = context.buyer.agent(context.svc)
    context.buyer.run_in(context.svc, METHODS[method], lambda block: agent.chat(block.user_turns, thread, mode))


@when("I {method:S} the buyer, but {slip}")
def run_wrongly(context, method, slip):
    buyer, svc = context.buyer, context.svc

    def nest(_):
        with svc.replay(PLAN):
            pass

    def pass_history(_):
        buyer.agent(svc).say(TASK, context.history, PLAN)

    def swallow(_):
        with raises(Exception, "the agent"):
            buyer.record(svc, ["Order ink"])

    programs = {
        "leave out its recorder": lambda _: buyer.record(None),
        "run no agent": lambda _: None,
        "open another block inside": nest,
        "enter the same block again": lambda block: ExitStack().enter_context(block),
        "pass it the old conversation": pass_history,
        "order ink and swallow the error": swallow,
    }
    buyer.run_in(svc, METHODS[method], programs[slip])


@given("the buyer has ordered, and I keep its conversation")
def keep_history(context):
    _, context.history = context.buyer.agent(context.svc).say(TASK, [], PLAN)


@when('the buyer is told "{text}" in that conversation, outside a block')
def carry_on(context, text):
    context.buyer.agent(context.svc).say(text, context.history, PLAN)


@given("I watch the library's warnings about re-runs")
def watch_warnings(context):
    context.warned, logger = BufferingHandler(100), logging.getLogger("cleveragents")
    logger.addHandler(context.warned)
    context.add_cleanup(logger.removeHandler, context.warned)


@then('the one new warning says "{first}" and "{second}"')
def check_warning(context, first, second):
    said = [record.getMessage() for record in context.warned.buffer]
    context.warned.flush()
    assert len(said) == 1 and first in said[0] and second in said[0], said


@then("the buyer's calls that got the result of other arguments are {listed}")
def check_kept(context, listed):
    for svc in views(context):
        assert_lists(
            [short(each) for each in svc.list_active(PLAN) if each.outcome and each.outcome.has_other_arguments], listed
        )


@when("I {method:S} the only plan with the buyer")
def run_only_plan(context, method):
    (plan,) = context.svc.list_plans()
    context.buyer.run_in(context.svc, METHODS[method], plan_id=plan.plan_id)


@given("a plain loop recorded a conversation")
def record_plain_loop(context):
    conversation = cleveragents.Conversation(context.svc, PLAN)
    conversation.turn([{"role": "user", "content": TASK}], cleveragents.Reply("Done"))


@step("I move the buyer's plan to an empty store as {form:w}")
def move_plan(context, form):
    cleveragents.export_plan(context.svc, PLAN, context.tmp / "exported", format=form)
    context.backend = context.backend.another()
    context.svc = context.backend.open(context.svc.settings)
    cleveragents.import_file(context.svc, context.tmp / "exported")


@given('the program notes "{text}" in the buyer\'s plan by hand')
def note_by_hand(context, text):
    context.svc.record_decision(PLAN, "strategy_choice", "Anything else?", text)


@then("the buyer answers {answers}")
def check_answers(context, answers):
    attempt = context.buyer.attempt
    if attempt.error:
        raise attempt.error
    assert attempt.answers == json.loads(f"[{answers}]"), attempt.answers


@then("that took {count:d} model call(s) and ran {tools}")
def check_cost(context, count, tools):
    assert context.buyer.attempt.asked == count, context.buyer.attempt.asked
    assert_lists(context.buyer.attempt.ran, tools)


@then("the buyer's last request held {listed}")
def check_last_request(context, listed):
    assert_lists([line.text for line in transcript(context.buyer.server.exchanges[-1].request)], listed)


@then("that asked no model, ran no tool and wrote nothing")
def check_nothing_happened(context):
    attempt = context.buyer.attempt
    assert (attempt.asked, attempt.ran, attempt.has_written) == (0, [], False), attempt


@then('the block raises a {kind:w} that says "{words}"')
def check_error(context, kind, words):
    error = context.buyer.attempt.error
    assert isinstance(error, getattr(cleveragents, kind)) and words in str(error), repr(error)


@then('the error names the decision "{said}"')
def check_named(context, said):
    assert short(context.svc.get_decision(context.buyer.attempt.error.decision_id)) == said


@then("the error's diff reads")
def check_diff(context):
    error = context.buyer.attempt.error
    assert error.diff.replace(error.decision_id, "ID") == context.text, error.diff


@then('the error\'s diff has "{words}", which its message lacks')
def check_diff_has(context, words):
    error = context.buyer.attempt.error
    assert words in error.diff and words not in str(error), (error, error.diff)


@then("the block's {listing:w} lists {listed}")
def check_block_lists(context, listing, listed):
    found = getattr(context.buyer.attempt.block, listing)
    assert_lists(found if listing == "user_turns" else [*map(short, found)], listed)


@then("the buyer's effects are {listed}")
def check_effects(context, listed):
    for svc in views(context):
        assert_lists([*map(short, svc.list_effects(PLAN))], listed)


@then("the buyer's standing steps are")
def check_standing(context):
    def row(svc, decision):
        source = decision.reused_from and short(svc.get_decision(decision.reused_from))
        return [short(decision), decision.outcome.result if decision.outcome else "", source or ""]

    for svc in views(context):
        found = [row(svc, each) for each in svc.list_active(PLAN)]
        assert sorted(found) == sorted(each.cells for each in context.table), found


@then("the buyer's plan counts the tokens of {count:d} model calls")
def check_tokens(context, count):
    tokens = sum(each.usage.input_tokens for each in context.svc.list_decisions(PLAN) if each.usage)
    assert tokens == count * Reply().usage.input, tokens
    (summary,), models = context.svc.find_plans(plan_id=PLAN), context.svc.get_stats("model", plan_id=PLAN)
    assert summary.input_tokens == sum(row.input_tokens for row in models) == tokens, (summary, models)


@then("the buyer's stats count these runs of tools: {runs}")
def check_tool_runs(context, runs):
    counted = ", ".join(f"{row.key} {row.decisions}" for row in context.svc.get_stats("tool"))
    assert counted == runs, counted


@then('no row, file, context, native value or export of the buyer\'s has "{secret}"')
def check_no_secret(context, secret):
    svc, export = context.svc, context.tmp / "checked.jsonl"
    cleveragents.export_plan(svc, PLAN, export)
    ids = [each.decision_id for each in svc.list_decisions(PLAN)]
    places = [*stored_values(context.backend), export.read_bytes()]
    places += [repr((svc.get_context(each), svc.get_native(each))).encode() for each in ids]
    places += [file_bytes(context.backend)] if context.backend.name == "sqlite" else []
    assert any(b"[card]" in place for place in places) and not any(secret.encode() in place for place in places)
