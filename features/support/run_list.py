"""Runs at stated times for the viewer's list, and a tab that reads the list and the comparison."""

import re
from datetime import UTC, datetime, timedelta
from html import unescape
from urllib.parse import parse_qs, parse_qsl, urlsplit

from cleveragents import Conversation, Reply, ToolCall, Usage

SUCCESS = {"ok": True, "failed": False, "unknown": None}
TOKENS_OF_A_TURN = 1000
SECONDS_OF_TOOL = {"refund": 3, "search": 2}


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


class Run:
    """A conversation in which each turn takes a second, and each tool one second or `SECONDS_OF_TOOL`."""

    def __init__(self, svc, name, task="Help me", *, started=None, labels=None, model="gpt-4o"):
        self._now, self._model = started or moment("2026-03-02 09:00"), model
        self._desk = Conversation(svc, name, actor="desk")
        self._desk.user(task, metadata={"timestamp": self._now.isoformat()})
        self.messages = [{"role": "user", "content": task}]
        svc.label_plan(name, labels or {})

    def say(self, text="", *calls):
        usage = Usage(input_tokens=TOKENS_OF_A_TURN - 100, output_tokens=100)
        return self._desk.turn(self.messages, Reply(text, calls, usage=usage), model=self._model, **self._spend(1))

    def call(self, tool, arguments=None, result=None, *, outcome="ok", error="No such card"):
        [call] = self.say("", ToolCall(tool, arguments or {}))
        error = error if outcome == "failed" else None
        took = self._spend(SECONDS_OF_TOOL.get(tool, 1))
        self._desk.result(call, result, success=SUCCESS[outcome], error=error, **took)

    def _spend(self, seconds):
        started, self._now = self._now, self._now + timedelta(seconds=seconds)
        return {"started_at": started, "ended_at": self._now}


class Reader:
    """Each action returns once the page that it leads to has all its parts."""

    def __init__(self, tab, viewer):
        self.tab, self.page, self.viewer = tab, tab.page, viewer

    def fetch(self, address):
        """The runs that a page links to, and its text. It is far quicker than the browser."""
        parts = urlsplit(address)
        page = self.viewer.get(parts.path, **parse_qs(parts.query)).text
        return re.findall(r'<tr data-run="([^"]*)"', page), " ".join(unescape(re.sub(r"<[^>]*>", "", page)).split())

    def open(self, address, *, wait=True):
        parts = urlsplit(address)
        self.tab.open(self.viewer.url(parts.path, **parse_qs(parts.query)))
        self.page.set_viewport_size({"width": 1400, "height": 800})
        if wait:
            self.wait()

    def follow(self, action):
        with self.page.expect_navigation():
            action()
        self.wait()

    def wait(self):
        self.page.locator("[aria-busy=true]").first.wait_for(state="detached")

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.page.locator(selector).all_text_contents()]

    def names(self):
        return self.texts("#runs .name")

    def query(self):
        return "&".join(
            f"{name}={value}" for name, value in parse_qsl(urlsplit(self.page.url).query) if name != "token"
        )

    def grid(self, rows, cells):
        """The texts of some cells in each row."""
        return self.page.locator(rows).evaluate_all(_CELLS, cells)


_CELLS = r"""(rows, cells) => rows.map((row) => cells.map((cell) =>
  [...row.querySelectorAll(cell)].map((part) => part.textContent).join(" ").replace(/\s+/g, " ").trim()))"""
