"""Refuses a misspelt name in `keep` or `repeat`, which would otherwise do nothing."""

from collections.abc import Callable, Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from cleveragents.application.replay.tape import Tape
from cleveragents.domain.errors import ValidationError


def check_tool_names(tape: Tape, options: Mapping[str, Collection[str]], context_of: Callable[[str], Any]) -> None:
    """A plan with holes, or with no definitions of tools, cannot tell which names there are."""
    called = {call.name for each in tape.decisions.values() if (call := each.call)}
    given, offered = {name for names in options.values() for name in names}, set[str]()
    for asked in (*(turn.first for turn in tape.turns), *tape.failed_requests):
        if tape.has_holes or given <= called | offered:
            return
        if isinstance(context := context_of(asked.decision_id), dict):
            offered.update(_names([value for name, value in context.items() if name != "messages"]))
    for option, names in options.items():
        if offered and (unknown := set(names) - called - offered):
            (nearest,) = get_close_matches(min(unknown), sorted(called | offered), n=1, cutoff=0)
            raise ValidationError(
                f"{option} names {min(unknown)!r}, which is no tool of plan {tape.plan_id!r}; "
                f"the nearest is {nearest!r}"
            )


def _names(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (name for key in ("name", "tool_name") if isinstance(name := value.get(key), str))
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _names(item)
