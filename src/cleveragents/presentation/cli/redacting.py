"""The program's redactor, for the commands that store what a person types."""

from __future__ import annotations

import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cleveragents.presentation.cli.output import CommandError

if TYPE_CHECKING:
    from cleveragents import DecisionService

Redact = Annotated[
    str | None, Option("--redact", metavar="MODULE:FUNCTION", help="Redact what you type, as Settings.redact does.")
]
AsTyped = Annotated[bool, Option("--as-typed", help="Store it unredacted, although the plan was recorded redacted.")]


def load_redactor(name: str | None, as_typed: bool) -> Callable[[str], str] | None:
    if name is None:
        return None
    if as_typed:
        raise CommandError("give either --redact or --as-typed")
    # An installed command does not look in the current directory, where the program's own module usually is.
    sys.path.append(here := str(Path.cwd()))
    try:
        redact: Callable[[str], str] = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise CommandError(f"--redact cannot load {name!r} ({error}); write it as in myapp.privacy:redact") from None
    finally:
        sys.path.remove(here)
    if not callable(redact):
        raise CommandError(f"--redact names {name!r}, which is no function; write it as in myapp.privacy:redact")
    return redact


def check_redacted(svc: DecisionService, plan_id: str, as_typed: bool) -> None:
    """Refuse to store in clear, unasked, what the program that recorded the plan would have hidden."""
    if as_typed or svc.settings.redact:
        return
    if any(each.metadata.get("under_redaction") is True for each in svc.iter_decisions(plan_id, results=False)):
        raise CommandError(
            f"plan {plan_id!r} was recorded with a redactor, and what you typed would be stored without it; "
            "name it with --redact MODULE:FUNCTION, or give --as-typed"
        )
