"""Puts a plan's data, the template, the style sheet and the scripts together in one file."""

from __future__ import annotations

import base64
import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2

from cleveragents.formats.private_file import private_file
from cleveragents.presentation.terminal.text import escape
from cleveragents.presentation.unsafe_characters import UNSAFE_IN_JAVASCRIPT
from cleveragents.presentation.web.masking import Masker
from cleveragents.presentation.web.plan_rows import PlanRows
from cleveragents.presentation.web.reading import Reading, read_plan
from cleveragents.presentation.web.sources import PlanSources
from cleveragents.presentation.web.totals import totals_of

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

ASSETS = Path(__file__).parent / "assets"
_STYLES = ("page.css", "list.css", "detail.css", "marks.css", "reading.css")
# The scripts share one scope, and each uses only those before it.
_SCRIPTS = (
    "dom",
    "values",
    "folds",
    "marks",
    "source",
    "plan",
    "messages",
    "changes",
    "context",
    "notices",
    "reviews",
    "history",
    "sources",
    "correcting",
    "pattern",
    "search",
    "hits",
    "detail",
    "list",
    "row",
    "strip",
    "selection",
    "filters",
    "main",
)
_PROBLEMS_SHOWN = 50


@dataclass(frozen=True)
class ReportSummary:
    """What a page holds.

    Attributes:
        decisions: How many decisions it shows.
        masked: How many different credentials it masks.
        size: Its size in bytes.
        problems: What is wrong with the stored plan, masked as the page is. Empty if the plan is intact.
    """

    decisions: int
    masked: int
    size: int
    problems: tuple[str, ...] = ()


class Report(NamedTuple):
    """A page, with what it holds and its plan's masked name."""

    page: bytes
    summary: ReportSummary
    name: str


class Heading(NamedTuple):
    """The recorded text at the top of a page, masked."""

    name: str
    labels: list[tuple[str, str]]
    problems: tuple[str, ...]


def write_report(
    svc: DecisionService,
    plan_id: str,
    path: str | os.PathLike[str],
    *,
    contexts: bool = True,
    mask: bool = True,
    progress: Callable[[int], None] | None = None,
) -> ReportSummary:
    """Write a plan as one HTML page that needs no server and makes no request.

    Args:
        svc: The service that holds the plan.
        plan_id: The plan.
        path: The file to write. It appears whole or not at all.
        contexts: False leaves out what the model saw.
        mask: False keeps credentials as recorded.
        progress: Called with the number of decisions just handled.

    Returns:
        What the page holds. A damaged plan still gives a page, and both it and ``problems`` say what is wrong.

    Raises:
        ResourceNotFoundError: There is no such plan.
        ValidationError: `path` is a folder, a device or a database.
        StorageError: The file cannot be written, or the database failed.
    """
    with private_file(Path(path)) as stream:
        report = build_report(svc, plan_id, contexts=contexts, mask=mask, progress=progress)
        stream.write(report.page)
    return report.summary


def build_report(
    svc: DecisionService,
    plan_id: str,
    *,
    contexts: bool = True,
    mask: bool = True,
    progress: Callable[[int], None] | None = None,
) -> Report:
    """The page that `write_report` writes."""
    masker = Masker(enabled=mask)
    reading, sources = read_plan(svc, plan_id), PlanSources(svc, contexts=contexts)
    # The plan is packed again if a secret turns up late. Only the first pass reports progress.
    listeners = iter([progress])

    def pack() -> tuple[dict[str, Any], Heading]:
        rows = PlanRows(svc, plan_id, masker, sources)
        rows.update(reading, next(listeners, None))
        return rows.as_data(), heading_of(reading, masker)

    data, heading = masker.everywhere(pack)
    fields = header_fields(reading, heading, masker) | {"data": data, "viewer": False}
    page = render_page(template_environment(ASSETS), fields).encode()
    return Report(page, ReportSummary(len(reading.decisions), masker.count, len(page), heading.problems), heading.name)


def heading_of(reading: Reading, masker: Masker) -> Heading:
    """Call it after the contexts are packed, since that can add to the problems."""
    labels = [
        (escape(masker.mask(key)), escape(masker.mask(value)))
        for key, value in masker.mask_fields(reading.labels).items()
    ]
    return Heading(masker.mask(reading.plan_id), labels, tuple(map(masker.mask, dict.fromkeys(reading.problems))))


def header_fields(reading: Reading, heading: Heading, masker: Masker) -> dict[str, Any]:
    """What assets/header.html shows."""
    return totals_of(reading) | {
        "plan_id": heading.name,
        "labels": heading.labels,
        "problems": heading.problems[:_PROBLEMS_SHOWN],
        "problem_count": len(heading.problems),
        "rewritten": sum(decision.is_rewritten for decision in reading.decisions),
        "head": reading.head,
        "settled": reading.settled,
        "masked": masker.count if masker.enabled else None,
        "written": datetime.now(UTC),
    }


def template_environment(*folders: Path) -> jinja2.Environment:
    """Templates from these folders, which escape all that they are given."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["csp_hash"] = lambda text: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return environment


def render_page(
    templates: jinja2.Environment, fields: dict[str, Any], *, styles: Sequence[Path] = (), scripts: Sequence[Path] = ()
) -> str:
    """The page, with any further styles and scripts. These scripts run just before the last, which draws it."""
    *first, last = (ASSETS / f"{name}.js" for name in _SCRIPTS)
    style = _joined([*(ASSETS / name for name in _STYLES), *styles])
    script = f"const UNSAFE = /[{UNSAFE_IN_JAVASCRIPT}]/gu;\n{_joined([*first, *scripts, last])}"
    return templates.get_template("page.html").render(fields, style=style, script=script)


def _joined(files: Sequence[Path]) -> str:
    return "\n".join(file.read_text("utf-8") for file in files)
