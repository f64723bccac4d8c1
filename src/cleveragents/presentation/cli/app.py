"""The commands, in the order that `--help` lists them."""

from collections.abc import Callable
from typing import Annotated

import typer

from cleveragents.presentation.cli import (
    across,
    audit,
    browse,
    change,
    correcting,
    demo,
    explain,
    files,
    questions,
    ui,
    upkeep,
)
from cleveragents.presentation.cli.options import Database

_COMMANDS: list[Callable[..., None]] = [
    demo.demo,
    ui.ui,
    *(across.plans, across.find, across.stats),
    *(browse.log, browse.tree, browse.show, browse.search),
    *(explain.why, explain.impact, explain.context, explain.diff),
    *(questions.waiting, questions.answer),
    *(correcting.correct, correcting.outcome, change.delete, change.erase, change.prune),
    *(upkeep.compact, upkeep.distribute),
    *(audit.head, audit.verify),
    *(files.report, files.export, files.import_),
]

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,  # Rich's help takes twice as long to start, and breaks errors across a box
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"cleveragents {version('cleveragents')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    invocation: typer.Context,
    db: Database = None,
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """See why an agent did what it did, and correct it.

    Name a decision by its id, a unique ending of it, or PLAN:SEQUENCE.
    """
    # --db may stand before the command as well as after it.
    invocation.default_map = {str(invocation.invoked_subcommand): {"db": db}}


for _command in _COMMANDS:
    app.command(_command.__name__.rstrip("_"))(_command)
