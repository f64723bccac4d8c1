"""Drives the Firefox on PATH through Marionette, its own protocol, since Playwright needs a patched build."""

import shutil
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

NO_FIREFOX = "no Firefox is on PATH, so history and focus were checked in Chromium alone"

PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.auto": False,
    "app.update.disabledForTesting": True,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    # No name is looked up, so whatever else Firefox would like to fetch stays unasked.
    "network.dns.disabled": True,
    "general.smoothScroll": False,
    "ui.systemUsesDarkTheme": 0,
}
_EVALUATE = """const [argument, done] = arguments;
Promise.resolve().then(() => (%s)).then((value) => (typeof value === "function" ? value(argument) : value))
  .then((value) => done({ value: value ?? null }), (error) => done({ error: String(error) }));"""
_WATCH = """() => {
  window.scriptErrors = [];
  addEventListener("error", ({ message }) => window.scriptErrors.push(message));
}"""


def find_firefox():
    return shutil.which("firefox-esr") or shutil.which("firefox")


class FirefoxPage:
    """The part of Playwright's page that the scenarios for both browsers use."""

    def __init__(self):
        from marionette_driver.marionette import Marionette

        self._folder = tempfile.TemporaryDirectory(prefix="cleveragents-firefox-")
        # The launcher needs a real stream, and Behave has put one of its own in place.
        with redirect_stdout(sys.__stdout__):
            self._driver = Marionette(
                app="fxdesktop",
                bin=find_firefox(),
                port=0,
                headless=True,
                prefs=PREFERENCES,
                workspace=self._folder.name,
                gecko_log=str(Path(self._folder.name) / "firefox.log"),
            )
        self._driver.start_session()
        self._driver.timeout.implicit = 15
        self._driver.set_window_rect(width=1100, height=700)
        self.keyboard = self

    def close(self):
        self._driver.cleanup()
        self._folder.cleanup()

    def goto(self, address):
        self._driver.navigate(address)
        self.evaluate(_WATCH)

    def reload(self):
        self._driver.refresh()
        self.evaluate(_WATCH)

    def go_back(self):
        self._driver.go_back()

    def go_forward(self):
        self._driver.go_forward()

    def evaluate(self, script, argument=None):
        answer = self._driver.execute_async_script(_EVALUATE % script, [argument], sandbox=None)
        assert "error" not in answer, answer
        return answer["value"]

    def errors(self):
        return self.evaluate("window.scriptErrors")

    def click(self, selector):
        self._driver.find_element("css selector", selector).click()

    def press(self, name):
        from marionette_driver.keys import Keys

        named = {"ArrowDown": Keys.ARROW_DOWN, "PageDown": Keys.PAGE_DOWN, "Enter": Keys.RETURN}
        key = name if len(name) == 1 else named[name]
        self._driver.actions.sequence("key", "keyboard").key_down(key).key_up(key).perform()
