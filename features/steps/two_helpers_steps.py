"""A sub-agent whose two helpers run in turn, so that a refusal in the first leaves the second unstarted."""

import asyncio

from behave import given, then, when

from cleveragents import DecisionService, RepeatedEffectError

PLAN = "survey"


@given('a surveyor whose inspector has had one helper count "{first}", and then another "{second}"')
def surveyor(context, first, second):
    from pydantic_ai import Agent, ModelResponse, TextPart, Tool, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from cleveragents.integrations.pydantic_ai import DecisionRecorder

    def count(what: str) -> str:
        return f"3 {what}"

    def note(what: str) -> str:
        return what

    async def delegate(what: str) -> str:
        return (await helper.run(what)).output

    async def inspect() -> str:
        return (await inspector.run("Inspect")).output

    def answer(messages, info):
        task, results = messages[0].parts[0].content, [part.content for part in messages[-1].parts]
        if task.startswith("Survey"):
            return ModelResponse([ToolCallPart("inspect", {}) if len(messages) == 1 else TextPart(results[0])])
        if task == "Inspect":
            calls = [ToolCallPart("delegate", {"what": what}) for what in (first, second)]
            return ModelResponse(calls if len(messages) == 1 else [TextPart(", ".join(results))])
        tool = {1: "count", 3: "note"}.get(len(messages))
        return ModelResponse([ToolCallPart(tool, {"what": results[0]}) if tool else TextPart(results[0])])

    context.surveys = DecisionService()
    context.add_cleanup(context.surveys.close)
    common = {"model": FunctionModel(answer), "capabilities": [DecisionRecorder(context.surveys, PLAN)]}
    helper = Agent(tools=[count, note], **common)
    inspector = Agent(tools=[Tool(delegate, sequential=True)], **common)
    agent = Agent(tools=[inspect], **common)
    context.survey_task = "Survey"
    context.survey = lambda: asyncio.run(agent.run(context.survey_task)).output
    context.survey()


@given('its task was corrected to "{task}" and re-run')
def reworded_survey(context, task):
    context.survey_task = task
    context.surveys.correct_decision(context.surveys.list_active(PLAN)[0].decision_id, task, "Unclear")
    with context.surveys.rerun(PLAN):
        context.survey()


@when('a person has the surveyor count "{new}" in place of "{old}"')
def correct_count(context, new, old):
    calls = context.surveys.list_active(PLAN)
    (call,) = (
        each for each in calls if each.call and (each.call.name, each.call.arguments) == ("count", {"what": old})
    )
    context.surveys.correct_decision(call.decision_id, arguments={"what": new}, reason="The wrong thing")


@when('the survey is re-run, and refused at "{tool}"')
def refused_survey(context, tool):
    try:
        with context.surveys.rerun(PLAN):
            context.survey()
    except RepeatedEffectError as error:
        assert repr(tool) in str(error), error
    else:
        raise AssertionError("it was not refused")


@then('a re-run of the survey that may repeat "{tools}" answers "{expected}"')
def repeated_survey(context, tools, expected):
    with context.surveys.rerun(PLAN, repeat=tools.split(", ")):
        answer = context.survey()
    assert answer == expected, answer
