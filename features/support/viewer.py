"""Starts the viewer in this process, on a free port, and asks it as a plain HTTP client does."""

from contextlib import ExitStack, closing
from http.client import HTTPConnection, HTTPMessage
from typing import NamedTuple
from urllib.parse import parse_qs, urlencode, urlsplit

import cleveragents
from cleveragents.presentation.cli.lookup import open_service
from cleveragents.presentation.web.viewer.server import listen, serving


class Answer(NamedTuple):
    status: int
    headers: HTTPMessage
    text: str


class Client:
    """Knows only the address that the viewer printed."""

    def __init__(self, address):
        parts = urlsplit(address)
        self.address, self.port, self.origin = address, parts.port, f"http://{parts.netloc}"
        [self.token] = parse_qs(parts.query)["token"]

    def target(self, path, **query):
        return f"{path}?{urlencode({**query, 'token': self.token}, doseq=True)}"

    def url(self, path, **query):
        return self.origin + self.target(path, **query)

    def get(self, path, **query):
        return self.request(self.target(path, **query))

    def request(self, target, method="GET", headers=None):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, target, headers=headers or {})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())


def start_viewer(context):
    """A viewer of the scenario's store, with a service of its own. It ends with the scenario, or at `stop()`."""
    stack, url = ExitStack(), context.backend.url
    context.add_cleanup(stack.close)
    svc = stack.enter_context(open_service(url)) if url else context.svc
    location = cleveragents.UnitOfWork(url).location if url else ":memory:"
    viewer = stack.enter_context(serving(svc, stack.enter_context(listen(0)), location))
    client = Client(viewer.address)
    client.svc, client.stop = svc, stack.close
    return client
