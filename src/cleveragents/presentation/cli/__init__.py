"""The `cleveragents` command.

Commands reach the library as `cleveragents.Name` when they run, so `--help` loads no database code.
"""

import atexit
import gc
import os
import sys
from io import TextIOWrapper

import cleveragents
from cleveragents.presentation.cli.app import app
from cleveragents.presentation.cli.output import CommandError, note, showing_warnings

__all__ = ["app", "main", "run"]


def main() -> None:
    """Set up a process of our own, and run the command in it."""
    # Searching imported modules and loaded decisions for cycles would take a third of a command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe on Windows would take a legacy code page
    run()


def run() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    try:
        with showing_warnings():
            app(prog_name="cleveragents")
    except Exception as error:
        if os.environ.get("CLEVERAGENTS_DEBUG"):
            raise
        note(f"Error: {_explain(error)}")
        sys.exit(1)


def _explain(error: Exception) -> str:
    if isinstance(error, CommandError | cleveragents.CleverAgentsError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    # The text of an unforeseen error may quote recorded content or a password.
    return f"unexpected {type(error).__name__}; set CLEVERAGENTS_DEBUG=1 to see the traceback"
