"""Random plans with nesting, branches and effects, and random things that happen to them between runs.

One program takes the steps through `svc.run`, or else through `PlainRun`, which just calls every function.
"""

import zlib
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from hypothesis import strategies as st

import cleveragents

VALUES = ["0", "1", "2"]  # Few, so that a step often runs again and gives the same value.


@dataclass(frozen=True)
class Node:
    key: str
    kind: str  # choice, action, effect or question.
    passed: tuple = ()  # The keys of the steps that it is passed.
    read: tuple = ()  # The keys of the steps whose `.value` it is passed.
    unless: tuple | None = None  # A key, and the value for which the program skips this step.
    inner: tuple = ()


class Event(NamedTuple):
    kind: str  # revert, append, input, restart, or twice, for two reverts without a run between.
    which: int
    value: str
    mishaps: tuple  # For each run that goes wrong: after how many calls, and how.
    keeps: bool  # Whether a refused effect is kept where it can be, and not repeated.


class Killed(BaseException):
    """Like the death of the process, it lets nothing be recorded."""


@st.composite
def nodes(draw, prefix, visible, certain, most, depth):
    """`certain` are the steps that are always reached. An inner step may use those without being passed them."""
    visible, certain, found = list(visible), list(certain), []
    for number in range(draw(st.integers(1 if depth else 2, most))):
        key, earlier = f"{prefix}{number}", st.sampled_from(visible)
        some = st.lists(earlier, max_size=2).map(tuple) if visible else st.just(())
        unless = draw(st.none() | st.tuples(earlier, st.sampled_from(VALUES))) if visible else None
        kind = draw(st.sampled_from(["choice", "choice", "action", "action", "effect", "question"]))
        is_outer = kind != "question" and depth < 2 and draw(st.integers(0, 3)) == 3
        inner = draw(nodes(f"{key}.", certain, certain, 3, depth + 1)) if is_outer else ()
        found.append(Node(key, kind, draw(some), draw(some), unless, inner))
        visible.append(key)
        certain += [] if unless else [key]
    return tuple(found)


def stories(most_steps, most_events):
    mishap = st.tuples(st.integers(0, 4), st.sampled_from(["killed before", "killed after", "fails"]))
    event = st.builds(
        Event,
        st.sampled_from(["revert", "revert", "twice", "append", "input", "restart"]),
        st.integers(0, 20),
        st.sampled_from(VALUES),
        st.lists(mishap, max_size=2).map(tuple),
        st.booleans(),
    )
    return st.tuples(nodes("s", [], [], most_steps, 0), st.lists(event, min_size=2, max_size=most_events).map(tuple))


def flattened(plan):
    return [each for node in plan for each in (node, *flattened(node.inner))]


def worked_out(key, arguments):
    return VALUES[zlib.crc32(repr((key, arguments)).encode()) % len(VALUES)]


class Program:
    """One pass over the plan, as a user would write it."""

    def __init__(self, plan, inputs, run, on_call=lambda node, arguments, work: work()):
        self.nodes = {node.key: node for node in flattened(plan)}
        self.plan, self.inputs, self.run, self.on_call = plan, inputs, run, on_call
        self.steps, self.arguments = {}, {}

    def result(self):
        self._take(self.plan)
        return {node.key: self.steps[node.key].value for node in self.plan if node.key in self.steps}

    def work(self, key, *arguments):
        node = self.nodes[key]

        def work():
            self._take(node.inner)
            inner = [self.steps[each.key].value for each in node.inner if each.key in self.steps]
            return "".join([worked_out(key, arguments), *inner])

        return self.on_call(node, arguments, work)

    def _take(self, plan):
        for node in plan:
            if node.unless and self._value(node.unless[0]) == node.unless[1]:
                continue
            passed, read = [self.steps.get(key) for key in node.passed], [self._value(key) for key in node.read]
            given = self.inputs.get(node.key)
            self.arguments[node.key] = (given, [step and step.peek() for step in passed], read)
            self.steps[node.key] = self._begin(node, node.key, given, passed, read)

    def _begin(self, node, *arguments):
        if node.kind == "question":
            return self.run.ask(node.key, "Which?", *arguments)
        if node.kind == "choice":
            return self.run.decide(node.key, "Which?", self.work, *arguments)
        return self.run.act(node.key, self.work, *arguments, irreversible=node.kind == "effect")

    def _value(self, key):
        return self.steps[key].value if key in self.steps else None


@dataclass
class PlainStep:
    value: str

    def peek(self):
        return self.value


class PlainRun:
    """Records nothing. `settled` has the values that people gave, each with the arguments that it was given for."""

    def __init__(self, settled):
        self.settled = settled

    def act(self, key, function, _, given, passed, read, irreversible=False):
        arguments = (given, [step and step.value for step in passed], read)
        settled_for, value = self.settled.get(key, (None, None))
        return PlainStep(value if settled_for == arguments else function(key, *arguments))

    def decide(self, key, question, function, *arguments):
        return self.act(key, function, *arguments)

    def ask(self, key, question, *arguments):
        return self.act(key, lambda key, *rest: worked_out(key, rest), *arguments)


@dataclass
class Chapter:
    """What came of one event, beside what should have."""

    result: dict = field(default_factory=dict)
    fresh_result: dict = field(default_factory=dict)
    changed: set = field(default_factory=set)  # The steps that a correction ran again, changed or left out.
    impact: set = field(default_factory=set)
    needless: list = field(default_factory=list)  # Steps called or refused although they stood as they were.
    unasked: list = field(default_factory=list)  # Effects that happened again without leave.
    effects_started: Counter = field(default_factory=Counter)
    effects_listed: Counter = field(default_factory=Counter)
    settles: bool = False  # Whether one more run calls nothing and records nothing.
    mishaps: int = 0


class Story:
    def __init__(self, backend, svc, plan_id, plan):
        self.backend, self.svc, self.plan_id, self.plan = backend, svc, plan_id, plan
        self.nodes = {node.key: node for node in flattened(plan)}
        self.inputs, self.settled = {}, {}
        self.done = {}  # By key: the arguments and the value of the last call, if that returned.
        self.started, self.happened = Counter(), set()

    def tell(self, events):
        """The first event only lends its mishaps to the first run."""
        for number, event in enumerate(events):
            chapter = Chapter()
            before = self._fresh()
            corrected = self._let_happen(event, before, chapter) if number else ()
            called = self._run_to_the_end(event, chapter)
            after = self._fresh()
            chapter.fresh_result = after.final
            if corrected:
                values = {key: step.value for key, step in after.steps.items()}
                changed = {key for key, step in before.steps.items() if key in called or values.get(key) != step.value}
                chapter.changed = {key for key in changed if not f"{key}.".startswith(corrected)}
            self._take_stock(chapter)
            yield chapter

    def _fresh(self):
        program = Program(self.plan, self.inputs, PlainRun(self.settled))
        program.final = program.result()
        return program

    def _let_happen(self, event, now, chapter):
        """The keys of the steps that it corrects, each with a dot after it."""
        if event.kind == "restart":
            self.svc = self.backend.open()
            return ()
        if event.kind == "input":
            self.inputs[self.plan[event.which % len(self.plan)].key] = event.value
            return ()
        places = [event.which, event.which * 7 + 1] if event.kind == "twice" else [event.which]
        keys = [list(now.steps)[place % len(now.steps)] for place in places]
        for key in keys:
            (*_, decision) = (each for each in self.svc.list_decisions(self.plan_id) if each.metadata["step"] == key)
            chapter.impact |= {each.metadata["step"] for each in self.svc.get_impact(decision.decision_id)}
            mode = "append" if event.kind == "append" else "revert"
            self.svc.correct_decision(decision.decision_id, event.value, "No", mode=mode)
            self.settled[key] = (now.arguments[key], event.value)
        return tuple(f"{key}." for key in keys)

    def _run_to_the_end(self, event, chapter):
        mishaps, leave, called = list(event.mishaps), {}, set()
        for _ in range(20 * len(self.nodes)):
            calls, mishap = [], mishaps.pop() if mishaps else None

            def on_call(node, arguments, work, calls=calls, mishap=mishap):
                calls.append(node.key)
                called.add(node.key)
                how = mishap[1] if mishap and mishap[0] == len(calls) - 1 else None
                return self._call(node, arguments, work, how, leave, chapter)

            options = {way: {key for key in leave if leave[key] == way} for way in ("repeat", "keep")}
            program = Program(self.plan, self.inputs, self.svc.run(self.plan_id, **options), on_call)
            try:
                chapter.result = program.result()
                return called
            except (Killed, ConnectionError):
                chapter.mishaps += 1
            except cleveragents.WaitingError as error:
                key = self._key_of(error)
                self.svc.answer(error.decision_id, worked_out(key, program.arguments[key]))
                self._note_done(self.nodes[key], program.arguments[key], chapter)
                self.done[key] = (program.arguments[key], None)
            except cleveragents.RepeatedEffectError as error:
                self._give_leave(self._key_of(error), program, event.keeps, leave, chapter)
        raise AssertionError("the plan never came to its end")

    def _call(self, node, arguments, work, how, leave, chapter):
        self._note_done(node, arguments, chapter)
        if node.kind == "effect":
            # Leave is for one call: it is taken back at once.
            if self.started[node.key] and leave.pop(node.key, None) != "repeat":
                chapter.unasked.append(node.key)
            self.started[node.key] += 1
        if node.kind != "choice":  # An action's intent is on record from here on, and replaces what stood.
            self.done.pop(node.key, None)
            self.settled.pop(node.key, None)
        if how == "killed before":
            raise Killed
        value = work()
        if how:
            raise Killed if how == "killed after" else ConnectionError
        self.done[node.key] = (arguments, value)
        self.settled.pop(node.key, None)
        return value

    def _note_done(self, node, arguments, chapter):
        """Note a step that is about to be worked out, if there was no need."""
        last_arguments = (self.settled.get(node.key) or self.done.get(node.key) or [None])[0]
        if last_arguments == arguments and (not node.inner or node.key in self.settled) and node.kind != "effect":
            chapter.needless.append(node.key)
        if node.kind == "question":
            self.settled.pop(node.key, None)

    def _give_leave(self, key, program, keeps, leave, chapter):
        arguments, last = program.arguments[key], self.settled.get(key) or self.done.get(key)
        if last and last[0] == arguments and not self.nodes[key].inner:
            chapter.needless.append(key)
        leave[key] = "keep" if keeps and last and not self.nodes[key].inner else "repeat"
        if leave[key] == "keep":
            self.settled[key] = (arguments, last[1])

    def _key_of(self, error):
        return self.svc.get_decision(error.decision_id).metadata["step"]

    def _take_stock(self, chapter):
        head, calls = self.svc.get_head(self.plan_id), []
        again = Program(self.plan, self.inputs, self.svc.run(self.plan_id), lambda node, *_: calls.append(node.key))
        chapter.settles = again.result() == chapter.result and not calls and self.svc.get_head(self.plan_id) == head
        chapter.effects_started = self.started.copy()
        chapter.effects_listed = Counter(each.metadata["step"] for each in self.svc.list_effects(self.plan_id))
