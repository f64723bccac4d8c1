"""What a tool or an output function raised or returned, as data, and the way back for a replay."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from enum import Enum
from typing import Any

import pydantic
from pydantic_ai.exceptions import (
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    ToolFailed,
    ToolFailedError,
    ToolRetriesExceeded,
    ToolRetryError,
)
from pydantic_ai.messages import MultiModalContent, ToolReturn, UserContent
from pydantic_core import PydanticCustomError, PydanticSerializationError, to_jsonable_python

from cleveragents.application.replay.tickets import GivenResult
from cleveragents.codec import json_data
from cleveragents.codec.credentials import without_credentials
from cleveragents.codec.storable import storable
from cleveragents.domain.json_walk import SCALARS
from cleveragents.integrations.recording.exchange import Result
from cleveragents.integrations.recording.raised import address_of, class_at, exception_from

_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


def failure(error: BaseException, tool: str) -> Result:
    """Pydantic AI wraps a tool's word to the model before a hook sees it, so the native form has what it wrapped."""
    result, cause = Result.raised(error), error.__cause__
    is_wrapped = isinstance(error, ToolRetryError | ToolFailedError) or (
        isinstance(error, ToolRetriesExceeded) and error.tool_name == tool
    )
    own = cause if is_wrapped and cause else error
    if isinstance(own, ModelRetry | ToolFailed):
        return result._replace(native={"retry" if isinstance(own, ModelRetry) else "failed": own.message})
    if isinstance(own, pydantic.ValidationError):
        details = own.errors(include_url=False, include_context=False)
        return result._replace(native={"invalid": own.title, "errors": storable(details)})
    return result


def error_in(given: GivenResult) -> Exception | None:
    native = given.native or {}
    if "retry" in native:
        return ModelRetry(native["retry"])
    if "failed" in native:
        return ToolFailed(native["failed"])
    if "invalid" in native:
        errors: list[Any] = [
            {"type": PydanticCustomError(each["type"], each["msg"]), "loc": tuple(each["loc"]), "input": each["input"]}
            for each in native["errors"]
        ]
        return pydantic.ValidationError.from_exception_data(native["invalid"], errors)
    if given.success is False and given.value is None and not native:
        # A result from outside the run is known only from what the model was told.
        return ToolFailed(given.error or "")
    return exception_from(native, given.error)


def value_in(given: GivenResult) -> Any:
    """The reverse of `messages.returned`."""
    native, value = {} if given.is_corrected else given.native or {}, given.value
    if files := native.get("files"):
        items = value if isinstance(value, list) else [value]
        items = [_read(MultiModalContent, item) if at in files else item for at, item in enumerate(items)]
        value = items if isinstance(value, list) else items[0]
    others = {name: native[name] for name in ("content", "metadata", "tools") if name in native}
    if isinstance(others.get("content"), list):
        others["content"] = _read(list[UserContent], others["content"])
    return ToolReturn(value, **others) if others else value


def question(deferral: ApprovalRequired | CallDeferred, reviews: int) -> dict[str, Any]:
    """What a tool asked when it stopped inside itself, after so many reviews of its call."""
    kind = deferral.kind if isinstance(deferral, CallDeferred) else "approval"
    return {"kind": kind, "metadata": without_credentials(deferral.metadata), "reviews": reviews}


def deferral_in(asked: Mapping[str, Any]) -> Exception:
    if asked["kind"] == "approval":
        return ApprovalRequired(asked["metadata"])
    return CallDeferred(asked["metadata"], kind=asked["kind"])


def described(output: Any) -> Any:
    """An output goes to the program and not to the model, so it keeps its classes."""
    kind = type(output)
    if kind in SCALARS:
        return output
    if kind in _COLLECTIONS.values():
        return {kind.__name__: [*map(described, output)]}
    if kind is dict:
        return {"dict": [[described(key), described(item)] for key, item in output.items()]}
    try:
        return {"class": address_of(kind), "data": _as_data(output)}
    except (PydanticSerializationError, UnicodeDecodeError):
        return {"class": address_of(kind)}


def output_from(description: Any, expected: Any) -> Any:
    """`expected` is a class that it may be of, though no module names that.

    Raises:
        ValueError: It cannot be made again as it was.
    """
    if not isinstance(description, dict):
        return description
    if address := description.get("class"):
        kind = expected if isinstance(expected, type) and address_of(expected) == address else class_at(address)
        if "data" in description and kind and _is_data(kind):
            output = pydantic.TypeAdapter(kind).validate_json(json_data.dumps(description["data"]), by_name=True)
            if _as_data(output) == description["data"]:
                return output
        raise ValueError(address)
    ((name, items),) = description.items()
    if name == "dict":
        return {output_from(key, expected): output_from(item, expected) for key, item in items}
    return _COLLECTIONS[name](output_from(item, expected) for item in items)


def _as_data(output: Any) -> Any:
    if hasattr(output, "__next__"):
        raise PydanticSerializationError("reading an iterator would use it up")
    return storable(to_jsonable_python(output, by_alias=False))


def _is_data(kind: type) -> bool:
    is_standard = kind.__module__.partition(".")[0] in ("builtins", "datetime", "decimal", "pathlib", "uuid")
    return is_standard or is_dataclass(kind) or issubclass(kind, pydantic.BaseModel | Enum)


def _read(kind: Any, data: Any) -> Any:
    return pydantic.TypeAdapter(kind).validate_json(json_data.dumps(data))
