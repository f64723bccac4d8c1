"""Random calls on real services, checked against the plain model after every one."""

import copy
import itertools
import random
from contextlib import contextmanager, nullcontext

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import cleveragents

from .model import Model
from .phrases import UNKNOWN, assert_same, assert_verifies, raises, record, sha256

PLANS = ("north", "south")
FILLER = "filler"
WORDS = ("red", "green", "blue")
plans, words, picks = st.sampled_from(PLANS), st.sampled_from(WORDS), st.integers(0, 30)
# Few enough to recur, within a plan and between plans, and large enough to be worth sharing.
messages = st.sampled_from([random.Random(n).randbytes(size).hex() for n, size in enumerate((9, 400, 3000, 9000))])
PAGE, NOTE = "page " * 4000, "note " * 2000
large_results = st.sampled_from([PAGE, {"page": PAGE, "status": 200}, {"a": NOTE, "page": PAGE, "b": NOTE}])
EDITS = {
    "grow": lambda old, new: [*old, new],
    "repeat": lambda old, new: old,
    "slide": lambda old, new: [*old[1:], new],
    "change the opening": lambda old, new: [new, *old[1:]],
    "shrink": lambda old, new: old[:-1],
    "start again": lambda old, new: [new],
}
KINDS = ("strategy_choice", "tool_invocation")
# Every field that may be left out, empty or filled. The words of those that are not searched must not be found.
OPTIONAL = {
    "rationale": words | st.just(""),
    "alternatives_considered": st.lists(words, max_size=2),
    "confidence_score": st.sampled_from([0.0, 0.5]),
    "actor": words | st.just(""),
    "actor_reasoning": words | st.just(""),
    "artifacts_produced": st.lists(words.map(cleveragents.ArtifactRef), max_size=1),
    "correction_reason": words,
    "metadata": st.dictionaries(words, words, max_size=1),
}
REQUIRED = {"decision_type": st.sampled_from(KINDS), "chosen_option": words | st.just("yes")}
sayings = st.fixed_dictionaries(REQUIRED, optional=OPTIONAL)
PLAIN = {"decision_type": KINDS[0], "chosen_option": "yes"}
# A database indexes nothing until this many decisions wait; fewer are scanned.
ENOUGH_TO_INDEX = 32
ids = (f"01{number:024d}" for number in itertools.count())


def ids_of(decisions):
    return [decision.decision_id for decision in decisions]


class ServiceMachine(RuleBasedStateMachine):
    def __init__(self, backend):
        super().__init__()
        self.backend, self.model, self.blocks, self.heads = backend, Model(), [], {}
        self.used, self.services = [UNKNOWN], []

    @property
    def svc(self):
        return self.services[0]

    @initialize(cache_bytes=st.sampled_from([1, 30_000, 2**26]), opening=messages, said=sayings)
    def open(self, cache_bytes, opening, said):
        self.settings = cleveragents.Settings(cache_bytes=cache_bytes)
        self.services = [self.backend.open(self.settings) for _ in range(2 if self.backend.url else 1)]
        for plan in PLANS * 2:
            self.record(plan, "red", None, [], "grow", opening, 0, said)
        self.fill_index([said])

    def teardown(self):
        while self.blocks:
            self.end_block(commit=False)
        for plan in (*PLANS, FILLER) if self.services else ():
            self.svc.delete_plan(plan)
        for svc in self.services:
            svc.close()

    def pick(self, number, plan=None):
        """An id, recent ones first: of a live decision in `plan`, or else any that was ever used."""
        known = [entry.id for entry in self.model.live(plan)] if plan else self.used
        return known[-1 - number % len(known)] if known else None

    @contextmanager
    def expecting(self, *needed, allowed=lambda: True):
        """The block fails at its first call, as the model says it must, or runs to its end."""
        if not all(map(self.model.exists, needed)):
            expected = raises(cleveragents.DecisionNotFoundError)
        else:
            expected = nullcontext() if allowed() else raises(cleveragents.BusinessRuleViolation)
        with expected:
            yield

    @rule(
        plan=plans,
        question=words,
        parent=st.none() | picks,
        rests_on=st.lists(picks, max_size=2),
        edit=st.sampled_from([*EDITS, None]),
        message=messages,
        base=st.integers(0, 3),
        said=sayings,
    )
    def record(self, plan, question, parent, rests_on, edit, message, base, said):
        parent = None if parent is None else self.pick(parent, plan)
        depends_on = sorted({self.pick(each, plan) for each in rests_on} - {None})
        earlier = self.model.entries.get(self.pick(base, plan))
        context = edit and EDITS[edit]((earlier and earlier.context) or [], message)
        fields = {"parent_decision_id": parent, "depends_on": depends_on, "context": context, **said}
        self.used.append(record(self.svc, question=question, plan_id=plan, decision_id=next(ids), **fields).decision_id)
        self.model.add(self.used[-1], plan, question, parent, depends_on, context, said)

    @rule(plan=plans, base=picks, added=st.lists(messages, max_size=2))
    def record_continued(self, plan, base, added):
        earlier = self.pick(base)
        whole = self.model.entries[earlier].context if self.model.exists(earlier) else []
        with raises(cleveragents.ValidationError) if whole is None else self.expecting(earlier):
            context = cleveragents.Continued(earlier, added)
            made = record(self.svc, question="red", plan_id=plan, decision_id=next(ids), context=context, **PLAIN)
            self.model.add(made.decision_id, plan, "red", None, [], [*whole, *added], PLAIN)
            self.used.append(made.decision_id)

    @rule(plan=plans, added=st.lists(messages, min_size=2, max_size=4))
    def converse(self, plan, added):
        for message in added:
            self.record(plan, "green", 0, [], "grow", message, 0, PLAIN)

    @rule(said=st.lists(sayings, min_size=1, max_size=4))
    def fill_index(self, said):
        """Record enough that the search which follows moves every decision so far into the index."""
        with self.svc.transaction():
            for each in itertools.islice(itertools.cycle(said), ENOUGH_TO_INDEX):
                made = record(self.svc, question="blue", plan_id=FILLER, decision_id=next(ids), **each)
                self.model.add(made.decision_id, FILLER, "blue", None, [], None, each)
        self.search(["blue"], None, None, superseded=True)

    @rule(old=picks, new=picks)
    def supersede(self, old, new):
        old, new = self.pick(old), self.pick(new)
        # A repeat is harmless, even once the successor has been deleted.
        repeat = self.model.exists(old) and self.model.entries[old].successor == new
        with self.expecting(old, old if repeat else new, allowed=lambda: self.model.may_supersede(old, new)):
            self.svc.mark_superseded(old, new)
            self.model.entries[old].successor = new

    @rule(which=picks, success=st.sampled_from([True, False, None]), result=words | large_results)
    def report(self, which, success, result):
        target = self.pick(which)
        with self.expecting(target, allowed=lambda: not self.model.entries[target].outcome):
            self.svc.record_outcome(target, success=success, result=result)
            self.model.entries[target].outcome = (success, result)

    @rule(which=picks, mode=st.sampled_from(["revert", "append"]))
    def correct(self, which, mode):
        target = self.pick(which)
        with self.expecting(target, allowed=lambda: not self.model.entries[target].successor):
            fix = self.svc.correct_decision(target, "no", "Wrong", mode=mode).decision_id
            for each in [target, *self.model.impact(target)] if mode == "revert" else []:
                self.model.entries[each].successor = fix
            old = self.model.entries[target]
            considered = [old.said["chosen_option"], *old.said.get("alternatives_considered", [])]
            said = {
                "decision_type": old.said["decision_type"],
                "chosen_option": "no",
                "alternatives_considered": considered,
                "metadata": old.said.get("metadata", {}),
            }
            self.model.add(fix, old.plan, old.question, old.parent, old.depends_on, old.context, said)
            self.used.append(fix)

    @rule(which=picks)
    def delete(self, which):
        target = self.pick(which)
        with self.expecting(target):
            assert self.svc.delete_decision(target) is True
            self.model.entries[target].deleted = True

    @rule(plan=plans, which=picks, replace=st.booleans())
    def drop_context(self, plan, which, replace):
        if target := self.pick(which, plan):
            if replace:
                self.svc.snapshots.store(target, cleveragents.ContextSnapshot(hot_context_hash="elsewhere"))
            else:
                had_one = self.svc.get_snapshot(target) is not None
                assert self.svc.snapshots.remove(target) is had_one
            self.model.entries[target].context = None

    @rule(plan=plans)
    def delete_plan(self, plan):
        assert_same(self.svc.delete_plan(plan), len(self.model.live(plan)))
        self.model.delete_plan(plan)
        self.heads.pop(plan, None)

    @rule()
    def begin_block(self):
        block = self.svc.transaction()
        block.__enter__()
        self.blocks.append((block, copy.deepcopy((self.model, self.heads))))

    @precondition(lambda self: self.blocks)
    @rule(commit=st.booleans())
    def end_block(self, commit):
        block, before = self.blocks.pop()
        if commit:
            block.__exit__(None, None, None)
        else:
            block.__exit__(InterruptedError, InterruptedError(), None)
            self.model, self.heads = before

    @precondition(lambda self: self.backend.url and not self.blocks)
    @rule(reopen=st.booleans())
    def change_service(self, reopen):
        """The other service takes over, with whatever it had cached when it last looked."""
        if reopen:
            self.services.pop().close()
            self.services.append(self.backend.open(self.settings))
        self.services.reverse()

    @rule(plan=plans)
    def audit(self, plan):
        if self.model.live(plan):
            assert_verifies(self.svc, plan, self.heads.get(plan))
            self.heads[plan] = self.svc.get_head(plan)

    @rule(
        wanted=st.lists(words, min_size=1, max_size=2),
        plan=st.none() | plans,
        kind=st.sampled_from([None, *KINDS]),
        superseded=st.booleans(),
    )
    def search(self, wanted, plan, kind, superseded):
        filters = {"plan_id": plan, "decision_type": kind, "include_superseded": superseded}
        found = ids_of(self.svc.search_decisions(" ".join(wanted), limit=10_000, **filters))
        assert_same(sorted(found), sorted(self.model.search(wanted, plan, kind, superseded)), "search")

    @rule(
        plan_id=st.none() | plans,
        decision_type=st.sampled_from([None, *KINDS]),
        actor=st.none() | words,
        failed=st.sampled_from([None, None, True, False]),
    )
    def find(self, **filters):
        svc, expected = self.svc, self.model.find(**filters)
        first = ids_of(svc.find_decisions(**filters, limit=3))
        rest = ids_of(svc.find_decisions(**filters, after=first[-1], limit=None)) if first else []
        assert_same(first + rest, [entry.id for entry in expected], "find_decisions")
        by_start = [*dict.fromkeys(entry.plan for entry in self.model.entries.values() if not entry.deleted)]
        matching = [plan for plan in reversed(by_start) if any(entry.plan == plan for entry in expected)]
        assert_same([plan.plan_id for plan in svc.find_plans(**filters)], matching, "find_plans")
        days = svc.get_stats("day", **filters)
        counted = [sum(day.decisions for day in days), sum(day.failures for day in days)]
        failures = [entry for entry in expected if entry.outcome and entry.outcome[0] is False]
        assert_same(counted, [len(expected), len(failures)], "get_stats")
        if len(days) == 1:  # Not so if the run crosses midnight.
            assert_same(days[0].plans, len(matching), "the plans of a day")

    @rule(text=messages.map(lambda message: message[4:16]) | st.sampled_from(["blue", "page page", "note"]))
    def find_containing(self, text):
        expected = self.model.containing(text)
        first = ids_of(self.svc.find_decisions(containing=text, limit=2))
        rest = ids_of(self.svc.find_decisions(containing=text, after=first[-1], limit=None)) if first else []
        assert_same(first + rest, expected, f"the decisions containing {text}")
        plans_found = {plan.plan_id for plan in self.svc.find_plans(containing=text)}
        assert_same(plans_found, {self.model.entries[each].plan for each in expected}, f"the plans containing {text}")

    @rule(after=st.sampled_from([None, FILLER, *PLANS]))
    def list_one_plan(self, after):
        for summary in self.svc.list_plans(after=after, limit=1):
            failures = self.model.find(summary.plan_id, None, None, True)
            assert_same(summary.failures, len(failures), "a plan's failures")

    @precondition(lambda self: all(map(self.model.live, PLANS)))
    @rule(first=plans, second=plans)
    def diff(self, first, second):
        steps = self.svc.diff_plans(first, second).steps
        for plan, shown in (first, [step.first for step in steps]), (second, [step.second for step in steps]):
            standing = [entry.id for entry in self.model.live(plan) if not entry.successor]
            assert_same(sorted(ids_of(filter(None, shown))), sorted(standing), f"the compared steps of {plan}")
        assert first != second or all(step.change == "same" for step in steps)

    @invariant()
    def agrees_with_the_model(self):
        svc, model = self.svc, self.model
        counts = {each.plan_id: each.count for each in svc.list_plans() if each.count}
        assert counts == {plan: len(model.live(plan)) for plan in (*PLANS, FILLER) if model.live(plan)}
        for plan in PLANS:
            live = model.live(plan)
            assert_same(svc.get_next_sequence(plan), len(model.all(plan)), "the next sequence number")
            for entry in live[-1:]:
                assert_same(ids_of(svc.get_path_to_root(entry.id)), model.path(entry.id), "the path")
                assert_same(ids_of(svc.get_impact(live[0].id)), model.impact(live[0].id), "the impact")
            for decision, entry in zip(svc.list_decisions(plan), live, strict=True):
                self.compare(decision, entry)
            assert_same(list(svc.iter_decisions(plan)), svc.list_decisions(plan), "iterating")
            assert_same(ids_of(svc.get_tree(plan)), model.tree(plan), "the tree")
            assert_same(ids_of(svc.list_active(plan)), [e.id for e in live if not e.successor], "what stands")

    def compare(self, decision, entry):
        outcome = decision.outcome and (decision.outcome.success, decision.outcome.result)
        assert_same(
            (
                decision.decision_id,
                decision.sequence_number,
                decision.question,
                decision.superseded_by,
                outcome,
            ),
            (entry.id, entry.sequence, entry.question, entry.successor, entry.outcome),
        )
        assert_same(self.svc.get_context(entry.id), entry.context, "the context")
        if entry.context is not None:
            assert_same(decision.context_snapshot.hot_context_hash, sha256(entry.context), "the hash")
