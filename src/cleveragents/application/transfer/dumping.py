"""Gives out a plan's journal as records."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

from cleveragents.application.backend import Backend
from cleveragents.application.ports import Transaction, all_entries
from cleveragents.application.transfer.records import (
    FORMAT,
    VERSION,
    EntryRecord,
    delta_header,
    missing_chunk,
    missing_value,
    value_keys,
)
from cleveragents.domain.errors import (
    ConnectionLostError,
    CorruptRecordError,
    StorageError,
    no_plan,
)
from cleveragents.domain.journal import EMPTY, Kind

_FIELDS = tuple(EntryRecord.model_fields)
_values_of = attrgetter(*_FIELDS)


def dump(backend: Backend, plan_id: str, write: Callable[[dict[str, Any]], object]) -> None:
    def send(store: Transaction) -> None:
        head = store.decisions.head(plan_id)
        if head == EMPTY:
            raise no_plan(plan_id)
        write({"format": FORMAT, "version": VERSION, "plan_id": plan_id, "head": str(head)})
        try:
            for record in _records(store, plan_id):
                write(record)
        except ConnectionLostError as error:
            raise StorageError(str(error)) from None  # Starting over would repeat what was written.

    backend.read.consistent(send, plan_id)


def _records(store: Transaction, plan_id: str) -> Iterator[dict[str, Any]]:
    # Labels come first, so that a file that is cut short cannot lose them and still verify.
    for name, label in store.labels.of(plan_id).items():
        yield {"label": name, "text": label.value, "given_at": label.given_at}
    sent: set[bytes] = set()
    sent_values: set[str] = set()
    for entry in all_entries(store.decisions, plan_id):
        if (header := delta_header(entry)) and (keys := set(header.keys) - sent):
            sent |= keys
            found = store.chunks.of(plan_id)(keys)
            if len(found) < len(keys):
                raise missing_chunk(entry)
            for key, data in sorted(found.items()):
                yield {"chunk": key.hex(), "data": b64encode(data).decode()}
        for value_key in sorted(set(value_keys(entry)) - sent_values):
            sent_values.add(value_key)
            if (text := store.values.of(plan_id)([value_key]).get(value_key)) is None:
                raise missing_value(entry)
            yield {"value": text}
        record = {name: value for name, value in zip(_FIELDS, _values_of(entry), strict=True) if value is not None}
        try:
            record["kind"] = Kind(entry.kind).name.lower()
            for name in record.keys() & {"context_hash", "seal", "digest", "original_seal"}:
                record[name] = record[name].hex()
            for name in record.keys() & {"context_delta", "native"}:
                record[name] = b64encode(record[name]).decode()
        except (ValueError, TypeError, AttributeError):
            raise CorruptRecordError(f"entry {entry.position} is damaged; run verify()") from None
        yield record
