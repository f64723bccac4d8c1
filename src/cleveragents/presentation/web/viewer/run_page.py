"""A run's page in the viewer."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from cleveragents.presentation.web.page import build_report
from cleveragents.presentation.web.viewer.guard import policy
from cleveragents.presentation.web.viewer.site import site_of


def show(request: Request) -> Response:
    page, _ = build_report(site_of(request).svc, request.query_params.get("plan", ""))
    return HTMLResponse(page, headers={"Content-Security-Policy": policy("'unsafe-inline'", "'unsafe-inline'")})
