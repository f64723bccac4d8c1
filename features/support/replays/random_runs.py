"""A random agent is recorded, corrected and re-run, and compared with a fresh run that has the corrections built in."""

import random
from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

from hypothesis import strategies as st

from cleveragents import DecisionService, RepeatedEffectError

from ..model_server import Call, ModelServer, Reply, Usage
from ..phrases import assert_verifies
from . import APIS, build_agent, recorder_class
from .transcripts import since_user_spoke, transcript

PLAN = "plan"
KINDS = ("arguments", "result", "reply", "user's turn")
MODES = ("sync", "async", "streaming")
USUAL = "the usual"  # Arguments that many calls share. All others are unique, so a correction can be found by them.


class Case(NamedTuple):
    seed: int
    api: str
    user_turns: int
    modes: tuple  # How it is recorded, re-run and replayed.
    rounds: list  # Before each re-run, the kinds of correction to make.


def cases(framework):
    """Every choice comes from one seed, since Hypothesis would spend a handful of examples on near twins."""

    def case(seed):
        draw = random.Random(f"{framework} {seed}")
        rounds = [draw.choices(KINDS, k=draw.choice([1, 1, 2])) for _ in range(draw.choice([1, 2]))]
        return Case(seed, draw.choice(APIS[framework]), draw.randint(1, 3), tuple(draw.choices(MODES, k=3)), rounds)

    return st.integers(0, 2**32).map(case)


@dataclass
class World:
    """A model whose reply depends on the request alone, and its tools. The dicts hold what is to go otherwise."""

    seed: int
    arguments: dict = field(default_factory=dict)
    results: dict = field(default_factory=dict)
    replies: dict = field(default_factory=dict)
    asked: list = field(default_factory=list)
    ran: list = field(default_factory=list)

    def reply(self, request):
        self.asked.append(lines := transcript(request))
        mark = sha256(repr((self.seed, lines)).encode()).hexdigest()[:8]
        draw, (said, since) = random.Random(mark), since_user_spoke(lines)
        is_helper = not said.startswith("User")
        calls_made = sum(line.kind == "call" for line in since)
        if draw.random() < 0.15 + calls_made * (0.6 if is_helper else 0.25):
            return Reply(self.replies.get(f"Answer {mark}", f"Answer {mark}"), usage=Usage(input=1))
        calls = []
        for at in range(draw.choice([1, 1, 2, 3])):
            tool = draw.choice(["read", "write", "fail"] + ([] if is_helper else ["delegate"]))
            task = USUAL if tool == "read" and draw.random() < 0.3 else f"{mark}-{at}"
            calls.append(Call(tool, {"task": self.arguments.get(task, task)}))
        return Reply(draw.choice([None, "One moment."]), calls=calls, usage=Usage(input=1))

    def read(self, task: str) -> str:
        """Read something."""
        return self._run("read", task)

    def write(self, task: str) -> str:
        """Write something."""
        return self._run("write", task)

    def fail(self, task: str) -> str:
        """Try something."""
        return self._run("fail", task)

    def _run(self, tool, task):
        if task in self.results:
            return self.results[task]
        self.ran.append((tool, task))
        if tool == "fail":
            raise LookupError(f"no {task}")
        return f"{tool} did {task}"

    def agent(self, framework, server, svc, api):
        tools = [self.read, self.write, self.fail]
        agent = build_agent(framework, server, recorder_class(framework)(svc, PLAN), tools, tools, api=api)
        agent.instead_of_helper = self.results
        return agent


class Trial:
    """`seen` counts what the trials have covered."""

    def __init__(self, framework, case, seen):
        self.framework, self.case, self.seen = framework, case, seen
        self.svc, self.world, self.corrected = DecisionService(), World(case.seed), World(case.seed)
        self.turns = [f"User turn {number}" for number in range(case.user_turns)]
        self.draw = random.Random(case.seed)

    def run(self):
        with ModelServer(self.world.reply) as server:
            self.agent = self.world.agent(self.framework, server, self.svc, self.case.api)
            self.agent.chat(self.turns, mode=self.case.modes[0])
            self._note_coverage()
            for kinds in self.case.rounds:
                for kind in kinds:
                    self._correct(kind)
                answers = self._rerun()
                self._check_against_fresh_run(answers)
                self._check_replay(answers)

    def _correct(self, kind):
        candidates = [each for each in self.svc.list_active(PLAN) if self._takes(each, kind)]
        if not candidates:
            return
        target, text = self.draw.choice(candidates), f"fix {self.svc.get_next_sequence(PLAN)}"
        if kind == "arguments":
            self.svc.correct_decision(target.decision_id, arguments={"task": text}, reason="Wrong")
            self.corrected.arguments[target.call.arguments["task"]] = text
        elif kind == "result":
            self.svc.correct_decision(target.decision_id, result=text, reason="Wrong")
            self.corrected.results[target.call.arguments["task"]] = text
        elif kind == "reply":
            self.svc.correct_decision(target.decision_id, text, "Wrong")
            self.corrected.replies[target.chosen_option] = text
        else:
            self.svc.correct_decision(target.decision_id, f"User {text}", "Wrong")
            self.turns[self.turns.index(target.chosen_option)] = f"User {text}"
        self.seen[f"a corrected {kind}" if kind != "arguments" else "corrected arguments"] += 1
        self.seen["a correction in a sub-agent"] += target.actor == "helper"

    def _takes(self, decision, kind):
        if decision.is_correction:
            return False
        if kind in ("arguments", "result"):
            return decision.call and decision.call.arguments["task"] != USUAL
        return decision.decision_type == "response" if kind == "reply" else decision.chosen_option in self.turns

    def _rerun(self):
        """Each refusal is answered as a user would, by adding the tool that it names to `repeat`."""
        repeat, earlier_tools = set(), {tool for tool, _ in self.world.ran}
        while True:
            before = len(self.world.ran)
            try:
                with self.svc.rerun(PLAN, repeat=repeat) as again:
                    assert again.user_turns == self.turns, again.user_turns
                    return self.agent.chat(again.user_turns, mode=self.case.modes[1])
            except RepeatedEffectError as error:
                refused = self.svc.get_decision(error.decision_id).call.name
                assert refused not in repeat and f"repeat={{{refused!r}}}" in str(error), error
                self.seen["a refusal"] += 1
            finally:
                self._check_nothing_ran_unasked(before, repeat, earlier_tools)
            repeat = repeat | {refused}

    def _check_nothing_ran_unasked(self, start, repeat, earlier_tools):
        for at, (tool, task) in list(enumerate(self.world.ran))[start:]:
            is_first = task == USUAL or (tool, task) not in self.world.ran[:at]
            is_free = tool not in earlier_tools or task in self.corrected.arguments.values()
            assert tool in repeat or (is_first and is_free), f"{tool}({task}) ran unasked"

    def _check_against_fresh_run(self, answers):
        fresh = DecisionService()
        with ModelServer(self.corrected.reply) as server:
            agent = self.corrected.agent(self.framework, server, fresh, self.case.api)
            expected = agent.chat(self.turns, mode=self.case.modes[1])
        assert answers == expected, f"the re-run answered {answers}, and a fresh run {expected}"
        twice = [lines for lines, times in Counter(self.world.asked).items() if times > 1]
        assert not twice, f"an unchanged request reached the server: {twice[0]}"
        found, wanted = standing_steps(self.svc), standing_steps(fresh)
        assert found == wanted, f"only in the re-run: {found - wanted}; only in a fresh run: {wanted - found}"
        effects = [(each.call.name, each.call.arguments["task"]) for each in self.svc.list_effects(PLAN)]
        assert Counter(each for each in effects if each[0] != "delegate") == Counter(self.world.ran), effects
        tokens = sum(each.usage.input_tokens for each in self.svc.list_decisions(PLAN) if each.usage)
        # A streamed Chat Completion has its usage only if the client asks, which OpenAI Agents does only of OpenAI.
        assert tokens <= len(self.world.asked), "the plan claims tokens that were not spent"
        assert_verifies(self.svc, PLAN)

    def _check_replay(self, answers):
        def state():
            return len(self.world.asked), len(self.world.ran), self.svc.get_head(PLAN)

        before = state()
        with self.svc.replay(PLAN) as again:
            assert self.agent.chat(again.user_turns, mode=self.case.modes[2]) == answers
        assert state() == before, "the replay asked a model, ran a tool or wrote"
        self.seen["a re-run"] += 1

    def _note_coverage(self):
        decisions = self.svc.list_decisions(PLAN)
        self.seen["an agent"] += 1
        self.seen["parallel calls"] += any("same_turn_as" in each.metadata for each in decisions)
        self.seen["a sub-agent"] += any(each.actor == "helper" for each in decisions)
        self.seen["a tool that raises"] += any(tool == "fail" for tool, _ in self.world.ran)
        self.seen["several user turns"] += len(self.turns) > 1
        self.seen["streaming"] += "streaming" in self.case.modes


def standing_steps(svc):
    """Each standing decision by what it says, what came of it, and what it rests on, which must stand too."""
    active = svc.list_active(PLAN)
    said = {each.decision_id: each.chosen_option for each in active} | {None: None}

    def step(decision):
        outcome = decision.outcome and (decision.outcome.success, decision.outcome.result, decision.outcome.error)
        links = said[decision.parent_decision_id], tuple(sorted(said[each] for each in decision.depends_on))
        return str(decision.decision_type), decision.chosen_option, outcome, *links

    return Counter(map(step, active))
