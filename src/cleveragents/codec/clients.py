"""Turn what a program hands to the `openai` and `anthropic` clients, or gets from them, into what is recorded."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from cleveragents.codec.credentials import without_credentials
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.json_walk import map_json

_CLIENTS = ("openai", "anthropic")
# These tell the client how to send the request, and the model sees none of them.
_TRANSPORT = frozenset({"extra_headers", "extra_query", "api_key", "timeout"})
# The model reads these, so a word in them that looks like a credential is part of what it saw.
_PROMPTS = frozenset({"system", "instructions", "prompt", "prediction", "input"})


def is_omitted(value: object) -> bool:
    """Whether it is a client's `NOT_GIVEN` or `omit`."""
    return type(value).__name__ in ("NotGiven", "Omit") and _is_of_client(value)


def as_sent(value: Any) -> Any:
    """A copy in which each client object is the JSON data that it stands for on the wire.

    Raises:
        ValidationError: The value contains itself, or is nested too deeply.
    """
    try:
        return map_json(value, _as_sent_item)
    except RecursionError:
        raise ValidationError("the request or reply contains itself or is nested too deeply; flatten it") from None


def request_keywords(request: Mapping[str, Any], *, from_client: bool) -> dict[str, Any]:
    """The keywords that belong in a context.

    Args:
        request: The request, less its messages.
        from_client: Whether these are a client's own keywords, any of which may hold a credential.

    Returns:
        Those that are set, less the client's transport options and credentials.
    """
    kept: dict[str, Any] = {}
    for name, value in request.items():
        if value is None or name in _TRANSPORT or is_omitted(value):
            continue
        if name == "extra_body" or (from_client and name not in _PROMPTS):
            kept |= without_credentials({name: as_sent(value)})
        else:
            kept[name] = as_sent(value) if from_client else value
    return kept


def _as_sent_item(value: Any) -> Any:
    if is_omitted(value):
        return None
    if not isinstance(value, BaseModel):
        return as_sent(dict(value)) if isinstance(value, Mapping) else value
    if not _is_of_client(value):
        return value
    unsent = getattr(value, "__api_exclude__", None)
    return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=unsent, warnings=False)


def _is_of_client(value: object) -> bool:
    return any(kind.__module__.partition(".")[0] in _CLIENTS for kind in type(value).__mro__)
