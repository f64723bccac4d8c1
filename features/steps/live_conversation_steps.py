"""One Conversation that lasts through a scenario. Each call's id is its tool's name."""

from behave import given, step, then
from support.phrases import PLAN, assert_same, names_of
from support.values import split
from support.vocabulary import action

from cleveragents import Continued, Conversation, Reply, ToolCall

MESSAGES = [{"role": "user", "content": "Order paper"}]


@given("a live conversation")
def open_conversation(context):
    context.live = Conversation(context.svc, PLAN, actor="buyer")


@step('the live model calls "{tools}"')
def call_tools(context, tools):
    reply = Reply(calls=[ToolCall(tool, {}, tool) for tool in split(tools)])
    for decision in context.live.turn(MESSAGES, reply, model="small"):
        names_of(context)[decision.call.name] = decision.decision_id


@step('the live model answers "{text}"')
def answer(context, text):
    names_of(context)[text] = context.live.turn(MESSAGES, Reply(text))[0].decision_id


@step("the live model {model:Name} answers {text:Name}, continuing {earlier:Decision} with {new:Value}")
def answer_continued(context, model, text, earlier, new):
    (decision,) = context.live.turn(Continued(earlier(context), new(context)), Reply(text), model=model)
    names_of(context)[text] = decision.decision_id


@action("record a live turn that continues {earlier:Decision} with {request:Fields}")
def continue_with_request(context, svc, earlier, request):
    return context.live.turn(Continued(earlier, []), Reply("done"), **request)


@step('the live tool "{tool}" returns "{result}"')
def give_result(context, tool, result):
    context.live.result(tool, result)


@step('the live call "{tool}" hands over to "{actor}"')
def hand_over(context, tool, actor):
    context.live.handoff(tool, actor)


@then('the live conversation waits for "{tools}"')
def check_waiting(context, tools):
    assert_same(list(context.live.waiting), split(tools))


@then("{decision:Decision} rests directly on {earlier:Decisions}")
def check_dependencies(context, decision, earlier):
    assert_same(list(context.svc.get_decision(decision(context)).depends_on), earlier(context))
