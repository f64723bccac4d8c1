"""A random agent is recorded, corrected and re-run, and compared with a fresh run that has the corrections built in."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

from cleveragents import DecisionService, RepeatedEffectError

from ..model_server import Call, ModelServer, Reply, Usage
from ..phrases import PLAN
from . import APIS, build_agent, recorder_class
from .transcripts import since_user_spoke, transcript

KINDS = ("arguments", "result", "reply", "user's turn")
MODES = ("sync", "async", "streaming")
USUAL = "the usual"  # Arguments that many calls share. All others are unique, so a correction can be found by them.


class Case(NamedTuple):
    seed: int
    api: str
    user_turns: int
    modes: tuple  # How it is recorded, re-run and replayed.
    rounds: list  # Before each re-run, the kinds of correction to make.


def case_from(framework, seed):
    """Every choice comes from one seed, since Hypothesis would spend a handful of examples on near twins."""
    draw = random.Random(f"{framework} {seed}")
    rounds = [draw.choices(KINDS, k=draw.choice([1, 1, 2])) for _ in range(draw.choice([1, 2]))]
    rounds[0][0] = KINDS[seed % len(KINDS)]
    return Case(seed, draw.choice(APIS[framework]), draw.randint(1, 3), tuple(draw.choices(MODES, k=3)), rounds)


@dataclass
class World:
    """A model whose reply depends on the request alone, and its tools. The dicts hold what is to go otherwise."""

    seed: int
    arguments: dict = field(default_factory=dict)
    results: dict = field(default_factory=dict)
    replies: dict = field(default_factory=dict)
    asked: list = field(default_factory=list)
    ran: list = field(default_factory=list)
    on_request: Callable = str  # It is given the mark that the reply will bear.

    def reply(self, request):
        self.asked.append(lines := transcript(request))
        mark = sha256(repr((self.seed, lines)).encode()).hexdigest()[:8]
        self.on_request(mark)
        draw, (said, since) = random.Random(mark), since_user_spoke(lines)
        is_helper = not said.startswith("User")
        calls_made = sum(line.kind == "call" for line in since)
        if draw.random() < 0.15 + calls_made * (0.6 if is_helper else 0.25):
            return Reply(self.replies.get(f"Answer {mark}", f"Answer {mark}"), usage=Usage(input=1))
        calls, is_marked = [], False
        for at in range(draw.choice([1, 1, 2, 3])):
            tool = draw.choice(["read", "write", "fail"] + ([] if is_helper else ["delegate"]))
            task = USUAL if tool == "read" and draw.random() < 0.3 else f"{mark}-{at}"
            calls.append(Call(tool, {"task": self.arguments.get(task, task)}))
            is_marked |= task != USUAL
        return Reply(None if is_marked and draw.random() < 0.5 else f"About {mark}", calls=calls, usage=Usage(input=1))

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
    """One agent. `seen` counts what the trials have covered."""

    def __init__(self, framework, case, seen):
        self.framework, self.case, self.seen = framework, case, seen
        self.svc, self.world, self.corrected = DecisionService(), World(case.seed), World(case.seed)
        self.turns = [f"User turn {number}" for number in range(case.user_turns)]
        self.draw = random.Random(case.seed)
        self.world.on_request = self._note_request
        self.was_refused, self.asked_again, self.ran_unasked = False, [], []

    def run(self, checks):
        """Each check is given this trial after each re-run."""
        with ModelServer(self.world.reply) as server:
            self.agent = self.world.agent(self.framework, server, self.svc, self.case.api)
            self.agent.chat(self.turns, mode=self.case.modes[0])
            self._note_coverage()
            for kinds in self.case.rounds:
                for kind in kinds:
                    self._correct(kind)
                self.answers = self._rerun()
                self._run_afresh()
                self.seen["a re-run"] += 1
                for check in checks:
                    check(self)

    def _correct(self, kind):
        candidates = [each for each in self.svc.list_active(PLAN) if self._takes(each, kind)]
        if not candidates:
            return
        # Parallel steps are recorded in no fixed order, and a sub-agent's are few.
        candidates.sort(key=lambda each: each.chosen_option)
        if self.draw.random() < 0.5:
            candidates = [each for each in candidates if each.actor == "helper"] or candidates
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
                self.was_refused = True
            finally:
                self._note_runs(before, repeat, earlier_tools)
            repeat = repeat | {refused}

    def _note_request(self, mark):
        if any(mark in each.chosen_option + each.rationale for each in self.svc.list_decisions(PLAN)):
            self.asked_again.append(mark)

    def _note_runs(self, start, repeat, earlier_tools):
        for at, (tool, task) in list(enumerate(self.world.ran))[start:]:
            is_first = task == USUAL or (tool, task) not in self.world.ran[:at]
            is_free = tool not in earlier_tools or task in self.corrected.arguments.values()
            if not (tool in repeat or (is_first and is_free)):
                self.ran_unasked.append((tool, task))

    def _run_afresh(self):
        self.fresh = DecisionService()
        with ModelServer(self.corrected.reply) as server:
            agent = self.corrected.agent(self.framework, server, self.fresh, self.case.api)
            self.fresh_answers = agent.chat(self.turns, mode=self.case.modes[1])

    def _note_coverage(self):
        decisions = self.svc.list_decisions(PLAN)
        self.seen["an agent"] += 1
        self.seen["parallel calls"] += any("same_turn_as" in each.metadata for each in decisions)
        self.seen["a sub-agent"] += any(each.actor == "helper" for each in decisions)
        self.seen["a tool that raises"] += any(tool == "fail" for tool, _ in self.world.ran)
        self.seen["several user turns"] += len(self.turns) > 1
        self.seen["streaming"] += "streaming" in self.case.modes
