"""Export a plan to a file."""

import os
from collections.abc import Callable

from cleveragents.application.services.decision_service import DecisionService
from cleveragents.domain.errors import ValidationError
from cleveragents.formats.archive import write_archive
from cleveragents.formats.atif_writer import write_atif
from cleveragents.formats.documents import keyword
from cleveragents.formats.private_file import private_file


def export_plan(
    svc: DecisionService,
    plan_id: str,
    path: str | os.PathLike[str],
    *,
    format: str = "jsonl",
    progress: Callable[[int], object] | None = None,
) -> None:
    """Write a plan as ``"jsonl"``, our own lossless format, or as ``"atif"`` v1.8 for other tools.

    The file is readable by its owner only, and replaces ``path`` only when it is whole. ``progress`` is
    called with the number of entries or decisions just written.
    """
    if keyword(format) not in ("jsonl", "atif"):
        raise ValidationError(f'format should be "jsonl" or "atif", not {format!r}')
    write = write_atif if keyword(format) == "atif" else write_archive
    with private_file(path) as stream:
        write(svc, plan_id, stream, progress=progress)
