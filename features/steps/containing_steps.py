import json
import random
from itertools import accumulate

from behave import given, then, when
from support.phrases import assert_same, views

from benchmarks.workloads import prose
from cleveragents import Conversation, Reply, ToolCall
from cleveragents.codec.contexts import chunks

PLAN = "plan"


def step(svc, plan_id=PLAN, kind="response", choice="Go on", **fields):
    return svc.record_decision(plan_id, kind, "What next?", choice, **fields).decision_id


def containing(svc, text, **filters):
    return {found.decision_id for found in svc.find_decisions(containing=text, limit=None, **filters)}


def assert_contained(context, text, names):
    name_of = {decision_id: name for name, decision_id in context.steps.items()}
    for svc in views(context):
        assert_same(sorted(name_of.get(each, each) for each in containing(svc, text)), sorted(names.split()), text)
        assert_same([plan.plan_id for plan in svc.find_plans(containing=text)], [PLAN] if names else [], text)


@given('a conversation in which the tool "{tool}" is called with {arguments} and returns {result}')
def conversation_with_a_call(context, tool, arguments, result):
    conversation = Conversation(context.svc, PLAN)
    reply = Reply(calls=[ToolCall(tool, json.loads(arguments), "c1"), ToolCall("wait")], usage={"input_tokens": 7})
    call, other = conversation.turn([{"role": "user", "content": "Where is it?"}], reply)
    conversation.result("c1", json.loads(result))
    task = context.svc.list_decisions(PLAN)[0]
    context.steps = {"task": task.decision_id, "call": call.decision_id, "other": other.decision_id}


@then("these texts are contained in:")
def texts_are_contained(context):
    for row in context.table:
        assert_contained(context, row["text"], row["steps"])


@then("no decision contains the id of another")
def ids_are_no_content(context):
    for decision_id in context.steps.values():
        assert_contained(context, decision_id, "")


@given("the text {text} is in a result, in JSON in a result, and in JSON in JSON in a context")
def text_at_each_depth(context, text):
    svc, text = context.svc, json.loads(text)
    once = json.dumps({"note": text}).replace("/", "\\/")
    context.steps = {"plain": step(svc), "once": step(svc), "twice": step(svc, context=[json.dumps({"body": once})])}
    svc.record_outcome(context.steps["plain"], success=True, result=text)
    svc.record_outcome(context.steps["once"], success=True, result=once)


@then("each of the three contains {text}, and none contains {escape}")
def found_at_each_depth(context, text, escape):
    assert_contained(context, json.loads(text), "plain once twice")
    assert_contained(context, json.loads(escape), "")


@given("steps with these contexts:")
def steps_with_contexts(context):
    context.steps = {}
    for row in context.table:
        context.steps[row["step"]] = step(
            context.svc,
            kind=row.get("type") or "response",
            parent_decision_id=context.steps.get(row.get("under")),
            context=json.loads(row["context"] or "null"),
        )


@given('the step "{name}" is corrected')
def correct_step(context, name):
    context.svc.correct_decision(context.steps[name], "Stop", "It was wrong")


@when('the step "{name}" is deleted')
def delete_step(context, name):
    context.svc.delete_decision(context.steps[name])


@given('their plan has the label "{name}" of "{value}"')
def label_their_plan(context, name, value):
    context.svc.label_plan(PLAN, {name: value})


@then('"{text}" is contained in the steps "{names}"')
def is_contained(context, text, names):
    assert_contained(context, text, names)


@given('a long context that has "{before}", and then the same with "{after}"')
def long_context_edited(context, before, after):
    start, end = (prose(random.Random(seed), 5000) for seed in (1, 2))
    texts = {"first": before, "second": after}
    context.steps = {name: step(context.svc, context=[start + text + end]) for name, text in texts.items()}


@given("{count:d} plans with the same {size:d} kB document as a context, a result and an argument")
def plans_share_a_document(context, count, size):
    context.document = document = random.Random(0).randbytes(500 * size).hex()
    for plan_id in map(str, range(count)):
        step(context.svc, plan_id, context=document)
        step(context.svc, plan_id, metadata={"tool": "send", "arguments": {"text": document}})
        context.svc.record_outcome(step(context.svc, plan_id), success=True, result={"text": document})


@then("the text around each seam of the document is contained in all {count:d} decisions")
def found_across_seams(context, count):
    *seams, _ = accumulate(map(len, chunks.split(json.dumps(context.document).encode())))
    assert len(seams) > 2
    for seam in seams:
        assert_same(len(containing(context.svc, context.document[seam - 10 : seam + 10])), count, f"at byte {seam}")


@given('{count:d} plans that mention "{text}", the first of which then mentions it again')
def plans_that_mention(context, count, text):
    with context.svc.transaction():
        context.mentions = [step(context.svc, f"p{number:02}", choice=text) for number in [*range(count), 0]]


@then('pages of {plans:d} plans and of {decisions:d} decisions containing "{text}" are those of the whole list')
def pages_follow(context, plans, decisions, text):
    def paged(find, key, limit):
        found = []
        while page := find(containing=text, limit=limit, after=found[-1] if found else None):
            found += [getattr(each, key) for each in page]
        return found

    svc = context.svc
    assert_same(paged(svc.find_decisions, "decision_id", decisions), context.mentions[::-1], "the decisions")
    assert_same(paged(svc.find_plans, "plan_id", plans), [plan.plan_id for plan in svc.find_plans()], "the plans")


@then("in {plans:d} plans of {edits:d} random edits, each of {texts:d} texts is found where a plain scan finds it")
def like_a_plain_scan(context, plans, edits, texts):
    svc, rng = context.svc, random.Random(0)

    def noise(length):
        return "".join(rng.choices('abé,:"\n 1', k=length)).replace('"', 'x"')

    seen, wanted = {}, []
    with svc.transaction():
        for plan_id in map(str, range(plans)):
            agents = {step(svc, plan_id, "subplan_spawn"): [noise(3000)] for _ in range(2)}
            for _ in range(edits):
                agent, messages = rng.choice(list(agents.items()))
                if rng.random() < 0.6:
                    messages.append(noise(200))
                    wanted.append(messages[-1][50:58])
                else:
                    index, at = rng.randrange(len(messages)), rng.randrange(10, 60)
                    text = messages[index]
                    messages[index] = text[:at] + noise(rng.choice([0, 3])) + text[at + rng.choice([1, 9]) :]
                    wanted.append(messages[index][at - 4 : at + 4])
                seen[step(svc, plan_id, parent_decision_id=agent, context=messages)] = agent, list(messages)
    for text in rng.sample([text for text in wanted if set(text) & set("abé1")], texts):
        first = {}
        for decision_id, (agent, messages) in seen.items():
            if any(text in message for message in messages):
                first.setdefault(agent, decision_id)
        assert_same(containing(svc, text), set(first.values()), repr(text))


@given('{count:d} decisions that chose "{choice}"')
def many_that_chose(context, count, choice):
    with context.svc.transaction():
        for _ in range(count):
            step(context.svc, choice=choice)
    assert context.svc.search_decisions(choice)


@given("decisions that chose:")
def some_that_chose(context):
    for row in context.table:
        step(context.svc, choice=row["choice"])


@then('asking "{question}" ranks first:')
def question_ranks(context, question):
    expected = [row["choice"] for row in context.table]
    for svc in views(context):
        found = svc.search_decisions(question, any_word=True, limit=len(expected))
        assert_same([each.chosen_option for each in found], expected, question)


@then('asking "{question}" with any word finds nothing')
def question_finds_nothing(context, question):
    assert_same(context.svc.search_decisions(question, any_word=True), [], question)


@given('an agent whose instructions have "{text}" calls a tool, which is corrected and run again')
def corrected_and_run_again(context, text):
    from pydantic_ai import Agent
    from pydantic_ai.models.test import TestModel

    from cleveragents.integrations.pydantic_ai import DecisionRecorder

    def weather(city: str):
        return f"Sunny in {city}"

    svc = context.svc
    agent = Agent(TestModel(), instructions=text, tools=[weather], capabilities=[DecisionRecorder(svc, PLAN)])
    agent.run_sync("What do I pack?")
    (call,) = svc.list_effects(PLAN)
    svc.correct_decision(call.decision_id, arguments={"city": "Oslo"}, reason="The trip is to Oslo")
    with svc.rerun(PLAN):
        assert "Oslo" in agent.run_sync("What do I pack?").output
    context.steps = {"original": call.decision_id}
