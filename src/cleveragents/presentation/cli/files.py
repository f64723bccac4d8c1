"""Commands that move plans into and out of files."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import cleveragents
from cleveragents.formats.private_file import check_destination
from cleveragents.presentation.cli import output
from cleveragents.presentation.cli.lookup import export_limits, open_service, require_plan
from cleveragents.presentation.cli.options import Database, Json, MaxExpansion, Output, Plan
from cleveragents.presentation.terminal.text import counted, escape

if TYPE_CHECKING:
    from cleveragents import ImportedRun, SkippedFile


class ExportFormat(StrEnum):
    jsonl = "jsonl"
    atif = "atif"
    otlp = "otlp"


def report(
    plan: Plan,
    path: Output,
    no_contexts: Annotated[bool, Option("--no-contexts", help="Leave out what the model saw.")] = False,
    no_mask: Annotated[bool, Option("--no-mask", help="Show keys, tokens and passwords as recorded.")] = False,
    db: Database = None,
) -> None:
    """Write a plan as one self-contained HTML page."""
    _check_output(path)
    with open_service(db) as svc, output.working(f"Writing {path}") as progress:
        require_plan(svc, plan)
        page = cleveragents.write_report(svc, plan, path, contexts=not no_contexts, mask=not no_mask, progress=progress)
    masking = "credentials NOT masked" if no_mask else f"{counted(page.masked, 'credential')} masked"
    output.note(f"Wrote {path}: {counted(page.decisions, 'decision')}, {page.size / 1000:,.0f} kB, {masking}.")
    if page.problems:
        problems = counted(len(page.problems), "problem")
        raise output.CommandError(f"plan {plan!r} FAILED verification, with {problems}; see the top of the page")


def export(
    plan: Plan,
    path: Output,
    style: Annotated[
        ExportFormat,
        Option("--format", case_sensitive=False, help="jsonl loses nothing; atif and otlp suit other tools."),
    ] = ExportFormat.jsonl,
    db: Database = None,
) -> None:
    """Write a plan to a file, as a backup or for another tool."""
    _check_output(path)
    with open_service(db) as svc, output.working(f"Writing {path}") as progress:
        require_plan(svc, plan)
        cleveragents.export_plan(svc, plan, path, format=style.value, progress=progress)
    output.note(f"Wrote plan {plan!r} to {path}.")


def import_(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files or folders. Only what is new is added.")],
    plan: Annotated[str | None, Option("--plan", metavar="NAME", help="The name to give the plan.")] = None,
    max_expansion: MaxExpansion = None,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Read runs from exports, chats, logs or traces."""
    if plan is not None and len(paths) > 1:
        raise output.CommandError("--plan names the run in one file; import the files one at a time")
    # The paths are checked first, so that a typing error creates no database.
    for path in paths:
        if not (path.is_file() or path.is_dir()):
            raise output.CommandError(f"{path} is not a file or folder; nothing was imported")
    imported, failed = [], False
    may_hold_export = any(path.is_dir() or cleveragents.is_archive(path) for path in paths)
    settings = export_limits(max_expansion) if may_hold_export else None
    with cleveragents.DecisionService(settings, cleveragents.UnitOfWork(db)) as svc:
        for path in paths:
            skipped: list[SkippedFile] = []
            try:
                with output.working(f"Importing {path}") as progress:
                    runs = cleveragents.import_file(svc, path, plan_id=plan, progress=progress, on_skip=skipped.append)
            except (cleveragents.ValidationError, cleveragents.BusinessRuleViolation) as error:
                # One broken file does not hold up the others.
                output.note(f"Error: {error}")
                failed = True
                continue
            finally:
                for file in skipped:
                    output.note(f"{'Error' if file.is_broken else 'Skipped'}: {file.reason}")
                    failed |= file.is_broken
            imported += runs
            for run in runs:
                for warning in run.warnings:
                    output.note(f"Warning: {warning}")
            if not as_json:
                output.write(map(_import_line, runs))
    if as_json:
        output.write_json_array(imported)
    if failed:
        raise Exit(1)


def _import_line(run: ImportedRun) -> str:
    counts = {"decision": run.added, "result": run.late_results}
    new = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    added = f"added {new}" if new else "already there"
    return f"{escape(run.plan_id)}: {added} ({run.format})"


def _check_output(path: Path) -> None:
    """Refuse a bad destination before the database is opened and any work is done."""
    if not path.parent.is_dir():
        raise output.CommandError(f"cannot write {path}: there is no folder {path.parent}")
    check_destination(path)
