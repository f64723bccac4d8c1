"""Turns away every request but the reader's own, and tells the browser what a response may do."""

from __future__ import annotations

import secrets
from http import HTTPStatus

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HOST_NAMES = ("127.0.0.1", "localhost")


def policy(script: str = "'self'", style: str = "'self'") -> str:
    """A Content-Security-Policy under which a page reaches only this server, and runs only these sources."""
    return (
        f"default-src 'none'; script-src {script}; style-src {style}; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    )


_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": policy(),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The token is in each address, and in no cookie: a browser sends a host's cookies to all of its ports."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await (self._refusal(HTTPConnection(scope)) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        # Any port will do, since a tunnel may forward another one.
        name, _, port = request.headers.get("host", "").lower().partition(":")
        if name not in _HOST_NAMES or (port and not port.isdecimal()):
            return PlainTextResponse("The viewer answers only as 127.0.0.1 or localhost.\n", HTTPStatus.FORBIDDEN)
        if not secrets.compare_digest(request.query_params.get("token", "").encode(), self._token):
            return PlainTextResponse(
                "Open the whole address that `cleveragents ui` printed. Its token is new at each start.\n",
                HTTPStatus.FORBIDDEN,
            )
        if request.scope["method"] not in ("GET", "HEAD"):
            return PlainTextResponse(
                "The viewer is read-only.\n", HTTPStatus.METHOD_NOT_ALLOWED, {"Allow": "GET, HEAD"}
            )
        return None
