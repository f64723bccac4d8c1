"""A run's page in the viewer, what keeps it up to date, and its report."""

from __future__ import annotations

import re
from http import HTTPStatus
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from cleveragents.presentation.web.page import build_report, render_page
from cleveragents.presentation.web.viewer.guard import policy
from cleveragents.presentation.web.viewer.open_run import OpenRun
from cleveragents.presentation.web.viewer.site import STATIC, site_of

_OWN_SOURCES = re.compile(r"script-src (?P<script>[^;]+); style-src (?P<style>[^;]+);")
_LONGEST_FILE_NAME = 80
_NO_DATA: dict[str, Any] = {"columns": [], "rows": [], "table": [], "messages": {}, "contexts": True}


def show(request: Request) -> Response:
    """The page, with its rows and no contexts. Each load verifies the plan anew."""
    site = site_of(request)
    with site.open_runs.current(_plan_id(request), verify=True) as run:
        header, news = run.header, _news(run, "", contexts=0)
    page = render_page(
        site.templates,
        header | {"data": _NO_DATA | {"live": news, "database": site.database_option}, "viewer": True},
        styles=[STATIC / "run.css"],
        scripts=[STATIC / "live.js"],
    )
    # The page's own policy names its scripts by their hashes. Only a header can also forbid framing it.
    sources = _OWN_SOURCES.search(page)
    assert sources
    return HTMLResponse(page, headers={"Content-Security-Policy": policy(**sources.groupdict())})


def changes(request: Request) -> Response:
    """What a tab lacks. It gives its last `version` and `key`, and for how many rows it wants `contexts`."""
    site, plan_id, query = site_of(request), _plan_id(request), request.query_params
    key, contexts = query.get("key", ""), query.get("contexts", "0")
    if not re.fullmatch(r"all|[0-9]{1,12}", contexts):
        raise HTTPException(HTTPStatus.BAD_REQUEST, "contexts must be a number of rows, or all")
    known = query.get("version", "")
    if "more" not in query and str(site.open_runs.poll(plan_id)) == known:
        return Response(status_code=HTTPStatus.NO_CONTENT)
    with site.open_runs.current(plan_id) as run:
        header, news = run.header, _news(run, key, contexts=None if contexts == "all" else int(contexts))
    if news["whole"] or news["version"] != known:
        news["header"] = site.templates.get_template("header.html").render(header, data=_NO_DATA, viewer=True)
    return JSONResponse(news)


def download(request: Request) -> Response:
    """The file that `cleveragents report` writes."""
    report = build_report(site_of(request).svc, _plan_id(request))
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", report.name)[:_LONGEST_FILE_NAME].strip("-") or "report"
    return HTMLResponse(report.page, headers={"Content-Disposition": f'attachment; filename="{name}.html"'})


def _news(run: OpenRun, key: str, *, contexts: int | None) -> dict[str, Any]:
    return run.tabs.news(key, contexts=contexts) | {"version": str(run.version)}


def _plan_id(request: Request) -> str:
    if not (plan_id := request.query_params.get("plan")):
        raise HTTPException(HTTPStatus.BAD_REQUEST, "the address names no plan; open a run from the list")
    return plan_id
