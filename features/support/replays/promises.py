"""What must hold of a `Trial` after each re-run, by its words in random_replays.feature."""

from collections import Counter

from ..phrases import PLAN, assert_verifies

PROMISES = {}


def promise(words):
    return lambda check: PROMISES.setdefault(words, check)


@promise("the re-run answers as a fresh run with those corrections does")
def same_answers(trial):
    assert trial.answers == trial.fresh_answers, f"{trial.answers}, but afresh {trial.fresh_answers}"


@promise("its standing steps are those that the fresh run records")
def same_steps(trial):
    found, wanted = _standing_steps(trial.svc), _standing_steps(trial.fresh)
    assert found == wanted, f"only in the re-run: {found - wanted}; only in a fresh run: {wanted - found}"


@promise("no request that has a reply on record reaches the server")
def nothing_asked_twice(trial):
    assert not trial.asked_again, f"asked again for the replies {trial.asked_again}"
    twice = [lines for lines, times in Counter(trial.world.asked).items() if times > 1]
    # A framework may cancel a sub-agent's request when a call beside it is refused, and then no reply is kept.
    cancelled = [lines for lines in twice if trial.was_refused and not lines[0].text.startswith("User")]
    assert twice == cancelled, f"asked twice: {twice}"
    trial.seen["a request that a refusal cancelled"] += len(cancelled)


@promise("no tool runs twice unasked")
def nothing_run_twice(trial):
    assert not trial.ran_unasked, f"ran unasked: {trial.ran_unasked}"


@promise("each run of a tool is listed as an effect")
def effects_listed(trial):
    calls = (each.call for each in trial.svc.list_effects(PLAN))
    listed, ran = (
        Counter((c.name, c.arguments["task"]) for c in calls if c.name != "delegate"),
        Counter(trial.world.ran),
    )
    assert listed == ran, f"only listed: {listed - ran}; only run: {ran - listed}"


@promise("the plan verifies, and claims no tokens that were not spent")
def honest_plan(trial):
    assert_verifies(trial.svc)
    # Each reply has one input token. Some clients get no count with a stream.
    tokens = sum(each.usage.input_tokens for each in trial.svc.list_decisions(PLAN) if each.usage)
    assert tokens <= len(trial.world.asked), f"{tokens} tokens for {len(trial.world.asked)} replies"


@promise("a replay repeats the re-run with no model, tool or write")
def replayable(trial):
    def state():
        return len(trial.world.asked), len(trial.world.ran), trial.svc.get_head(PLAN)

    before = state()
    with trial.svc.replay(PLAN) as again:
        answers = trial.agent.chat(again.user_turns, mode=trial.case.modes[2])
    assert (answers, state()) == (trial.answers, before), (answers, state(), before)


def _standing_steps(svc):
    """Each standing decision by what it says, what came of it, and what it rests on, which must stand too."""
    active = svc.list_active(PLAN)
    said = {each.decision_id: each.chosen_option for each in active} | {None: None}

    def step(decision):
        outcome = decision.outcome and (decision.outcome.success, decision.outcome.result, decision.outcome.error)
        links = said[decision.parent_decision_id], tuple(sorted(said[each] for each in decision.depends_on))
        return str(decision.decision_type), decision.chosen_option, outcome, *links

    return Counter(map(step, active))
