"""Read spans out of OTLP JSON."""

import base64
import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import AliasChoices, AliasGenerator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from cleveragents.domain.errors import ValidationError
from cleveragents.domain.json_values import present
from cleveragents.formats.documents import Document, at
from cleveragents.formats.otlp.spans import Span, SpanEvent

MAX_DEPTH = 1000
"""How many spans may lie one inside the other."""
# Grafana Tempo exports under the names that OTLP had at first.
_RESOURCE_KEYS = ("resourceSpans", "resource_spans", "batches")
_SCOPE_KEYS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_ENTRY_KINDS = (2, "2", "SPAN_KIND_SERVER", 5, "5", "SPAN_KIND_CONSUMER")
_KNOWS_IF_REMOTE, _IS_REMOTE = 0x100, 0x200


def _hexadecimal(given: Any) -> str:
    """OTLP writes ids in hexadecimal, but Protobuf's own JSON printer writes them in base64."""
    if not isinstance(given, str):
        raise ValueError("should be text")
    is_base64 = re.fullmatch(r"[A-Za-z0-9+/]{22}==|[A-Za-z0-9+/]{11}=", given)
    return base64.b64decode(given).hex() if is_base64 else given.lower()


def _plain(value: Any) -> Any:
    """The data in an `AnyValue`."""
    match value:
        case None:
            return None
        case dict() if not value:
            return None
        case {"stringValue": given} | {"string_value": given} | {"bytesValue": given} | {"bytes_value": given}:
            return given
        case {"boolValue": given} | {"bool_value": given} | {"doubleValue": given} | {"double_value": given}:
            return given
        case {"intValue": str() | int() as given} | {"int_value": str() | int() as given}:
            return int(given)
        case {"arrayValue": dict(given)} | {"array_value": dict(given)} if isinstance(given.get("values", []), list):
            return [_plain(each) for each in given.get("values", [])]
        case {"kvlistValue": dict(given)} | {"kvlist_value": dict(given)}:
            return _pairs(given.get("values", []))
    raise ValueError('has a value that is not OTLP; write it as {"stringValue": ...} or the like')


def _pairs(given: Any) -> dict[str, Any]:
    is_list = isinstance(given, list)
    if not (is_list and all(isinstance(each, dict) and isinstance(each.get("key"), str) for each in given)):
        raise ValueError('should be a list of objects with "key" and "value"')
    return {each["key"]: _plain(each.get("value")) for each in given}


def _without_nulls(given: Any) -> Any:
    return present(given) if isinstance(given, dict) else given


_Id = Annotated[str, BeforeValidator(_hexadecimal)]
_Attributes = Annotated[dict[str, Any], BeforeValidator(_pairs)]
_Time = Annotated[int, Field(ge=0, lt=2**64)]


class _Message(BaseModel):
    model_config = ConfigDict(
        alias_generator=AliasGenerator(validation_alias=lambda name: AliasChoices(to_camel(name), name))
    )


class _Event(_Message):
    name: str = ""
    attributes: _Attributes = {}


class _Status(_Message):
    code: int | str = 0
    message: str = ""


class _Span(_Message):
    trace_id: _Id
    span_id: _Id
    parent_span_id: _Id = ""
    name: str = ""
    kind: int | str = 0
    flags: int = 0
    start_time_unix_nano: _Time = 0
    end_time_unix_nano: _Time = 0
    attributes: _Attributes = {}
    events: list[_Event] = []
    status: _Status = _Status()
    dropped_attributes_count: int = 0
    dropped_events_count: int = 0


class _Scope(_Message):
    spans: list[Annotated[_Span, BeforeValidator(_without_nulls)]] = []


class _Resource(_Message):
    scope_spans: list[_Scope] = Field([], validation_alias=AliasChoices(*_SCOPE_KEYS))


class _Traces(_Message):
    resource_spans: list[_Resource] = Field(validation_alias=AliasChoices(*_RESOURCE_KEYS))


def is_traces(value: Any) -> bool:
    return isinstance(value, dict) and any(key in value for key in _RESOURCE_KEYS)


def read_spans(documents: Iterable[Document]) -> list[Span]:
    """The spans of all the documents, each linked to its parent. One that was sent twice counts once."""
    spans: dict[str, Span] = {}
    parents: dict[str, str] = {}
    for place, given in _given_spans(documents):
        span = _span(place, given)
        spans[span.key], parents[span.key] = span, given.trace_id + given.parent_span_id
    for key, span in spans.items():
        span.parent = spans.get(parents[key])
    for span in spans.values():
        if any(depth >= MAX_DEPTH for depth, _ in enumerate(span.ancestors())):
            raise ValidationError(
                f"{span.place}: its parents form a circle or are over {MAX_DEPTH:,} deep; check parentSpanId"
            )
    return list(spans.values())


def _given_spans(documents: Iterable[Document]) -> Iterator[tuple[str, _Span]]:
    for place, value in documents:
        with at(place):
            traces = _Traces.model_validate(value)
        for resource in traces.resource_spans:
            for scope in resource.scope_spans:
                yield from ((f"{place}: span {span.span_id}", span) for span in scope.spans)


def _span(place: str, given: _Span) -> Span:
    return Span(
        place=place,
        trace_id=given.trace_id,
        span_id=given.span_id,
        name=given.name,
        start=given.start_time_unix_nano,
        end=given.end_time_unix_nano,
        attributes=given.attributes,
        events=[SpanEvent(event.name, event.attributes) for event in given.events],
        failure=given.status.message if given.status.code in (2, "2", "STATUS_CODE_ERROR") else None,
        dropped_attributes=given.dropped_attributes_count,
        dropped_events=given.dropped_events_count,
        parent_id=given.parent_span_id if given.parent_span_id.strip("0") else "",
        is_entry=bool(given.flags & _IS_REMOTE) if given.flags & _KNOWS_IF_REMOTE else given.kind in _ENTRY_KINDS,
    )
