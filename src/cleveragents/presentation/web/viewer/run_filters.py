"""The filters of the list of runs, as its address holds them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from starlette.requests import Request

from cleveragents.application.finding.filtering import check_filters
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.times import end_of, start_of
from cleveragents.presentation.web.viewer.site import Site, site_of

TITLES = {
    "containing": "Text",
    "label": "Label",
    "tool": "Tool",
    "model": "Model",
    "outcome": "Outcome",
    "since": "Since",
    "until": "Until",
    "actor": "Actor",
    "type": "Type",
    "plan": "Run",
}
"""What the page calls each parameter of the address."""

_KEYWORDS = {"type": "decision_type", "plan": "plan_id", "outcome": "failed", "label": "labels"}
_OUTCOMES = {"failed": True, "succeeded": False}
_OF_A_STEP = frozenset({"containing", "tool", "model", "failed", "actor", "decision_type"})
_TIMES: dict[str, Callable[[object, str], datetime]] = {"since": start_of, "until": end_of}


class Chip(NamedTuple):
    """A filter that is in force, and the address of the list without it."""

    title: str
    value: str
    without: str


@dataclass
class RunFilters:
    """What a request asks for.

    Attributes:
        site: The viewer.
        typed: Each parameter but `label`, as it was typed.
        labels: The labels by name. Of two values for one name, the later counts.
        keywords: Those for `find_plans`, `find_decisions` and `get_stats`.
        problems: What is wrong, by parameter. The keywords are not to be used unless this is empty.
    """

    site: Site
    typed: dict[str, str]
    labels: dict[str, str]
    keywords: dict[str, Any] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)

    @property
    def picks_steps(self) -> bool:
        """Whether it asks for something that some steps of a run have, and others lack."""
        return not _OF_A_STEP.isdisjoint(self.keywords)

    def link(self, path: str = "/", /, **changes: Any) -> str:
        """An address with these filters, and the changes. None takes a filter away."""
        return self.site.link(path, **self.typed | {"label": _written(self.labels)} | changes)

    def with_label(self, name: str, value: str) -> str:
        return self.link(label=_written(self.labels | {name: value}))

    def narrowed_to(self, start: datetime) -> RunFilters:
        return replace(self, typed=self.typed | {"since": minute(start)}, keywords=self.keywords | {"since": start})

    def within(self, start: datetime, end: datetime) -> str:
        """The address of the part of this list that lies between two times."""
        since, until = self.keywords.get("since", start), self.keywords.get("until", end)
        return self.link(
            since=minute(start) if since <= start else self.typed["since"],
            until=minute(end) if until >= end else self.typed["until"],
        )

    def on_day_of(self, time: datetime) -> str:
        """The address of the list for a whole day in UTC."""
        start = time.replace(hour=0, minute=0, second=0, microsecond=0)
        is_last = start.date() == date.max
        return self.link(since=minute(start), until=None if is_last else minute(start + timedelta(days=1)))

    def chips(self) -> list[Chip]:
        """A time is given as it was understood, since what is typed is local and what is shown is UTC."""
        titles = TITLES | {"until": "Before"}  # A day that is typed is included, so this is the start of the next.
        chips = [
            Chip(titles[name], minute(self.keywords[name]) if name in _TIMES else text, self.link(**{name: None}))
            for name, text in self.typed.items()
            if name not in self.problems
        ]
        written = _written(self.labels)
        return chips + [
            Chip(TITLES["label"], each, self.link(label=[other for other in written if other != each]))
            for each in written
        ]

    def _read(self, name: str, typed: Any) -> None:
        keyword = _KEYWORDS.get(name, name)
        try:
            if name == "outcome" and typed not in _OUTCOMES:
                raise ValidationError('Outcome must be "failed" or "succeeded"')
            value = _OUTCOMES[typed] if name == "outcome" else typed
            value = _TIMES[name](typed, TITLES[name]) if name in _TIMES else value
            check_filters({keyword: value}, self.site.svc.settings)
        except ValidationError as error:
            message = str(error)
            self.problems[name] = (
                TITLES[name] + message[len(keyword) :] if message.startswith(f"{keyword} ") else message
            )
        else:
            self.keywords[keyword] = value


def filters_of(request: Request) -> RunFilters:
    """An empty field is no filter."""
    query = request.query_params
    typed = {name: query[name] for name in TITLES if name != "label" and query.get(name, "").strip()}
    pairs = (each.partition("=") for each in query.getlist("label") if each.strip())
    filters = RunFilters(site_of(request), typed, {name: value for name, _, value in pairs})
    for name, value in (typed | ({"label": filters.labels} if filters.labels else {})).items():
        filters._read(name, value)
    since, until = filters.keywords.get("since"), filters.keywords.get("until")
    if since and until and since >= until:
        filters.problems["until"] = f"Since ({minute(since)}) must be before Until ({minute(until)})"
    return filters


def label_text(name: str, value: str) -> str:
    """A label as people write it. A tag is its name alone."""
    return f"{name}={value}" if value else name


def minute(time: datetime) -> str:
    """A time in UTC, in a form that the filters read."""
    return f"{time.replace(tzinfo=None).isoformat(' ', 'minutes')} UTC"


def _written(labels: dict[str, str]) -> list[str]:
    return [label_text(name, value) for name, value in labels.items()]
