"""A run's page in the viewer, what keeps it up to date, and its report."""

from __future__ import annotations

import re
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from cleveragents.presentation.web.page import build_report, render_page
from cleveragents.presentation.web.viewer.guard import policy
from cleveragents.presentation.web.viewer.open_run import OpenRun, head_of_plan
from cleveragents.presentation.web.viewer.site import STATIC, site_of

_OWN_SOURCES = re.compile(r"script-src (?P<script>[^;]+); style-src (?P<style>[^;]+);")
_LONGEST_FILE_NAME = 80


def show(request: Request) -> Response:
    """The page, with its rows and no contexts. Each load reads and verifies the plan anew."""
    site, plan_id = site_of(request), _plan_id(request)
    run = OpenRun(site.svc, plan_id)
    news = run.news(contexts=0)
    site.open_runs.keep(run)
    page = render_page(
        site.templates,
        run.header | {"data": run.data | {"live": news, "database": site.database_option}, "viewer": True},
        styles=[STATIC / "run.css"],
        scripts=[STATIC / "live.js"],
    )
    # The page's own policy names its scripts by their hashes. Only a header can also forbid framing it.
    sources = _OWN_SOURCES.search(page)
    assert sources
    return HTMLResponse(page, headers={"Content-Security-Policy": policy(**sources.groupdict())})


def changes(request: Request) -> Response:
    """What a tab lacks. It gives the `head` and `key` that it last got, and for how many rows it wants `contexts`."""
    site, plan_id, query = site_of(request), _plan_id(request), request.query_params
    key, contexts = query.get("key", ""), query.get("contexts", "0")
    if not re.fullmatch(r"all|[0-9]{1,12}", contexts):
        raise HTTPException(HTTPStatus.BAD_REQUEST, "contexts must be a number of rows, or all")
    # A request that fails leaves the run out of the cache, so a deleted plan's text goes with it.
    run = site.open_runs.take(key, plan_id)
    head = head_of_plan(site.svc, plan_id)
    is_relabelled = run is not None and run.is_relabelled()
    is_current = head == query.get("head", "") and not is_relabelled
    if is_current and "more" not in query:
        if run:
            site.open_runs.keep(run)
        return Response(status_code=HTTPStatus.NO_CONTENT)
    if run is None or is_relabelled or not (run.head == head or run.catch_up()):
        del run  # Its memory is needed for the new one.
        run = OpenRun(site.svc, plan_id)
    news = run.news(contexts=None if contexts == "all" else int(contexts))
    if news["whole"] or not is_current:
        news["header"] = site.templates.get_template("header.html").render(run.header, data=run.data, viewer=True)
    site.open_runs.keep(run)
    return JSONResponse(news)


def download(request: Request) -> Response:
    """The file that `cleveragents report` writes."""
    report = build_report(site_of(request).svc, _plan_id(request))
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", report.name)[:_LONGEST_FILE_NAME].strip("-") or "report"
    return HTMLResponse(report.page, headers={"Content-Disposition": f'attachment; filename="{name}.html"'})


def _plan_id(request: Request) -> str:
    if not (plan_id := request.query_params.get("plan")):
        raise HTTPException(HTTPStatus.BAD_REQUEST, "the address names no plan; open a run from the list")
    return plan_id
