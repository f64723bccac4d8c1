"""Runs the viewer on a port of this machine."""

from __future__ import annotations

import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import uvicorn

from cleveragents.presentation.web.viewer.app import create_app
from cleveragents.presentation.web.viewer.site import Site

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

_HOST = "127.0.0.1"
_SECONDS_TO_STOP = 0.5


class Viewer(NamedTuple):
    """A running viewer: the address of its first page, with the token, and the thread that serves it."""

    address: str
    thread: threading.Thread


def listen(port: int) -> socket.socket:
    """A socket that only this machine can reach. Port 0 is any free one. Raises OSError if the port is taken."""
    listener = socket.create_server((_HOST, port))
    # Without this, a response that is written in two parts waits for the client's delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def serving(svc: DecisionService, listener: socket.socket, location: str, database_option: str) -> Iterator[Viewer]:
    """Serve until the block ends. Requests that are under way then are dropped, since none of them writes."""
    site = Site(svc, secrets.token_urlsafe(24), location, database_option)
    config = uvicorn.Config(
        create_app(site),
        # A log would hold the token, and an error's text may quote recorded content.
        access_log=False,
        log_config=None,
        log_level="critical",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        workers=1,
    )
    config.load()
    server = uvicorn.Server(config)
    address = f"http://{_HOST}:{listener.getsockname()[1]}{site.link('/')}"
    # The server closes its own copy of the socket, which a busy one may do only after the caller has closed the first.
    thread = threading.Thread(target=server.run, args=([listener.dup()],), name="viewer", daemon=True)
    thread.start()
    try:
        yield Viewer(address, thread)
    finally:
        server.should_exit = server.force_exit = True
        thread.join(_SECONDS_TO_STOP)
