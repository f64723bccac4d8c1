"""Commands that list and show decisions."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import cleveragents
from cleveragents.presentation.cli import output
from cleveragents.presentation.cli.effects import note_effects, superseded_effect_lines
from cleveragents.presentation.cli.filters import Filters, note_no_match, note_unknown_outcomes, with_filters
from cleveragents.presentation.cli.lookup import decisions_from, find_decision, open_service, require_plan
from cleveragents.presentation.cli.options import Database, DecisionName, Json, Plan, Wide
from cleveragents.presentation.cli.sources import source_lines, sources_of, with_sources
from cleveragents.presentation.steps import as_shown, is_dimmed, is_new_failure
from cleveragents.presentation.terminal.details import detail_lines, moment
from cleveragents.presentation.terminal.mermaid import mermaid_lines
from cleveragents.presentation.terminal.rows import (
    excerpt,
    numbers_in,
    reference,
    result_glimpse,
    row,
    user_lines,
    user_words,
    with_rejections,
)
from cleveragents.presentation.terminal.text import Screen, cells, pad, wrap
from cleveragents.presentation.terminal.tree import read_plan, tree_lines

if TYPE_CHECKING:
    from cleveragents import Decision, DecisionService
    from cleveragents.presentation.terminal.surveyed import SurveyedPlan

_POLL_SECONDS = 0.3
_WATCHED_DECISIONS = 100


class TreeFormat(StrEnum):
    text = "text"
    mermaid = "mermaid"


@with_filters
def log(
    plan: Plan,
    filters: Filters,
    follow: Annotated[bool, Option("--follow", "-f", help="Keep printing as the agent records.")] = False,
    last: Annotated[
        int | None, Option("--last", "-n", metavar="N", min=0, help="Start N sequence numbers from the end.")
    ] = None,
    standing: Annotated[bool, Option("--standing", help="Only what stands, then the effects of the rest.")] = False,
    db: Database = None,
    as_json: Json = False,
    wide: Wide = False,
) -> None:
    """List a plan's decisions in the order they were made."""
    if standing and follow:
        raise output.CommandError("give --standing or --follow, not both")
    with open_service(db) as svc:
        end = svc.get_next_sequence(plan)
        first = 0 if last is None else max(end - last, 0)
        rows = _LogRows(svc, output.screen(wide), len(str(end)))
        if follow:
            if not end:
                output.note(f"Waiting for plan {plan!r}.")
            matched: set[str] = set()
            for changed in _follow(svc, plan, first, results=as_json):
                shown: Iterable[Decision] = changed
                if filters:
                    # A decision may come to match by its outcome, which `_follow` reports only for a failure.
                    shown = _newly_matching(_matching(svc, plan, first, filters), list(changed), matched)
                output.write(map(output.json_line, shown) if as_json else rows.of(shown))
        require_plan(svc, plan)
        decisions: Iterable[Decision] = (
            _matching(svc, plan, first, filters) if filters else decisions_from(svc, plan, first, results=as_json)
        )
        if not decisions and not as_json:
            note_no_match("decision", filters)
            note_unknown_outcomes(svc, filters, plan)
        lasting: list[Decision] = []
        if standing:
            decisions = _standing(decisions, lasting)
        output.write(output.json_array(decisions) if as_json else rows.of(decisions))
        lasting = [each for each in as_shown(svc, lasting) if each.is_effect]
        if as_json:
            note_effects(lasting)
        else:
            output.write(superseded_effect_lines(svc, lasting, output.screen(wide)))


def tree(
    plan: Plan,
    style: Annotated[TreeFormat, Option("--format", case_sensitive=False, help="How to draw it.")] = TreeFormat.text,
    db: Database = None,
    as_json: Json = False,
    wide: Wide = False,
) -> None:
    """Draw a plan's decisions as a tree."""
    if as_json and style is TreeFormat.mermaid:
        raise output.CommandError("give --json or --format mermaid, not both")
    with open_service(db) as svc:
        require_plan(svc, plan)
        with output.working(f"Reading {plan}"):
            if as_json:
                lines = output.json_array(_breadth_first(svc, plan))
            elif style is TreeFormat.mermaid:
                lines = mermaid_lines(read_plan(svc, plan))
            else:
                lines = _tree_with_totals(read_plan(svc, plan), output.screen(wide))
        output.write(lines)


def show(name: DecisionName, db: Database = None, as_json: Json = False, wide: Wide = False) -> None:
    """Show everything recorded about one decision."""
    with open_service(db) as svc:
        decision = find_decision(svc, name)
        with output.working("Tracing back"):
            sources = sources_of(svc, decision)
        if as_json:
            output.write_json(with_sources(decision, "sources", sources))
            return
        output.write(detail_lines(svc, next(as_shown(svc, [decision])), output.screen(wide)))
        if sources:
            output.write(["", *source_lines(svc, decision, sources, output.screen(wide))])


def search(
    words: Annotated[list[str], Argument(metavar="TEXT", help="The words to look for.")],
    any_word: Annotated[bool, Option("--any", help="Take a whole question, and rank by the words that match.")] = False,
    plan: Annotated[str | None, Option("--plan", metavar="PLAN", help="Only in this plan.")] = None,
    kind: Annotated[str | None, Option("--type", metavar="TYPE", help="Only this type of decision.")] = None,
    superseded: Annotated[bool, Option("--superseded", help="Include superseded decisions.")] = False,
    limit: Annotated[int, Option("--limit", "-n", metavar="N", min=1, help="The most to list.")] = 20,
    db: Database = None,
    as_json: Json = False,
    wide: Wide = False,
) -> None:
    """Find decisions by question, choice, alternatives or rationale."""
    with open_service(db) as svc:
        if plan is not None:
            require_plan(svc, plan)
        with output.working("Searching"):
            best = partial(
                svc.search_decisions,
                " ".join(words),
                plan_id=plan,
                decision_type=kind,
                include_superseded=True,
                any_word=any_word,
            )
            found = best(limit=limit) if superseded else _standing_or_effects(best, limit)
        if as_json:
            output.write_json_array(found)
        elif found:
            output.write(_search_rows(svc, found, " ".join(words), output.screen(wide)))
        elif not any_word and len(" ".join(words).split()) > 1:
            output.note("No decision matches every word. With --any, one is enough, and the best matches come first.")
        else:
            output.note("No decision matches.")


def _breadth_first(svc: DecisionService, plan_id: str) -> Iterator[Decision]:
    """`get_tree`, a page at a time."""
    # `--help` must not load the models.
    from cleveragents.application.services.reading import survey_of
    from cleveragents.application.skeleton import Skeleton

    survey = survey_of(svc, plan_id, results=True)
    skeleton = survey.scan(Skeleton)
    return survey.decisions(skeleton.ids_at(skeleton.breadth_first()))


def _tree_with_totals(plan: SurveyedPlan, screen: Screen) -> Iterator[str]:
    from cleveragents.presentation.terminal.totals import Totals  # `--help` must not load the models.

    totals = Totals()
    yield from tree_lines(plan, screen, totals.add)
    if words := totals.in_words():
        yield from ("", *wrap(words, screen.width))


def _standing(decisions: Iterable[Decision], lasting: list[Decision]) -> Iterator[Decision]:
    """Those that are not superseded. Any other that may have had an effect is added to `lasting`."""
    for decision in decisions:
        if not decision.is_superseded:
            yield decision
        elif decision.is_effect:
            lasting.append(decision)


def _standing_or_effects(best: Callable[..., list[Decision]], limit: int) -> list[Decision]:
    """The service cannot filter for superseded effects, so more matches are read until enough are left."""
    asked = limit
    while True:
        matches = best(limit=asked)
        kept = [match for match in matches if not is_dimmed(match)]
        if len(kept) >= limit or len(matches) < asked:
            return kept[:limit]
        asked *= 4


def _matching(svc: DecisionService, plan_id: str, first: int, filters: Filters) -> list[Decision]:
    found = svc.find_decisions(plan_id=plan_id, limit=None, **filters)
    return sorted((each for each in found if each.sequence_number >= first), key=lambda each: each.sequence_number)


def _newly_matching(matches: list[Decision], changed: list[Decision], matched: set[str]) -> list[Decision]:
    """The matches that have changed or are not yet in `matched`, to which they are added."""
    matched.difference_update(each.decision_id for each in changed)
    new = [each for each in matches if each.decision_id not in matched]
    matched.update(each.decision_id for each in new)
    return new


def _search_rows(svc: DecisionService, found: list[Decision], text: str, screen: Screen) -> Iterator[str]:
    longest_first = sorted(re.findall(r"\w+", text) or [text], key=len, reverse=True)
    words = [re.compile(re.escape(word), re.IGNORECASE) for word in longest_first]
    names = [reference(decision) for decision in found]
    width = max(map(cells, names))
    names_fit = width <= screen.width // 4
    for name, decision in zip(names, found, strict=True):
        if not names_fit:
            yield screen.paint(name, "cyan")
        lines = row(
            numbers_in(svc), next(as_shown(svc, [decision])), screen, "", pad(name, width + 1) if names_fit else " "
        )
        yield from lines
        indent = " " * (width + 2 if names_fit else 2)
        yield from result_glimpse(decision, screen, len(indent))
        for word in words:
            if any(map(word.search, lines)):
                break
            if match := excerpt(decision, word, screen.width - len(indent)):
                yield indent + screen.paint(match, "dim")
                break


class _LogRows:
    """Rows with the time of day, under a heading for each date."""

    def __init__(self, svc: DecisionService, screen: Screen, digits: int) -> None:
        self._number_of, self._screen, self._digits = numbers_in(svc), screen, digits
        self._svc, self._date = svc, ""

    def of(self, decisions: Iterable[Decision]) -> Iterator[str]:
        for decision, is_rejected in with_rejections(as_shown(self._svc, decisions)):
            date, _, clock = moment(decision.created_at).partition(" ")
            if date != self._date:
                self._date = date
                yield self._screen.paint(f"{date} (UTC)", "dim")
            label = f"#{decision.sequence_number:<{self._digits}}"
            yield from user_lines(user_words(self._svc, decision), self._screen, " " * len(f"{clock} {label} "))
            yield from row(self._number_of, decision, self._screen, clock + " ", label, is_rejected=is_rejected)


def _follow(svc: DecisionService, plan_id: str, first: int, *, results: bool) -> Iterator[Iterator[Decision]]:
    """At each poll, the new decisions, and recent ones that have since ended, been superseded or been carried out."""
    seen: dict[int, tuple[object, ...]] = {}

    def changed() -> Iterator[Decision]:
        for decision in decisions_from(svc, plan_id, next(iter(seen), first), results=results):
            was_carried_out = decision.is_correction and decision.is_effect
            is_open = decision.call is not None and decision.outcome is None
            state = decision.decision_id, is_new_failure(decision), decision.superseded_by, was_carried_out, is_open
            if seen.get(decision.sequence_number) != state:
                seen[decision.sequence_number] = state
                yield decision
            if len(seen) > _WATCHED_DECISIONS:
                del seen[next(iter(seen))]

    head = None
    while True:
        previous, head = head, _head(svc, plan_id)
        if head != previous:
            # A plan that has become shorter was deleted, and perhaps begun again.
            if svc.get_next_sequence(plan_id) <= max(seen, default=first - 1):
                first = 0
                seen.clear()
            yield changed()
        time.sleep(_POLL_SECONDS)


def _head(svc: DecisionService, plan_id: str) -> str | None:
    try:
        return svc.get_head(plan_id)
    except cleveragents.ResourceNotFoundError:
        return None
