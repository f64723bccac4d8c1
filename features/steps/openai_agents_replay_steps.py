import asyncio
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase

from behave import given, then, when
from support.outlines import outline

import cleveragents

PLAN = "trader"


def new_trader(context, case, api):
    from support.frameworks.openai_agents_trader import Trader

    trader = Trader(case, api)
    context.add_cleanup(trader.server.stop)
    return trader


def listed(text):
    return [] if text == "nothing" else text.split(", ")


def in_block(context, block, work):
    """Notes what really happened in the block, and the error that left it."""
    trader, context.refusal = context.trader, None
    ran, asked = len(trader.ran), len(trader.server.exchanges)
    try:
        with block as again:
            context.answer = work(again.user_turns)
    except cleveragents.CleverAgentsError as error:
        context.refusal = error
    context.ran, context.asked = sorted(trader.ran[ran:]), len(trader.server.exchanges) - asked


def standing(svc):
    active = {each.decision_id: each for each in svc.list_active(PLAN)}

    def describe(decision):
        parent, outcome = active.get(decision.parent_decision_id), decision.outcome
        links = sorted(active[link].chosen_option for link in decision.depends_on)
        return str([decision.chosen_option, outcome and outcome.result, parent and parent.chosen_option, links])

    return sorted(map(describe, active.values()))


@given('an Agents SDK trader with "{case}" on {api}')
def step_trader(context, case, api):
    context.trader, context.turns = new_trader(context, case, api), ["Buy from acme"]


@given("the trader's store redacts email addresses")
def step_redacts(context):
    settings = cleveragents.Settings(redact=lambda text: text.replace("ada@example.com", "[REDACTED]"))
    context.svc = cleveragents.DecisionService(settings=settings)


@given('the trader\'s user goes on with "{text}"')
def step_goes_on(context, text):
    context.turns.append(text)


@given("the trader's request number {number:d} fails")
def step_fails(context, number):
    context.trader.crashes_at = number


@given("the trader's reviewer {verdict} each call")
@when("the trader's reviewer {verdict} each call")
def step_verdict(context, verdict):
    context.trader.verdict = verdict


@given("the trader was recorded {mode}")
def step_recorded(context, mode):
    context.first_answer = context.trader.work(context.svc, mode, context.turns)
    context.recorded = context.svc.list_decisions(PLAN)


@when("the trader's session begins to compact its history")
def step_compacts(context):
    context.trader.swaps["compact"] = True


@when("the trader's expert loses its recorder")
def step_loses(context):
    context.trader.case = context.trader.case.replace("an expert", "an unrecorded expert")


@when('I correct the trader\'s {what} "{old}" to "{new}"')
def step_correct(context, what, old, new):
    (decision,) = [each for each in context.svc.list_active(PLAN) if fnmatchcase(each.chosen_option, old)]
    change = {"vendor in": {"arguments": {"vendor": new}}, "result of": {"result": new}}.get(what)
    words = () if change else (new,)
    context.svc.correct_decision(decision.decision_id, *words, reason="It was wrong", **change or {})
    context.swaps = {"vendor in": {"vendor": new}, "result of": {"acme": new}, "reply": {old: new}}.get(what, {})
    context.turns = [new if text == old else text for text in context.turns]


@when("I replay the trader {mode}")
def step_replay(context, mode):
    in_block(context, context.svc.replay(PLAN), lambda turns: context.trader.work(context.svc, mode, turns))


@when('I re-run the trader {mode:w} with {option} "{tools}"')
@when("I re-run the trader {mode:w}")
def step_rerun(context, mode, option=None, tools=None):
    block = context.svc.rerun(PLAN, **{option: listed(tools)} if option else {})
    in_block(context, block, lambda turns: context.trader.work(context.svc, mode, turns))


@when("I forget the trader's recorder in a re-run, {mode}")
def step_forget(context, mode):
    in_block(context, context.svc.rerun(PLAN), lambda turns: context.trader.work(None, mode, turns))


@when('a re-run hands the trader to a thread pool, with on_error "{on_error}"')
def step_pool(context, on_error):
    with ThreadPoolExecutor(1) as pool:

        def work(turns):
            return pool.submit(context.trader.work, context.svc, "whole", turns, on_error=on_error).result()

        in_block(context, context.svc.rerun(PLAN), work)


@when('a trader with "{case}" works in another thread while the first is replayed')
def step_beside(context, case):
    context.other = new_trader(context, case, "responses")
    with ThreadPoolExecutor(1) as pool:

        def work(turns):
            pool.submit(context.other.work, None).result()
            return context.trader.work(context.svc, "whole", turns)

        in_block(context, context.svc.replay(PLAN), work)


@when("the trader's program is cancelled while its tool runs")
def step_cancelled(context):
    from cleveragents.integrations.openai_agents import DecisionRecorder

    async def cancel(trader):
        trader.hooks, trader.mode = DecisionRecorder(context.svc, PLAN), "whole"
        task = asyncio.create_task(trader.converse(context.turns))
        while not (trader.ran or task.done()):
            await asyncio.sleep(0.001)
        task.cancel()
        await asyncio.wait([task])

    context.trader.swaps["hangs"] = True
    asyncio.run(cancel(context.trader))
    context.trader.swaps.clear()


@then('the other trader has run "{tools}"')
def step_other(context, tools):
    assert context.other.ran == listed(tools), context.other.ran


@then('the trader answers "{answer}"')
def step_answers(context, answer):
    if context.refusal:
        raise context.refusal
    assert fnmatchcase(str(context.answer), answer), context.answer


@then('the trader answers "{answer}" again, with no request and no tool')
def step_again(context, answer):
    step_answers(context, answer)
    assert context.answer == context.first_answer, (context.answer, context.first_answer)
    step_did(context, 0, "nothing")


@then('the trader made {count:d} request and ran "{tools}"')
@then('the trader made {count:d} requests and ran "{tools}"')
def step_did(context, count, tools):
    assert (context.asked, context.ran) == (count, listed(tools)), (context.asked, context.ran)


@then('the trader\'s reader got the text "{text}"')
def step_streamed(context, text):
    assert "".join(context.trader.streamed) == text, context.trader.streamed


@then("the trader's plan has not changed")
def step_unchanged(context):
    assert context.svc.list_decisions(PLAN) == context.recorded, outline(context.svc)


@then("the trader paused once")
def step_paused(context):
    assert context.trader.pauses == 1, context.trader.pauses


@then('the trader is stopped by a {kind} that says "{words}"')
def step_stopped(context, kind, words):
    assert type(context.refusal).__name__ == kind, repr(context.refusal)
    assert words in str(context.refusal), context.refusal


@then("the trader's last request had the signed thinking and the call {arguments}")
def step_signed(context, arguments):
    items = context.trader.server.exchanges[-1].request.body["input"]
    assert [item["encrypted_content"] for item in items if item.get("type") == "reasoning"] == ["c2lnbmVk"], items
    assert arguments in [item.get("arguments") for item in items], items


@then("the trader's plan is as a fresh run would leave it, and replays")
def step_fresh(context):
    trader, svc = new_trader(context, context.trader.case, context.trader.api), cleveragents.DecisionService()
    trader.swaps.update(getattr(context, "swaps", {}))
    trader.verdict = context.trader.verdict
    context.first_answer = trader.work(svc, "whole", context.turns)
    assert standing(context.svc) == standing(svc), "\n".join([*standing(context.svc), "but", *standing(svc)])
    step_replay(context, "whole")
    step_again(context, "*")


@then("the trader has sent {count:d} email in all")
def step_emails(context, count):
    assert context.trader.ran.count("email") == count, context.trader.ran
