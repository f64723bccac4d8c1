"""The command that serves the viewer."""

from __future__ import annotations

import errno
import os
import shlex
import signal
import socket
import threading
from contextlib import suppress
from importlib.util import find_spec
from typing import Annotated
from urllib.parse import parse_qsl, quote, urlencode

from typer import Option

from cleveragents.presentation.cli import output
from cleveragents.presentation.cli.lookup import open_service
from cleveragents.presentation.cli.options import Database

_USUAL_PORT = 7411
# A location leaves these out of a URL. They choose the role, the schema and the encryption, and hold no secret.
_PLAIN_SETTINGS = {"user", "service", "hostaddr", "options", "sslmode", "sslrootcert", "sslcert", "sslkey"}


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
        with serving(svc, listener, location, database_option(db)) as viewer:
            # A shell starts a background job with SIGINT ignored, but a script must be able to stop it too.
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.default_int_handler)
            output.write([viewer.address])
            output.note(f"Showing {location}. Press Ctrl-C to stop.")
            if opens_browser:
                threading.Thread(target=_open_browser, args=(viewer.address,), daemon=True).start()
            # On Windows, Ctrl-C does not interrupt a wait that has no end.
            while viewer.thread.is_alive():
                viewer.thread.join(1)
    raise output.CommandError("the viewer's server stopped; start it again")


def database_option(db: str | None) -> str:
    """`--db` for the same database from any folder, quoted for a shell, without a password."""
    from cleveragents import UnitOfWork

    location = UnitOfWork(db).location
    if location.startswith("postgresql://"):
        given = (db or os.environ.get("CLEVERAGENTS_DATABASE_URL", "")).strip()
        settings = [(name, value) for name, value in parse_qsl(given.rpartition("?")[2]) if name in _PLAIN_SETTINGS]
        location = location.replace(":***@", "@", 1)
        if settings:
            location += ("&" if "?" in location else "?") + urlencode(settings, quote_via=quote)
    return f"--db {shlex.quote(location)}"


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
