from functools import cache

from behave import given, then, when
from support.report_samples import PLAN

PATIENCE = 60_000
# Chromium notes each request that fails, as a poll does once its run or its viewer is gone.
_FAILED_POLL = "console: Failed to load resource"


@cache
def tab_of(browser):
    """A new tab costs a process, so scenarios share one."""
    return browser.tab(online=True)


def comes_to(context, selector):
    from playwright.sync_api import expect

    return expect(context.report.page.locator(selector))


@given("I am reading decision {number:d} in the viewer")
def reading(context, number):
    report = context.report = tab_of(context.browser).open(context.viewer.url("/run", plan=PLAN), f"#{number}")

    def leave_without_faults():
        report.page.goto("about:blank")
        assert all(fault.startswith(_FAILED_POLL) for fault in report.faults), report.faults

    context.add_cleanup(leave_without_faults)
    assert report.selected() == number


@given("I switch its context to JSON")
def switch_to_json(context):
    context.report.page.locator("#detail [data-view=json]").click(timeout=PATIENCE)


@when('I search the viewer\'s run for "{words}"')
def search(context, words):
    context.report.page.fill("#search", words)


@when("an hour passes in the viewer's tab")
def hour_passes(context):
    context.report.page.evaluate("() => { const later = Date.now() + 3_601_000; Date.now = () => later; }")


@then('the viewer\'s header lacks "{one}" and "{other}"')
def header_lacks(context, one, other):
    header = context.report.text("header")
    assert PLAN in header and one not in header and other not in header, header


@when("the viewer stops")
def viewer_stops(context):
    context.viewer.stop()


@then('"{selector}" in the viewer comes to read "{text}"')
def comes_to_read(context, selector, text):
    comes_to(context, selector).to_contain_text(text, timeout=PATIENCE)


@then("the viewer's rows come to be {numbers}")
def rows_come_to_be(context, numbers):
    comes_to(context, ".row .number").to_have_text(numbers.split(), timeout=PATIENCE)


@then('the viewer\'s page no longer shows "{text}"')
def no_longer_shows(context, text):
    assert text not in context.report.page.content()


@then('"{link}" gives me "{name}"')
def gives_file(context, link, name):
    with context.report.page.expect_download(timeout=PATIENCE) as download:
        context.report.page.get_by_role("link", name=link).click()
    assert download.value.suggested_filename == name and PLAN in download.value.path().read_text("utf-8")
