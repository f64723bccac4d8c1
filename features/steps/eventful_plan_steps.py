"""Random plans with nesting, branches, questions and effects, which are corrected, changed and killed."""

import itertools
from contextlib import suppress

import hypothesis
from behave import given, then, when
from support.eventful_plans import Story, flattened, stories
from support.phrases import PLAN, assert_same, names_of, views
from support.values import split

import cleveragents


@when(
    "{count:d} random plans with nesting, branches, questions and irreversible steps"
    " are corrected, changed, killed and resumed up to {events:d} times each"
)
def tell_stories(context, count, events):
    # Every check draws the same stories, so each is run only once, and Hypothesis still shrinks one that fails.
    plan_ids, context.stories = (f"story-{number}" for number in itertools.count()), {}

    def for_each_chapter(check):
        @hypothesis.settings(max_examples=count)
        @hypothesis.given(stories(5, events))
        def holds(story):
            if story not in context.stories:
                plan, happenings = story
                context.stories[story] = list(
                    Story(context.backend, context.svc, next(plan_ids), plan).tell(happenings)
                )
            for chapter in context.stories[story]:
                check(chapter)

        holds()

    for_each_chapter(lambda chapter: None)
    context.for_each_chapter = for_each_chapter


@then("among them are nested steps, branches, crashes, repeated effects and corrections that change other steps")
def check_variety(context):
    nodes = [node for plan, _ in context.stories for node in flattened(plan)]
    chapters = [chapter for chapters in context.stories.values() for chapter in chapters]
    assert any(node.inner for node in nodes) and any(node.unless for node in nodes)
    assert any(chapter.mishaps for chapter in chapters) and any(chapter.changed for chapter in chapters)
    assert any(count > 1 for chapter in chapters for count in chapter.effects_started.values())


@then("each time, the result equals that of a fresh run")
def check_result(context):
    context.for_each_chapter(lambda chapter: assert_same(chapter.result, chapter.fresh_result, "the rerun"))


@then("each time, the impact of a correction had named every step that then changed")
def check_impact(context):
    context.for_each_chapter(lambda chapter: assert_same(chapter.changed - chapter.impact, set(), "what it missed"))


@then("each time, no effect happened twice unasked, and every effect is listed")
def check_effects(context):
    context.for_each_chapter(lambda chapter: assert_same(chapter.unasked, [], "the effects repeated unasked"))
    context.for_each_chapter(lambda chapter: assert_same(chapter.effects_listed, chapter.effects_started, "the list"))


@then("each time, no step was called, asked or refused while it stood as it was")
def check_nothing_needless(context):
    context.for_each_chapter(lambda chapter: assert_same(chapter.needless, [], "the steps not reused"))


@then("each time, one more run calls nothing and records nothing")
def check_settled(context):
    context.for_each_chapter(lambda chapter: assert_same(chapter.settles, True, "whether it settled"))


@then("the plan's effects are {names:Name}")
def check_listed_effects(context, names):
    for svc in views(context):
        listed = [each.decision_id for each in svc.list_effects(PLAN)]
        assert_same(listed, [names_of(context)[name] for name in split(names)], "the effects")


@given("the page is to show the plan of the steps")
def choose_page_plan(context):
    context.page_plan = PLAN


@given("an invoice of {amount:d}, which needs approval because it is over 1000")
@when("the invoice is run for {amount:d} instead")
def run_invoice(context, amount):
    run = context.svc.run(PLAN)
    if run.decide("route", "Approval needed?", lambda due: "yes" if due > 1000 else "no", amount).value == "yes":
        with suppress(cleveragents.WaitingError):
            run.ask("approval", "Pay?", amount)


@then("{count:d} question about the invoice waits")
@then("{count:d} questions about the invoice wait")
def count_questions(context, count):
    for svc in views(context):
        assert_same(len(svc.list_waiting(plan_id=PLAN)), count, "the count of waiting questions")
