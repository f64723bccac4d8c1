"""A run as the steps in which it is recorded, each with keys that stay the same when its log grows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from cleveragents.application.redaction import Redactor
from cleveragents.formats import digests
from cleveragents.formats.transcript import Compaction, Delegation, Event, Prompt, Run, Transcript, Turn


@dataclass(eq=False, repr=False)
class Step:
    """A task or an event, and where it belongs.

    Attributes:
        transcript: The agent's side of the run that it is part of.
        event: What happened. It is None for the transcript's task.
        occasion: A digest of all that led to it.
        keys: One for each of its decisions. Each is a digest of the occasion and of the step up to that decision.
        after: The step before it on its branch. A task has none.
        parent: The step that it hangs under.
        position: Which of the parent's decisions it hangs under.
        task: The first prompt of its branch, unless it is that itself.
        rests_on: The steps whose decisions it depends on.
        replaced_by: The step that the run went on with, if this one was abandoned.
    """

    transcript: Transcript
    event: Event | None
    occasion: int
    keys: list[int]
    after: Step | None = None
    parent: Step | None = None
    position: int = 0
    task: Step | None = None
    rests_on: list[Step] = field(default_factory=list)
    replaced_by: Step | None = None

    @property
    def is_prompt(self) -> bool:
        return self.event is None or isinstance(self.event, Prompt)

    @property
    def has_failed(self) -> bool:
        return isinstance(self.event, Turn) and self.event.error is not None

    @property
    def place(self) -> str:
        return (self.event or self.transcript).place


def steps_of(run: Run, redactor: Redactor) -> list[Step]:
    """The run's steps, each after those that it needs."""
    # A log's header changes as it grows. In any other file, another header means another run.
    header = None if run.is_log else run.transcript.metadata.get("source")
    planner = _Planner(redactor)
    planner.add(run.transcript, planner.key(header), None, 0)
    return planner.steps


class _Planner:
    def __init__(self, redactor: Redactor) -> None:
        self.steps: list[Step] = []
        self.key = partial(digests.key, redactor)
        self._uses: Counter[int] = Counter()
        self._request: tuple[Any, int] = None, 0
        self._next_rests_on: dict[Step, list[Step]] = {}

    def add(self, transcript: Transcript, origin: int, under: Step | None, position: int) -> list[Step]:
        """Add one agent's steps, and return those that its caller's next turn rests on."""
        occasion = self._occasion(origin, transcript.task, transcript.timestamp)
        last = task = Step(transcript, None, occasion, [occasion], parent=under, position=position)
        self.steps.append(task)
        self._next_rests_on[task] = []
        own: dict[Event | None, Step] = {None: task}
        subagents: list[tuple[Step, list[Step]]] = []
        for event in transcript.events:
            if isinstance(event, Delegation):
                call, place = (own[event.call.turn], event.call.position) if event.call else (task, 0)
                first = len(self.steps)
                ends = self.add(event.subagent, call.keys[place], call, place)
                self._next_rests_on[last] = self._next_rests_on[last] + ends
                subagents.append((call if event.call else last, self.steps[first:]))
            else:
                is_rewound = own[event.after] is not last
                last = own[event] = self._add_event(transcript, event, own[event.after], is_rewound)
        _mark_abandoned(list(own.values()), subagents)
        return self._next_rests_on[last]

    def _add_event(self, transcript: Transcript, event: Event, after: Step, is_rewound: bool) -> Step:
        occasion = self._occasion(after.keys[-1], event.timestamp, self._content(event))
        step = Step(transcript, event, occasion, self._keys(event, occasion), after)
        step.task, step.rests_on = after.task or after, self._next_rests_on[after]
        if not isinstance(event, Prompt):
            step.parent = after if after.is_prompt else after.parent
        elif is_rewound and after.event is None:
            # The person went back to the start and gave another task.
            step.task, step.parent, step.position, step.rests_on = None, after.parent, after.position, []
        else:
            step.parent = step.task
            if after.is_prompt and after.task:
                # No turn hangs under that prompt, yet the next one rests on it.
                step.rests_on = [*step.rests_on, after]
        self._next_rests_on[step] = step.rests_on if step.is_prompt or step.has_failed else [step]
        self.steps.append(step)
        return step

    def _occasion(self, *parts: Any) -> int:
        """Equal steps at one point, as after a retry, are told apart by their order."""
        key = self.key(*parts)
        self._uses[key] += 1
        return key if self._uses[key] == 1 else self.key(key, self._uses[key])

    def _content(self, event: Event) -> Any:
        if isinstance(event, Turn):
            if event.request != self._request[0]:
                self._request = event.request, self.key(event.request)
            known = event.extends.seen if event.extends else 0
            return [self._request[1], known, event.history[known : event.seen], event.error]
        return event.summary if isinstance(event, Compaction) else isinstance(event, Prompt) and [event.text]

    def _keys(self, event: Event, occasion: int) -> list[int]:
        if not isinstance(event, Turn) or event.error is not None:
            return [occasion]
        reply = event.reply
        keys = [self.key(occasion, reply.text, reply.reasoning)]
        for call in reply.calls:
            keys.append(self.key(keys[-1], call.name, call.arguments, call.id))
        return keys[1:] or keys


def _mark_abandoned(own: list[Step], subagents: list[tuple[Step, list[Step]]]) -> None:
    """Whatever is off the last step's branch is replaced by the step at which that branch parts from it."""
    following: dict[Step | None, Step] = {step.after: step for step in _branch(own[-1])}
    standing = set(following.values())
    for step in own:
        if step.after and step not in standing:
            step.replaced_by = following[step.after] if step.after in standing else step.after.replaced_by
    if (second := following.get(own[0])) and second.task is None:
        own[0].replaced_by = second
    for caller, inner in subagents:
        for step in inner if caller.replaced_by else ():
            step.replaced_by = step.replaced_by or caller.replaced_by


def _branch(last: Step | None) -> Iterator[Step]:
    while last:
        yield last
        last = last.after
