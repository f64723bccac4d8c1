"""The viewer's addresses. Each handler is a plain function, so that it runs in a thread and holds up no other."""

from __future__ import annotations

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from cleveragents.domain.errors import CleverAgentsError
from cleveragents.presentation.web.page import ASSETS
from cleveragents.presentation.web.viewer import charts, comparison, run_list, run_page
from cleveragents.presentation.web.viewer.errors import error_page
from cleveragents.presentation.web.viewer.guard import Guard
from cleveragents.presentation.web.viewer.site import STATIC, Site


def create_app(site: Site) -> ASGIApp:
    """The viewer, behind its guard."""
    routes = [
        Route("/", run_list.show),
        Route("/row", run_list.show_row),
        Route("/open", run_list.open_run),
        Route("/charts", charts.show),
        Route("/compare", comparison.show),
        Route("/run", run_page.show),
        Route("/run/changes", run_page.changes),
        Route("/run/report", run_page.download),
        Mount("/static", StaticFiles(directory=STATIC)),
        Mount("/assets", StaticFiles(directory=ASSETS)),
    ]
    handlers = dict.fromkeys([HTTPException, CleverAgentsError, Exception], error_page)
    app = Starlette(routes=routes, exception_handlers=handlers)
    app.state.site = site
    return Guard(app, site.token)
