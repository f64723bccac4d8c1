"""Import a file or a folder: tell each file's format, and give each run in it a plan of its own, once."""

import logging
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from cleveragents.application.services.decision_service import DecisionService
from cleveragents.domain.errors import BusinessRuleViolation, ValidationError
from cleveragents.formats.archive import Progress, is_archive, read_archive
from cleveragents.formats.documents import reading
from cleveragents.formats.folders import SkippedFile, files_with_runs, main_source
from cleveragents.formats.format import Source
from cleveragents.formats.private_file import is_database
from cleveragents.formats.registry import read_runs
from cleveragents.formats.storing import RunStore
from cleveragents.formats.transcript import Run

logger = logging.getLogger("cleveragents")


@dataclass(frozen=True)
class ImportedRun:
    """One run of an imported file.

    Attributes:
        plan_id: The plan that holds it.
        format: The format that it was read as.
        added: How many decisions were new. It is 0 if the run was already there.
        warnings: What was odd about the run but did not stop the import.
        late_results: How many calls that were already there got their result.
    """

    plan_id: str
    format: str
    added: int
    warnings: tuple[str, ...] = ()
    late_results: int = 0


class _NoRun(ValidationError):
    """A file is of a known format, and nothing has happened in it."""


class _NotBegun(_NoRun):
    """Nobody has spoken in a log yet."""


def import_file(
    svc: DecisionService,
    path: str | os.PathLike[str],
    *,
    plan_id: str | None = None,
    progress: Progress | None = None,
    on_skip: Callable[[SkippedFile], object] | None = None,
) -> list[ImportedRun]:
    """Import an export of ours, or the runs of another tool. Only what their plans lack is added.

    Args:
        svc: The service to store the runs in.
        path: A file, whose format is told from its content, or a folder of such files at any depth. A sub-agent's
            log stands for its whole session, if that is beside it.
        plan_id: The name for the first run. Later ones get `-2`, `-3` and so on after it.
        progress: Called with the number of decisions just recorded.
        on_skip: Called for each file of a folder that is broken or holds no runs. Without it, the first kind is
            raised once the other files are imported, and the second is logged as a warning. A log that has not
            begun is of the second kind, even if it is given alone.

    Returns:
        The runs, in the file's order.

    Raises:
        ValidationError: The file cannot be read, or a run is broken. That run adds nothing; those before it stay.
        BusinessRuleViolation: An export contradicts what the service already holds, or `plan_id` is another run's.
        StorageError: The database failed. Importing again completes the run.
    """
    path = Path(path)
    if plan_id is not None and not plan_id.strip():
        raise ValidationError("plan_id is blank; give a name, or none to use the run's own")
    importer = _Importer(svc, plan_id, progress)
    with reading(path):
        is_folder = path.is_dir()
    if is_folder:
        importer.add_folder(path, on_skip)
    else:
        try:
            importer.add_file(path)
        except _NotBegun as early:
            (on_skip or _log_skipped)(SkippedFile(path, str(early)))
    return importer.imported


def _log_skipped(skipped: SkippedFile) -> None:
    logger.warning("Skipped: %s", skipped.reason)


class _Importer:
    def __init__(self, svc: DecisionService, plan_id: str | None, progress: Progress | None) -> None:
        self._svc, self._plan_id, self._progress = svc, plan_id, progress
        self._store = RunStore(svc, progress)
        self._read: set[str] = set()
        self.imported: list[ImportedRun] = []

    def add_folder(self, folder: Path, on_skip: Callable[[SkippedFile], object] | None) -> None:
        broken: list[str] = []

        def report(skipped: SkippedFile) -> None:
            if skipped.is_broken:
                broken.append(skipped.reason)
            else:
                _log_skipped(skipped)

        skip = on_skip or report
        paths = files_with_runs(folder, skip)
        for path in paths:
            try:
                self.add_file(path)
            except (ValidationError, BusinessRuleViolation) as error:
                skip(SkippedFile(path, str(error), is_broken=not isinstance(error, _NoRun)))
        if broken:
            raise ValidationError("\n".join([*broken, f"The other runs of {folder} are stored ({len(self.imported)})"]))
        if not paths:
            raise ValidationError(f"{folder} holds no file in a known format; give a log, or a folder of logs")

    def add_file(self, path: Path) -> None:
        with reading(path):
            # The start of the file is read twice, which would lose data from a pipe.
            if not stat.S_ISREG(path.stat().st_mode):
                raise ValidationError(f"{path} is a pipe or device; give the name of a file or folder")
            if is_database(path):
                raise ValidationError(f"{path} is a SQLite database; export its plans and import those files")
            if is_archive(path):
                self._add_archive(path)
                return
        source, before = main_source(path), len(self.imported)
        if (real := os.path.realpath(source.path)) in self._read:
            return
        self._read.add(real)
        if source.path != path:
            source.warnings.append(f"{path} is a sub-agent's log, so it was read as part of {source.path}")
        try:
            self._add_runs(source)
        except (ValidationError, RecursionError) as error:
            done = len(self.imported) - before
            cause = f"{path}: run {done + 1} is nested too deeply" if isinstance(error, RecursionError) else error
            kept = f". Runs before it are stored ({done}); importing again skips them" if done else ""
            raise ValidationError(f"{cause}{kept}") from None
        late = source.take_warnings()
        if len(self.imported) == before:
            if source.is_early:
                raise _NotBegun("; ".join(late))
            raise _NoRun("; ".join([f"{path} holds no run", *late]))
        self.imported[-1] = replace(self.imported[-1], warnings=(*self.imported[-1].warnings, *late))

    def _add_archive(self, path: Path) -> None:
        with self._svc.transaction():
            own_id, added = read_archive(self._svc, path, progress=self._progress)
            if self._plan_id not in (None, own_id):
                raise ValidationError(f"{path} keeps its plan id {own_id!r}, which its head commits to; give no other")
        self.imported.append(ImportedRun(own_id, "jsonl", added))

    def _add_runs(self, source: Source) -> None:
        imported = self.imported
        for run in read_runs(source):
            name = f"{self._plan_id}-{len(imported) + 1}" if imported and self._plan_id else self._plan_id
            stored = self._store.store(run, name)
            warnings = (*run.warnings, *source.take_warnings(), *self._counted_twice(run))
            imported.append(ImportedRun(stored.plan_id, run.format, stored.added, warnings, stored.late_results))

    def _counted_twice(self, run: Run) -> list[str]:
        return [
            f"{run.transcript.place}: a sub-agent of this run is also plan {name!r}; "
            "delete that plan, or its turns and tokens count twice"
            for name in run.subagent_names
            if name and self._svc.get_next_sequence(name)
        ]
