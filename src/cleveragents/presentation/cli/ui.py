"""The command that serves the viewer."""

from __future__ import annotations

import errno
import os
import socket
import threading
from contextlib import suppress
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from cleveragents.presentation.cli import output
from cleveragents.presentation.cli.lookup import open_service
from cleveragents.presentation.cli.options import Database

_USUAL_PORT = 7411


def ui(
    port: Annotated[
        int | None,
        Option(metavar="N", min=0, max=65535, help=f"The port (default: {_USUAL_PORT}, or a free one if it is taken)."),
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    db: Database = None,
) -> None:
    """Browse all runs in a browser, read-only."""
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise output.CommandError("the viewer needs the \"ui\" extra; install it with: pip install 'cleveragents[ui]'")
    with suppress(KeyboardInterrupt):
        _serve(port, db, opens_browser=not no_browser)


def _serve(port: int | None, db: str | None, *, opens_browser: bool) -> None:
    from cleveragents import UnitOfWork
    from cleveragents.presentation.web.viewer.server import serving  # `--help` must not load the models.

    location = UnitOfWork(db).location
    with _listen(port) as listener, open_service(db) as svc:
        # A database that cannot be read is reported here, and not on the first page.
        svc.get_next_sequence("any")
        with serving(svc, listener, location) as viewer:
            output.write([viewer.address])
            output.note(f"Showing {location}. Press Ctrl-C to stop.")
            if opens_browser:
                threading.Thread(target=_open_browser, args=(viewer.address,), daemon=True).start()
            # On Windows, Ctrl-C does not interrupt a wait that has no end.
            while viewer.thread.is_alive():
                viewer.thread.join(1)
    raise output.CommandError("the viewer's server stopped; start it again")


def _listen(port: int | None) -> socket.socket:
    from cleveragents.presentation.web.viewer.server import listen

    try:
        return listen(_USUAL_PORT if port is None else port)
    except OSError as error:
        if port is None:
            return listen(0)
        problem = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used: {os.strerror(error.errno or 0)}"
        raise output.CommandError(f"port {port} {problem}; give another with --port, or leave that out") from None


def _open_browser(address: str) -> None:
    import webbrowser

    webbrowser.open(address)
