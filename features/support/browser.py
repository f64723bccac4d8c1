"""Opens a report in a browser found on PATH, and watches for errors and requests."""

import json
import shutil
import time
from urllib.parse import urljoin

NO_CHROMIUM = "no Chromium is on PATH, so the report page was not driven in a browser"
PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
PATIENCE = 15


def find_chromium():
    return next(filter(None, map(shutil.which, PROGRAMS)), None)


class Browser:
    """Close it before other features run: while Playwright lives, its thread has a running event loop."""

    def __init__(self):
        from playwright.sync_api import sync_playwright

        self._playwright = sync_playwright().start()
        self._chromium = self._playwright.chromium.launch(executable_path=find_chromium())
        self._profiles = {}

    def tab(self, *, online=False):
        """A new tab. Only one that is `online` can open a loopback address."""
        if online not in self._profiles:
            self._profiles[online] = self._chromium.new_context(offline=not online)
            self._profiles[online].set_default_timeout(PATIENCE * 1000)
        return Report(self._profiles[online].new_page())

    def close(self):
        self._chromium.close()
        self._playwright.stop()


class Report:
    """A tab. A new one costs a process, so scenarios share it."""

    def __init__(self, page):
        self.page, self.faults, self._url = page, [], "about:blank"
        page.on("pageerror", lambda error: self.faults.append(f"error: {error}"))
        page.on("console", lambda message: self.faults.append(f"console: {message.text}"))
        page.on("dialog", lambda dialog: (self.faults.append("a dialog opened"), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith((self._url, "data:")) or self.faults.append(sent.url))

    def open(self, place, fragment=""):
        """Open a file's path, or a loopback address. A request to anywhere else is a fault."""
        address = place if isinstance(place, str) else place.as_uri()
        self.faults, self._url = [], urljoin(address, "/") if isinstance(place, str) else address
        self.page.set_viewport_size({"width": 1100, "height": 600})
        self.page.emulate_media(color_scheme="light")
        self.page.goto(address + fragment)
        return self

    def settle(self):
        """Wait for the scroll and link events that the last action caused."""
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def wait_until(self, script, argument=None):
        deadline = time.monotonic() + PATIENCE
        while not self.page.evaluate(script, argument):
            assert time.monotonic() < deadline, f"{script} never held for {argument}"
            self.settle()

    def check(self):
        assert not self.faults, self.faults

    def text(self, selector):
        self.settle()
        return "\n".join(self.page.locator(selector).all_inner_texts())

    def numbers(self, rows=".row"):
        return [int(number) for number in self.text(f"{rows} .number").split()]

    def selected(self):
        return int(self.text("#detail .heading .number").removeprefix("#"))

    def visit(self, number):
        self.page.evaluate(_VISIT, number)

    def context_json(self, number):
        """The whole text of a decision's JSON view."""
        self.visit(number)
        return self.page.evaluate(_READ_JSON)

    def context(self, number):
        return json.loads(self.context_json(number))


class FirefoxReport(Report):
    """The same tab in Firefox, where only script errors are watched for."""

    def __init__(self, page):
        self.page = page

    def open(self, place, fragment=""):
        self.page.goto(place.as_uri() + fragment)
        return self

    def check(self):
        assert self.page.errors() == [], self.page.errors()

    def text(self, selector):
        self.settle()
        return "\n".join(self.page.evaluate(_READ_TEXTS, selector))


_READ_TEXTS = "(selector) => Array.from(document.querySelectorAll(selector), (node) => node.innerText)"
_VISIT = """(number) => new Promise((done) => {
  if (location.hash === `#${number}`) return done();
  addEventListener("hashchange", () => done(), { once: true });
  location.hash = number;
})"""
_READ_JSON = """() => {
  document.querySelector("#detail [data-view=json]").click();
  for (let more; (more = document.querySelector(".context .more")); ) more.click();
  return document.querySelector(".context .text").textContent;
}"""
