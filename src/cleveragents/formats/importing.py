"""Import a file: tell its format, and give each run in it a plan of its own, once."""

import hashlib
import json
import os
import re
import stat
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cleveragents.application.redaction import Redactor
from cleveragents.application.services.decision_service import DecisionService
from cleveragents.domain.errors import BusinessRuleViolation, ValidationError
from cleveragents.domain.json_walk import map_json
from cleveragents.domain.models.core.turn import TurnMetadata
from cleveragents.formats.archive import Progress, is_archive, read_archive
from cleveragents.formats.atif_schema import Node
from cleveragents.formats.documents import reading
from cleveragents.formats.format import Source
from cleveragents.formats.private_file import is_database
from cleveragents.formats.recording import record_run
from cleveragents.formats.registry import read_runs
from cleveragents.formats.transcript import Run


@dataclass(frozen=True)
class ImportedRun:
    """One run of an imported file.

    Attributes:
        plan_id: The plan that holds it.
        format: The format that it was read as.
        added: How many decisions were new. It is 0 if the run was already there.
        warnings: What was odd about the run but did not stop the import.
    """

    plan_id: str
    format: str
    added: int
    warnings: tuple[str, ...] = ()


class _NameTaken(Exception):
    """Another writer began the plan first."""


def import_file(
    svc: DecisionService,
    path: str | os.PathLike[str],
    *,
    plan_id: str | None = None,
    progress: Progress | None = None,
) -> list[ImportedRun]:
    """Import an export of ours, OpenAI-style chats or ATIF trajectories, each run in one commit.

    Args:
        svc: The service to store the runs in.
        path: The file. Its format is told from its content.
        plan_id: The name for the first run. Later ones get `-2`, `-3` and so on after it.
        progress: Called with the number of decisions just recorded.

    Returns:
        The runs, in the file's order.

    Raises:
        ValidationError: The file cannot be read, or a run is broken. That run adds nothing; those before it stay.
        BusinessRuleViolation: An export contradicts what the service already holds.
        StorageError: The database failed.
    """
    path = Path(path)
    if plan_id is not None and not plan_id.strip():
        raise ValidationError("plan_id is blank; give a name, or none to use the run's own")
    with reading(path):
        # The start of the file is read twice, which would lose data from a pipe.
        if not stat.S_ISREG(path.stat().st_mode):
            raise ValidationError(f"{path} is a folder, pipe or device; give the name of a file")
        if is_database(path):
            raise ValidationError(f"{path} is a SQLite database; export its plans and import those files")
        if is_archive(path):
            return [_import_archive(svc, path, plan_id, progress)]
    imported: list[ImportedRun] = []
    try:
        for number, run in enumerate(_read_runs(path), 1):
            name = plan_id if number == 1 or plan_id is None else f"{plan_id}-{number}"
            imported.append(_import_run(svc, run, name, progress))
    except (ValidationError, RecursionError) as error:
        cause = f"{path}: run {len(imported) + 1} is nested too deeply" if isinstance(error, RecursionError) else error
        kept = f". Runs before it are stored ({len(imported)}); importing again skips them" if imported else ""
        raise ValidationError(f"{cause}{kept}") from None
    return imported


def _import_archive(svc: DecisionService, path: Path, plan_id: str | None, progress: Progress | None) -> ImportedRun:
    with svc.transaction():
        own_id, added = read_archive(svc, path, progress=progress)
        if plan_id not in (None, own_id):
            raise ValidationError(f"{path} keeps its plan id {own_id!r}, which its head commits to; give no other")
    return ImportedRun(own_id, "jsonl", added)


def _read_runs(path: Path) -> Iterator[Run]:
    source = Source(path)
    for run in read_runs(source):
        run.warnings += source.warnings
        source.warnings.clear()
        yield run


def _import_run(svc: DecisionService, run: Run, plan_id: str | None, progress: Progress | None) -> ImportedRun:
    redactor = Redactor(svc.settings)
    fingerprint = _fingerprint(run.source, redactor.whole)
    limit = svc.settings.max_plan_id_length
    names = [plan_id] if plan_id else _names(redactor.text(run.name or ""), run.format, fingerprint, limit)
    # The fingerprint is stored as a number, since redaction may rewrite any text.
    run.transcript.metadata |= TurnMetadata(import_fingerprint=fingerprint).to_metadata()
    while True:
        free = [name for name in names if svc.get_next_sequence(name) == 0]
        for name in names:
            if name not in free and _holds(svc, name, fingerprint):
                return ImportedRun(name, run.format, 0, tuple(run.warnings))
        if not free:
            raise BusinessRuleViolation(
                f"{run.transcript.place}: plan {names[-1]!r} already holds something else; "
                "give another plan id, or delete that plan"
            )
        try:
            return ImportedRun(free[0], run.format, _record(svc, run, free[0], progress), tuple(run.warnings))
        except _NameTaken:
            continue


def _names(name: str, format: str, fingerprint: int, limit: int) -> list[str]:
    """The plan ids that a run may have, best first. They do not depend on the file that it came in."""
    # The name is kept to what people can type in a command.
    name = re.sub(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", unicodedata.normalize("NFC", name)).strip()
    suffix = f"-{fingerprint:016x}"
    if not name:
        return [format + suffix]
    unique = name[: limit - len(suffix)] + suffix
    return [name, unique] if len(name) <= limit else [unique]


def _holds(svc: DecisionService, plan_id: str, fingerprint: int) -> bool:
    tasks = svc.list_decisions(plan_id, limit=1)
    return any(TurnMetadata.from_metadata(task.metadata).import_fingerprint == fingerprint for task in tasks)


def _record(svc: DecisionService, run: Run, plan_id: str, progress: Progress | None) -> int:
    with svc.transaction():
        task = record_run(svc, run, plan_id, progress or (lambda _: None))
        # From its first write the transaction holds the plan, so nobody can slip in after this check.
        if task.sequence_number != 0:
            raise _NameTaken
        return svc.count_decisions(plan_id)


def _fingerprint(source: Any, redact: Callable[[str], str]) -> int:
    """64 bits of a digest that is blind to how the JSON was spelled, and gives no hint of redacted text."""

    def canonical(value: Any) -> Any:
        if isinstance(value, str):
            return unicodedata.normalize("NFC", redact(value))
        if isinstance(value, Node):
            return map_json(value.given(), canonical, unchanged=())
        return int(value) if isinstance(value, float) and value.is_integer() else value

    text = json.dumps(map_json(source, canonical, unchanged=()), sort_keys=True)
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])
