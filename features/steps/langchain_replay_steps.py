"""LangChain is imported inside the steps, because Behave loads this file even where it is not installed."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module

from behave import given, then, when
from support import frameworks
from support.model_server import ModelServer, Reply, clients
from support.phrases import Quote, assert_same

from cleveragents import CleverAgentsError, DecisionService, Settings

ANSWERS = {
    "approve": {"decisions": [{"type": "approve"}]},
    "reject": {"decisions": [{"type": "reject", "message": "Too dear."}]},
    "edit": {"decisions": [{"type": "edit", "edited_action": {"name": "pay", "args": {"what": "half"}}}]},
}


def programs():
    return import_module("support.frameworks.langchain_errands")


def serve(context, script):
    context.server = ModelServer(script).start()
    context.add_cleanup(context.server.stop)
    context.requests_before, context.refusal = 0, None


def config_for(svc):
    return {"callbacks": [frameworks.recorder_class("LangGraph")(svc)], "configurable": {"thread_id": "plan"}}


def converse(context, turns, svc=None, config=None):
    errands = context.errands
    errands.answers = [ANSWERS.get(each, each) for each in context.person_says]
    for text in turns:
        context.said = errands.ask(text, config or config_for(svc or context.svc), context.mode)


def count_anew(context):
    context.requests_before = len(context.server.exchanges)
    context.errands.ran.clear()
    context.errands.questions.clear()


def in_block(context, block, run=None):
    count_anew(context)
    context.errands.saver.delete_thread("plan")
    context.said = context.refusal = None
    try:
        with block as again:
            context.user_turns = again.user_turns
            (run or converse)(context, again.user_turns)
    except CleverAgentsError as error:
        context.refusal = error


def shape(svc):
    """What stands, with each step's parent and what it rests on, and without ids or order."""
    active = {each.decision_id: each for each in svc.list_active("plan")}

    def line(each):
        links = sorted(active[link].chosen_option for link in (each.parent_decision_id, *each.depends_on) if link)
        return str((each.chosen_option, each.outcome and (each.outcome.result, each.outcome.error), links))

    return sorted(map(line, active.values()))


def listed(text):
    return [] if text == "nothing" else text.split(", ")


@given("a LangChain {kind} that runs errands over {api}")
def step_errands(context, kind, api):
    context.script, context.mode, context.person_says = programs().Script(), "invoke", []
    serve(context, context.script)
    context.errands = programs().Errands(clients.langchain_model(context.server, api), kind)


@given("the errands are run by {mode}")
@when("the errands are run by {mode}")
def step_mode(context, mode):
    context.mode = mode


@given("at the errands' pauses a person says: {answers}")
@when("at the errands' pauses a person says: {answers}")
def step_person(context, answers):
    context.person_says = listed(answers)


@given('the errands\' record hides "{secret}"')
def step_redacted(context, secret):
    context.svc = DecisionService(settings=Settings(redact=lambda text: text.replace(secret, "[hidden]")))


@given('it was sent on the errand "{text}"')
@when('it is sent on the errand "{text}"')
def step_sent(context, text):
    count_anew(context)
    converse(context, [text])
    context.first_said, context.first_questions = context.said, list(context.errands.questions)


@given('its process died before request {number:d} of the errand "{text}"')
def step_died(context, number, text):
    from langchain_core.callbacks import BaseCallbackHandler

    class Killer(BaseCallbackHandler):
        def on_chat_model_start(self, *args, **kwargs):
            if len(context.server.exchanges) == number - 1:
                raise programs().Death

    config = config_for(context.svc)
    config["callbacks"].insert(0, Killer())
    with suppress(programs().Death):
        converse(context, [text], config=config)


@when('the errand\'s {part} "{old}" is corrected to "{new}"')
def step_correct(context, part, old, new):
    active, svc = context.svc.list_active("plan"), context.svc
    if part in ("reply", "wish"):
        svc.correct_decision(next(each for each in active if each.chosen_option == old).decision_id, new, "Wrong")
        context.script.changes |= {old: new} if part == "reply" else {}
        return
    name, what = old.split(" ")
    call = next(each for each in active if each.chosen_option == f"{name}(what={what!r})".replace("'", '"'))
    if part == "call":
        svc.correct_decision(call.decision_id, arguments={"what": new}, reason="Wrong")
        context.script.changes[what] = new
    else:
        svc.correct_decision(call.decision_id, result=new, reason="Wrong")
        context.errands.results[old] = new


@when("the errands are replayed")
def step_replay(context):
    in_block(context, context.svc.replay("plan"))


@when("the errands are re-run")
@when("the errands are re-run with {option} for {tools}")
def step_rerun(context, option="keep", tools="nothing"):
    in_block(context, context.svc.rerun("plan", **{option: set(listed(tools))}))


@when("the errands are re-run without their recorder")
def step_no_recorder(context):
    config = {"configurable": {"thread_id": "plan"}}
    in_block(context, context.svc.rerun("plan"), lambda context, turns: converse(context, turns, config=config))


@when("the errands are re-run in the program's own thread pool")
def step_pool(context):
    with ThreadPoolExecutor() as pool:
        in_block(context, context.svc.rerun("plan"), lambda *given: pool.submit(converse, *given).result())


@when("the errands are replayed, and the program pays by itself with {recorder} recorder")
def step_own_tool(context, recorder):
    def run(context, turns):
        converse(context, turns)
        pay = next(each for each in context.errands.tools if each.name == "pay")
        pay.invoke({"what": "acme"}, config_for(context.svc) if recorder == "its" else None)

    in_block(context, context.svc.replay("plan"), run)


@when('the errands are replayed while another thread is sent on the errand "{text}"')
def step_beside(context, text):
    def run(context, turns):
        config = config_for(context.svc) | {"configurable": {"thread_id": "other"}}
        with ThreadPoolExecutor() as pool:
            pool.submit(context.errands.ask, text, config, "invoke").result()
        converse(context, turns)

    in_block(context, context.svc.replay("plan"), run)


@then('the errands end in "{text}"')
def step_end(context, text):
    if context.refusal:
        raise AssertionError(f"{context.refusal}\n{getattr(context.refusal, 'diff', '')}")
    assert_same(context.said, text)


@then("that took {count:d} requests to the model, and ran {tools}")
def step_cost(context, count, tools):
    found = len(context.server.exchanges) - context.requests_before, sorted(context.errands.ran)
    assert_same(found, (count, sorted(listed(tools))))


@then("the errands went as before, with no request and no tool")
def step_as_before(context):
    step_end(context, context.first_said)
    step_cost(context, 0, "nothing")
    assert_same(len(context.errands.questions), len(context.first_questions))


@then("the errands asked the person: {questions}")
def step_questions(context, questions):
    assert_same(context.errands.questions, listed(questions))


@then('the errands\' stream said "{text}"')
def step_streamed(context, text):
    assert_same(context.errands.streamed, text)


@then('the errands are stopped by a {kind} that says "{words}"')
def step_stopped(context, kind, words):
    assert type(context.refusal).__name__ == kind and words in str(context.refusal), repr(context.refusal)


@then("the errands' plan is that of a fresh run, and replays")
def step_like_fresh(context):
    said = context.said
    step_replay(context)
    step_end(context, said)
    step_cost(context, 0, "nothing")
    with DecisionService() as fresh:
        context.errands.saver.delete_thread("plan")
        converse(context, context.user_turns, fresh)
        assert shape(context.svc) == shape(fresh), set(shape(context.svc)) ^ set(shape(fresh))
    assert_same(context.said, said)


@then("the errands' state holds the offer of {vendor} as an object")
def step_offer(context, vendor):
    offer = context.errands.state["offer"]
    assert (type(offer), offer.vendor, offer.until.year) == (programs().Offer, vendor, 2030), offer


@then('the errands\' tool message holds the document "{text}"')
def step_artifact(context, text):
    (told,) = [each for each in context.errands.state["messages"] if each.type == "tool"]
    assert_same([each.page_content for each in told.artifact], [text])


@then('the last request of the errands holds "{text}" and not "{other}"')
def step_last_request(context, text, other):
    body = str(context.server.exchanges[-1].request.body)
    assert text in body and other not in body, body


@then("LangChain's methods are its own again")
def step_unwrapped(context):
    from langchain_core.language_models import BaseChatModel
    from langchain_core.tools import BaseTool

    assert not any(hasattr(each, "__wrapped__") for each in (BaseChatModel.generate, BaseTool.run, BaseTool.arun))


def ask_batch(context):
    callbacks = [frameworks.recorder_class("LangGraph")(context.svc, "plan")]
    replies = asyncio.run(context.chain.agenerate(context.batch, callbacks=callbacks)).generations
    return [reply.text for (reply,) in replies]


@given("a LangChain model that echoed an async batch of the requests {texts}")
def step_batch(context, texts):
    from langchain_core.messages import HumanMessage

    serve(context, lambda request: Reply(request.body["messages"][-1]["content"]))
    context.chain = clients.langchain_model(context.server, "chat")
    context.batch = [[HumanMessage(text)] for text in listed(texts)]
    ask_batch(context)


@then("a replay of the batch answers {texts} with no request")
def step_batch_again(context, texts):
    with context.svc.replay("plan"):
        assert_same(ask_batch(context), listed(texts))
    assert_same(len(context.server.exchanges), len(context.batch))


def chain_of(context, kind):
    import openai
    from langchain_core.caches import InMemoryCache
    from langchain_core.language_models import FakeListLLM

    def model(api="chat", **options):
        return clients.langchain_model(context.server, api, **options)

    if kind.startswith("structured output over "):
        return model(kind.split()[-1]).with_structured_output(Quote, method="json_schema")
    return {
        "a model with its own cache": lambda: model(cache=InMemoryCache()),
        "a model with cache=False": lambda: model(cache=False),
        "a model that cannot stream": lambda: model(disable_streaming=True),
        "a plain LLM": lambda: FakeListLLM(responses=["acme", "live again"], cache=InMemoryCache()),
        "a fallback for rate limits": lambda: model(model="busy").with_fallbacks(
            [model("messages")], exceptions_to_handle=(openai.RateLimitError,)
        ),
    }[kind]()


def ask_chain(context):
    chain, config = context.chain, {"callbacks": [frameworks.recorder_class("LangGraph")(context.svc, "plan")]}

    async def read():
        return [each async for each in chain.astream("Who sells?", config)]

    parts = {
        "invoke": lambda: [chain.invoke("Who sells?", config)],
        "ainvoke": lambda: [asyncio.run(chain.ainvoke("Who sells?", config))],
        "stream": lambda: list(chain.stream("Who sells?", config)),
        "astream": lambda: asyncio.run(read()),
    }[context.mode]()
    return parts[-1].vendor if isinstance(parts[-1], Quote) else "".join(getattr(each, "text", each) for each in parts)


@given("a LangChain chain of {kind}, which answered '{text}' by {mode}")
def step_chain(context, kind, text, mode):
    serve(context, lambda request: Reply(status=429) if request.body["model"] == "busy" else Reply(text))
    context.chain, context.mode = chain_of(context, kind), mode
    ask_chain(context)
    context.requests_before = len(context.server.exchanges)


@when("the chain's reply is corrected to '{text}'")
def step_correct_chain(context, text):
    (reply,) = [each for each in context.svc.list_active("plan") if each.decision_type == "response"]
    context.svc.correct_decision(reply.decision_id, text, "Wrong")


@then('a {block} of the chain by {mode} names "{vendor}" with no request')
def step_chain_again(context, block, mode, vendor):
    context.mode = mode
    with getattr(context.svc, block.replace("-", ""))("plan"):
        assert_same(ask_chain(context), vendor)
    assert_same(len(context.server.exchanges), context.requests_before)


@when("outside the block the errands' reviewer says {answer}")
def step_review_afterwards(context, answer):
    from langgraph.types import Command

    count_anew(context)
    context.person_says = [answer]
    state = context.errands.run(Command(resume=ANSWERS[answer]), config_for(context.svc), "invoke")
    context.said = state["messages"][-1].text


@when("the errands' thread is resumed outside a block")
def step_resumed_outside(context):
    count_anew(context)
    context.refusal = None
    try:
        context.errands.run(None, config_for(context.svc), "invoke")
    except CleverAgentsError as error:
        context.refusal = error


@then("the errands' standing approval is not marked as reused")
def step_new_approval(context):
    reviews = [each for each in context.svc.list_active("plan") if each.metadata.get("event") == "review"]
    assert_same([each.reused_from for each in reviews], [None])
