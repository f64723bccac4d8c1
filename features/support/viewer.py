"""Starts the viewer in this process, on a free port, and asks it as a plain HTTP client does."""

import json
import re
from contextlib import ExitStack, closing
from http.client import HTTPConnection, HTTPMessage
from typing import NamedTuple
from urllib.parse import parse_qs, urlencode, urlsplit

import cleveragents
from cleveragents.presentation.cli.lookup import open_service
from cleveragents.presentation.cli.ui import database_option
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
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=600)) as connection:
            connection.request(method, target, headers=headers or {})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())


def page_data(html):
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', html, re.DOTALL)[1])


class Tab:
    """Follows a run as its page does, without a browser. `received` is all that it has been sent."""

    def __init__(self, client, plan):
        self._client, self._plan = client, plan
        page = client.get("/run", plan=plan)
        assert page.status == 200, page
        self.received = [page.text]
        self._absorb(page_data(page.text)["live"])

    def poll(self, **more):
        """The news, or None if there is none."""
        query = {"key": self.news["key"], "version": self.news["version"], "contexts": self.news["contexts"]} | more
        answer = self._client.get("/run/changes", plan=self._plan, **query)
        assert answer.status in (200, 204), answer
        self.received.append(answer.text)
        return self._absorb(json.loads(answer.text)) if answer.text else None

    def load_contexts(self):
        return self.poll(contexts="all", more=1)

    def _absorb(self, news):
        if news["whole"]:
            self.rows, self.table, self.messages = {}, {}, {}
        self.news = news
        self.rows |= news["rows"]
        self.table |= news["table"]
        self.messages |= news["messages"]
        return news


def start_viewer(context):
    """A viewer of the scenario's store, with a service of its own. It ends with the scenario, or at `stop()`."""
    stack, url = ExitStack(), context.backend.url
    context.add_cleanup(stack.close)
    svc = stack.enter_context(open_service(url)) if url else context.svc
    location = cleveragents.UnitOfWork(url).location if url else ":memory:"
    option = database_option(url) if url else ""
    viewer = stack.enter_context(serving(svc, stack.enter_context(listen(0)), location, option))
    client = Client(viewer.address)
    client.svc, client.stop = svc, stack.close
    return client
