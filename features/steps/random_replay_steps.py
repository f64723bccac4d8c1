from collections import Counter

import hypothesis
from behave import then
from hypothesis import Phase
from hypothesis import strategies as st
from support.replays.promises import PROMISES
from support.replays.random_runs import Trial, case_from

# Between them these have every trait, whichever other seeds a version of Hypothesis draws.
FIXED_SEEDS = range(5)


def lines_of(table):
    return [*table.headings, *(row[0] for row in table)]


@then("for {count:d} random agents on {framework}, after each round of corrections:")
def check_random_agents(context, count, framework):
    checks, context.seen = [PROMISES[words] for words in lines_of(context.table)], Counter()

    # A smaller seed is no simpler agent, so there is nothing to shrink.
    @hypothesis.settings(max_examples=count - len(FIXED_SEEDS), phases=[Phase.explicit, Phase.generate])
    @hypothesis.given(seed=st.integers(len(FIXED_SEEDS), 2**32))
    def holds(seed):
        hypothesis.note(case := case_from(framework, seed))
        Trial(framework, case, context.seen).run(checks)

    for seed in FIXED_SEEDS:
        holds = hypothesis.example(seed=seed)(holds)
    holds()


@then("between them the agents had")
def check_coverage(context):
    missing = [each for each in lines_of(context.table) if not context.seen[each]]
    assert not missing, f"none had {missing}: {context.seen}"
