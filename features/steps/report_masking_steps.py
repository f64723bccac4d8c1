import json

from behave import given, then, when
from support import report_samples as samples
from support.report_samples import PLAN

import cleveragents


def show(context, *seen):
    for each in seen:
        context.svc.record_decision(PLAN, "response", "Next?", "Done", context=each)


def page_data(context):
    """The page's data, which is all that holds recorded text."""
    page = context.page_file.read_text("utf-8")
    return page[page.index('{"columns"') :].partition("</script>")[0]


def masked_alone(context, seen):
    with cleveragents.DecisionService() as svc:
        svc.record_decision(PLAN, "response", "Next?", "Done", context=seen)
        return samples.write_page(context, svc).masked


@given("the model earlier saw the text: {text}")
def saw_earlier(context, text):
    show(context, text)


@given('the model earlier saw {count:d} different sentences like "{sentence}"')
def saw_sentences(context, count, sentence):
    show(context, *(f"{sentence} number {number}" for number in range(count)))


@when("the model saw the text: {text}")
def saw_text(context, text):
    text, filler = text.replace("¶", "\n"), "Some words.\n" * 60
    escaped = json.dumps({"output": text})
    forms = [text, f"{filler}{text}\n{filler}", escaped, json.dumps([escaped])]
    # On one page, a secret that one form gives away would be hidden in the others too.
    for form in forms:
        assert masked_alone(context, form) == 1, (form, page_data(context))
    show(context, *forms)


@when("the model saw the data: {data}")
def saw_data(context, data):
    show(context, json.loads(data))


@then('the page hides "{secret}" as {count:d} credential, and still shows "{kept}"')
def hides(context, secret, count, kept):
    summary = samples.write_page(context, context.svc)
    data = page_data(context)
    for word in secret.split():
        assert word.replace("·", " ") not in data, data
    assert kept in data and summary.masked == count, (summary, data)


@then('it warns that "{warning}", and {name} says "{notice}"')
def warns(context, warning, name, notice):
    assert warning in context.command.errors, context.command
    assert notice in (context.tmp / name).read_text("utf-8")


@then('one of the summary\'s problems says "{text}"')
def problem_says(context, text):
    assert any(text in problem for problem in context.summary.problems), context.summary
