"""What every page of the viewer needs: the service, addresses that hold the token, and the templates."""

from __future__ import annotations

from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse

from cleveragents.presentation.web.page import ASSETS, template_environment
from cleveragents.presentation.web.viewer.open_runs import OpenRuns
from cleveragents.presentation.web.viewer.run_masks import RunMasks

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

STATIC = Path(__file__).parent / "static"
_TEMPLATES = Path(__file__).parent / "templates"


class Site:
    """One running viewer.

    Every request needs the token. So a template makes each address with ``link``, and gives each form a hidden
    field ``token``.

    Attributes:
        svc: The service that it reads.
        token: What each request must give as its parameter ``token``.
        location: The database's path or URL, without a password.
        database_option: What names the database in a command, quoted for a shell.
        open_runs: The runs that tabs are following.
        run_masks: Finds the credentials of the runs that are listed or compared.
        templates: Those of the viewer and of the report.
    """

    def __init__(self, svc: DecisionService, token: str, location: str, database_option: str = "") -> None:
        self.svc, self.token, self.location, self.database_option = svc, token, location, database_option
        self.open_runs = OpenRuns(svc)
        self.run_masks = RunMasks(svc)
        self.templates = template_environment(_TEMPLATES, ASSETS)
        self.templates.globals.update(link=self.link, token=token, location=location)

    def link(self, path: str, /, **query: Any) -> str:
        """The address of a page or file. A list repeats its parameter, and None leaves it out."""
        given = {name: value for name, value in query.items() if value is not None}
        return f"{path}?{urlencode(given | {'token': self.token}, doseq=True)}"

    def render(self, template: str, /, *, status: int = HTTPStatus.OK, **fields: Any) -> HTMLResponse:
        """A page from one of the templates. The caller masks what it shows."""
        return HTMLResponse(self.templates.get_template(template).render(fields), status)


def site_of(request: Request) -> Site:
    """The viewer that got this request."""
    site: Site = request.app.state.site
    return site
