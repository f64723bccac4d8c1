"""What the readers of session logs share: lines, their times, and the warnings about them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from cleveragents.codec.dialects import Answer, ToolResult
from cleveragents.codec.dialects.fields import kind
from cleveragents.domain.errors import ValidationError
from cleveragents.formats.documents import Document, documents_in, utc_time_or_none
from cleveragents.formats.transcript import Action, ActionResult, Transcript, Turn

NO_SYSTEM_PROMPT = "the log lacks the system prompt"
NO_PARENT_LOG = (
    "this is a sub-agent's log, and no log beside it takes it in, so it has a plan of its own; "
    "if you import it with its session later, delete this plan"
)
NO_SUBAGENT_LOG = "a sub-agent's log was not found, so its turns and tokens are missing from the plan and its totals"
_DEEPEST_SUBAGENT = 50
_HEAD_LENGTH = 50


class Line(NamedTuple):
    """One line of a log, with its time in UTC if it has one."""

    place: str
    data: dict[str, Any]
    time: str | None

    @property
    def kind(self) -> str:
        """The line's `type`."""
        return kind(self.data)


@dataclass
class Oddities:
    """Gives one warning for each kind of oddity, however often a log has it."""

    _places: dict[str, list[str]] = field(default_factory=dict)

    def note(self, place: str, what: str) -> None:
        """Note that something is odd at a place."""
        self._places.setdefault(what, []).append(place)

    def unknown(self, place: str, thing: str, name: str, fate: str = "was left out") -> None:
        """Note a type that no reader knows."""
        self.note(place, f"{thing} of the unknown type {json.dumps(name[:80])} {fate}")

    def warnings(self) -> list[str]:
        """Each oddity with its first place and its number."""
        return [
            f"{places[0]}: {what}" + (f" ({len(places)} times)" if len(places) > 1 else "")
            for what, places in self._places.items()
        ]


def check_depth(lines: Sequence[Line], depth: int) -> None:
    """Refuse the log of a sub-agent that lies inside too many others."""
    if depth > _DEEPEST_SUBAGENT:
        raise ValidationError(f"{lines[0].place}: sub-agents are nested more than {_DEEPEST_SUBAGENT} deep")


def read_lines(documents: Iterable[Document], oddities: Oddities) -> Iterator[Line]:
    """The lines of a log, which may also have been saved as one array."""
    for place, value in documents:
        if isinstance(value, list):
            yield from read_lines(documents_in(value, place), oddities)
        elif isinstance(value, dict):
            time = utc_time_or_none(value.get("timestamp"))
            if time is None and value.get("timestamp"):
                oddities.note(place, "a timestamp that cannot be read in one way was left out")
            yield Line(place, _in_usual_spelling(value), time)
        else:
            oddities.note(place, "a line that is not an object was left out")


def first_objects(head: list[Any]) -> list[dict[str, Any]]:
    """The objects with which a file begins, on lines or in an array."""
    values = head[0][:_HEAD_LENGTH] if isinstance(head[0], list) else head
    return [_in_usual_spelling(value) for value in values if isinstance(value, dict)]


def _in_usual_spelling(line: dict[str, Any]) -> dict[str, Any]:
    """A line is of its type or role in any letter case, and with spaces around."""
    return line | {key: line[key].strip().lower() for key in ("type", "role") if isinstance(line.get(key), str)}


class Results:
    """Gives results to their calls. A call lasts from the line that asks for it to the line that answers."""

    def __init__(self, transcript: Transcript, oddities: Oddities) -> None:
        self._transcript, self._oddities = transcript, oddities
        self.asked_at: dict[str | None, str | None] = {}

    def place(self, line: Line, result: ToolResult) -> bool:
        """Give a result to the call that waits for it, and tell whether one did."""
        call = self._transcript.claim(result.call_id, result.name)
        if call is None:
            self._oddities.note(line.place, "a result answers no call in the log, so it is in the contexts only")
            return False
        outcome = ActionResult(result.value, result.success, result.error)
        start = self.asked_at.get(result.call_id)
        if start and line.time:
            started_at, ended_at = datetime.fromisoformat(start), datetime.fromisoformat(line.time)
            if started_at <= ended_at:
                outcome = outcome._replace(started_at=started_at, ended_at=ended_at)
        self._transcript.finish(call, outcome)
        return True

    def place_hosted(self, line: Line, turn: Turn, answer: Answer) -> None:
        """Place the results of the tools that the provider ran within a reply."""
        for position, result in answer.results.items():
            self._transcript.finish(Action(turn, position), ActionResult(result.value, result.success, result.error))
        for result in answer.earlier_results:
            self.place(line, result)
