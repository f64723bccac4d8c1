"""The page that says why a request failed."""

from __future__ import annotations

import os
import traceback
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from cleveragents.domain.errors import (
    CleverAgentsError,
    CorruptRecordError,
    ResourceNotFoundError,
    StorageError,
    ValidationError,
)
from cleveragents.presentation.terminal.text import escape
from cleveragents.presentation.web.masking import Masker
from cleveragents.presentation.web.viewer.site import site_of

_KINDS = (
    (ValidationError, HTTPStatus.BAD_REQUEST, "This address cannot be used"),
    (CorruptRecordError, HTTPStatus.INTERNAL_SERVER_ERROR, "A record is damaged"),
    (StorageError, HTTPStatus.SERVICE_UNAVAILABLE, "The database cannot be read"),
)


def error_page(request: Request, error: Exception) -> Response:
    """The response to a request that raised this error: JSON if a script asked for that, or else a page."""
    status, title, message = _explain(error)
    message = escape(Masker().mask(message))
    if request.headers.get("accept") == "application/json":
        return JSONResponse({"error": message}, status)
    return site_of(request).render("error.html", status=status, title=title, message=message)


def _explain(error: Exception) -> tuple[int, str, str]:
    if isinstance(error, HTTPException):
        title = HTTPStatus(error.status_code).phrase
        message = "the viewer has no such page" if error.detail == HTTPStatus.NOT_FOUND.phrase else error.detail
        return error.status_code, title.capitalize(), message
    if isinstance(error, ResourceNotFoundError):
        return HTTPStatus.NOT_FOUND, "Not found", f"{error}; it may have been deleted, or be in another database"
    for kind, status, title in _KINDS:
        if isinstance(error, kind):
            return status, title, str(error)
    # The text of an unforeseen error may quote recorded content or a password.
    message = f"unexpected {type(error).__name__}; start the viewer with CLEVERAGENTS_DEBUG=1 to print the traceback"
    message = str(error) if isinstance(error, CleverAgentsError) else message
    if os.environ.get("CLEVERAGENTS_DEBUG"):
        traceback.print_exception(error)
    return HTTPStatus.INTERNAL_SERVER_ERROR, "The viewer failed", message
