"""Puts a plan's data, the template, the style sheet and the scripts together in one file."""

from __future__ import annotations

import base64
import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2

from cleveragents.formats.private_file import private_file
from cleveragents.presentation.terminal.text import escape
from cleveragents.presentation.unsafe_characters import UNSAFE_IN_JAVASCRIPT
from cleveragents.presentation.web.masking import Masker
from cleveragents.presentation.web.reading import read_plan
from cleveragents.presentation.web.rows import pack_plan
from cleveragents.presentation.web.totals import totals_of

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

ASSETS = Path(__file__).parent / "assets"
_STYLES = ("page.css", "list.css", "detail.css", "marks.css")
# The scripts share one scope, and each uses only those before it.
_SCRIPTS = (
    "dom",
    "values",
    "marks",
    "plan",
    "source",
    "search",
    "messages",
    "changes",
    "context",
    "history",
    "sources",
    "correcting",
    "detail",
    "list",
    "row",
    "strip",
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


class _MaskedPlan(NamedTuple):
    name: str
    labels: list[tuple[str, str]]
    data: dict[str, Any]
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
        page, summary = build_report(svc, plan_id, contexts=contexts, mask=mask, progress=progress)
        stream.write(page)
    return summary


def build_report(
    svc: DecisionService,
    plan_id: str,
    *,
    contexts: bool = True,
    mask: bool = True,
    progress: Callable[[int], None] | None = None,
) -> tuple[bytes, ReportSummary]:
    """The page that `write_report` writes, and what it holds."""
    masker = Masker(enabled=mask)
    reading = read_plan(svc, plan_id)
    # The plan is packed again if a secret turns up late. Only the first pass reports progress.
    listeners = iter([progress])

    def pack() -> _MaskedPlan:
        name = masker.mask(plan_id)
        labels = [
            (escape(masker.mask(key)), escape(masker.mask(value)))
            for key, value in masker.mask_fields(reading.labels).items()
        ]
        data = pack_plan(svc, reading, masker, contexts=contexts, progress=next(listeners, None))
        return _MaskedPlan(name, labels, data, problems=tuple(map(masker.mask, dict.fromkeys(reading.problems))))

    name, labels, data, problems = masker.everywhere(pack)
    page = _render(
        plan_id=name,
        labels=labels,
        problems=problems[:_PROBLEMS_SHOWN],
        **totals_of(reading),
        problem_count=len(problems),
        rewritten=sum(decision.is_rewritten for decision in reading.decisions),
        head=reading.head,
        settled=reading.settled,
        masked=masker.count if mask else None,
        written=datetime.now(UTC),
        data=data,
    ).encode()
    return page, ReportSummary(len(reading.decisions), masker.count, len(page), problems)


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


def _render(**fields: Any) -> str:
    style = "\n".join((ASSETS / name).read_text("utf-8") for name in _STYLES)
    scripts = [(ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS]
    script = "\n".join([f"const UNSAFE = /[{UNSAFE_IN_JAVASCRIPT}]/gu;", *scripts])
    return template_environment(ASSETS).get_template("page.html").render(style=style, script=script, **fields)
