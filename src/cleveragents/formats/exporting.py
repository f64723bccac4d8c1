"""Export a plan to a file."""

import os
from collections.abc import Callable

from cleveragents.application.services.decision_service import DecisionService
from cleveragents.domain.errors import ValidationError
from cleveragents.formats.archive import write_archive
from cleveragents.formats.atif_writer import write_atif
from cleveragents.formats.documents import keyword
from cleveragents.formats.otlp.writer import write_otlp
from cleveragents.formats.private_file import private_file

_WRITERS = {"jsonl": write_archive, "atif": write_atif, "otlp": write_otlp}


def export_plan(
    svc: DecisionService,
    plan_id: str,
    path: str | os.PathLike[str],
    *,
    format: str = "jsonl",
    progress: Callable[[int], object] | None = None,
) -> None:
    """Write a plan to a file that only its owner can read.

    Args:
        svc: The service that holds the plan.
        plan_id: The plan.
        path: The file. An existing one is replaced only when the new one is whole.
        format: "jsonl" is our own format, which loses nothing. "atif" is ATIF v1.8, for other tools. "otlp" is
            OpenTelemetry's OTLP JSON, in which each request holds its whole history.
        progress: Called with the number of entries or decisions just written.

    Raises:
        ResourceNotFoundError: There is no such plan.
        ValidationError: The format is unknown, or `path` is a folder, a device or a database.
        StorageError: The file cannot be written, or the database failed.
    """
    if keyword(format) not in tuple(_WRITERS):
        raise ValidationError(f'format should be "jsonl", "atif" or "otlp", not {format!r}')
    with private_file(path) as stream:
        _WRITERS[keyword(format)](svc, plan_id, stream, progress=progress)
