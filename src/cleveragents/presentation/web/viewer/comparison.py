"""Two runs side by side."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from cleveragents.domain.errors import ValidationError
from cleveragents.presentation.steps import as_shown
from cleveragents.presentation.terminal.text import clip
from cleveragents.presentation.web.viewer.run_list import summary_of
from cleveragents.presentation.web.viewer.shown import (
    LONGEST_LINE,
    Figures,
    RunWords,
    Step,
    figures_of,
    step_of,
    words_of,
)
from cleveragents.presentation.web.viewer.site import site_of
from cleveragents.presentation.web.viewer.step_changes import FieldChange, Piece, field_changes, marked, plain

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision
    from cleveragents.domain.models.core.plan_diff import PlanDiff, StepPair
    from cleveragents.domain.models.core.results import PlanSummary
    from cleveragents.presentation.web.masking import Masker

_BLOCKS_ON_A_PAGE, _MOST_IN_A_FOLD, _MOST_CHANGES = 300, 100, 60
_LONGEST_UNFOLDED = 4


class Side(NamedTuple):
    """One of the two runs."""

    run: PlanSummary
    words: RunWords
    figures: Figures


class Cell(NamedTuple):
    """One run's version of a step, and what the user said before it if no step records that."""

    step: Step
    text: list[Piece]
    user_said: list[Piece]


class Row(NamedTuple):
    """A step of either run or of both. `place` is its index among all the steps."""

    place: int
    change: str
    depth: int
    first: Cell | None
    second: Cell | None
    fields: list[FieldChange]
    has_more_fields: bool
    differs_unseen: bool


class Block(NamedTuple):
    """A row, or a fold of `length` equal steps of which `rows` are the first."""

    rows: list[Row]
    length: int


def show(request: Request) -> Response:
    site, query = site_of(request), request.query_params
    if not (query.get("first") and query.get("second")):
        raise ValidationError("a comparison needs two runs; tick them in the list of runs")
    names = query["first"], query["second"]
    for name in names:
        summary_of(site.svc, name)  # Its error for a missing run is worded for the viewer.
    diff = site.svc.diff_plans(*names)
    runs = [summary_of(site.svc, name) for name in names]
    maskers = [site.run_masks.masker_for(run) for run in runs]
    stretches = list(_stretches(diff))
    pages = [stretches[start : start + _BLOCKS_ON_A_PAGE] for start in range(0, len(stretches), _BLOCKS_ON_A_PAGE)]
    numbers = [str(number) for number in range(1, max(len(pages), 1) + 1)]
    if (page := query.get("page", "1")) not in numbers:
        raise ValidationError(f"page must be a number from 1 to {numbers[-1]}")

    def link_to(place: int) -> str:
        number = next(number for number, each in enumerate(pages, 1) if place < each[-1].stop)
        elsewhere = site.link("/compare", first=query["first"], second=query["second"], page=number)
        return f"{'' if str(number) == page else elsewhere}#step-{place}"

    rows = _Rows(site.svc, diff, maskers)
    return site.render(
        "compare.html",
        sides=[Side(run, words_of(run, masker), figures_of(run)) for run, masker in zip(runs, maskers, strict=True)],
        diff=diff,
        counts=Counter(pair.change for pair in diff.steps),
        blocks=[
            Block([rows.at(place) for place in stretch[:_MOST_IN_A_FOLD]], len(stretch))
            for stretch in (pages[int(page) - 1] if pages else [])
        ],
        link_to=link_to,
        page=int(page),
        pages=len(pages),
    )


def _stretches(diff: PlanDiff) -> Iterator[range]:
    """The places of each step that is shown alone, and of those that are folded together."""
    for is_same, group in groupby(range(len(diff.steps)), lambda place: diff.steps[place].change == "same"):
        places = list(group)
        if is_same and len(places) > _LONGEST_UNFOLDED:
            first, last = places[0], places[-1]
            yield from (range(first, first + 1), range(first + 1, last), range(last, last + 1))
        else:
            yield from (range(place, place + 1) for place in places)


class _Rows:
    """Values are masked before they are compared, so that no difference spells out a part of a credential."""

    def __init__(self, svc: DecisionService, diff: PlanDiff, maskers: list[Masker]) -> None:
        self._svc, self._steps = svc, diff.steps
        self._maskers = [masker for masker in maskers if masker.count]
        self._shown = {
            decision.decision_id: decision
            for side in ([pair.first for pair in diff.steps], [pair.second for pair in diff.steps])
            for decision in as_shown(svc, filter(None, side))
        }

    def at(self, place: int) -> Row:
        pair = self._steps[place]
        first, second = self._cell(pair.first, pair.first_user_said), self._cell(pair.second, pair.second_user_said)
        fields = list(islice(self._fields(pair), _MOST_CHANGES + 1))
        is_visible = bool(fields)
        if first and second:
            if "text" in pair.differs_in:
                one, other = marked(first.step.text, second.step.text)
                first, second = first._replace(text=one), second._replace(text=other)
            if "user_said" in pair.differs_in:
                one, other = marked(self._mask(pair.first_user_said or ""), self._mask(pair.second_user_said or ""))
                first, second = first._replace(user_said=one), second._replace(user_said=other)
            is_visible |= (first.step.text, first.step.mark) != (second.step.text, second.step.mark)
            is_visible |= (first.user_said, first.step.error) != (second.user_said, second.step.error)
        elif first and not first.step.is_call:
            first = first._replace(text=plain(first.step.text))
        elif second and not second.step.is_call:
            second = second._replace(text=plain(second.step.text))
        return Row(
            place,
            pair.change,
            pair.depth,
            first,
            second,
            fields[:_MOST_CHANGES],
            has_more_fields=len(fields) > _MOST_CHANGES,
            differs_unseen=pair.change == "changed" and not is_visible,
        )

    def _cell(self, decision: Decision | None, user_said: str | None) -> Cell | None:
        if decision is None:
            return None
        step = step_of(self._shown[decision.decision_id], self._mask)
        said = [Piece("same", clip(self._mask(user_said), LONGEST_LINE))] if user_said else []
        return Cell(step, [Piece("same", step.line)], said)

    def _fields(self, pair: StepPair) -> Iterator[FieldChange]:
        if not (pair.first and pair.second):
            return
        both = (pair.first, pair.second)
        if "arguments" in pair.differs_in:
            one, other = (
                each.call.arguments if each.call else self._svc.get_context(each.decision_id) for each in both
            )
            yield from field_changes(self._mask(one), self._mask(other), "arguments")
        if "result" in pair.differs_in:
            one, other = (each.outcome.result if each.outcome else None for each in both)
            yield from field_changes(self._mask(one), self._mask(other), "result")
            one, other = (each.outcome.error if each.outcome else None for each in both)
            # A short error is shown whole with its step.
            if one and other and max(len(one), len(other)) > LONGEST_LINE:
                yield from field_changes(self._mask(one), self._mask(other), "error")

    def _mask(self, value: Any) -> Any:
        """Each side is masked by both runs' credentials, or else it could show what the other hides."""
        value = copy.deepcopy(value)
        for masker in self._maskers:
            value = masker.mask_data(value)
        return value
