"""A plan's journal as JSON objects: a header, then entries, each after any chunks that it is first to need."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field
from pydantic_core import PydanticCustomError

from cleveragents.application import commands, queries
from cleveragents.application.backend import Backend
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.contexts import Contexts
from cleveragents.application.ports import Transaction, all_entries
from cleveragents.codec.contexts import chunks, delta
from cleveragents.codec.contexts.compression import decompress
from cleveragents.codec.expansion import Allowance
from cleveragents.codec.json_data import too_large
from cleveragents.domain.arguments import NO_LIMIT, check_plan_id, validated
from cleveragents.domain.audit import Audit
from cleveragents.domain.errors import (
    BusinessRuleViolation,
    ConnectionLostError,
    CorruptRecordError,
    StorageError,
    ValidationError,
    no_plan,
)
from cleveragents.domain.journal import EMPTY, ERASED, KIND_NAMES, RECORDED, Entry
from cleveragents.domain.models.core.base import FrozenModel
from cleveragents.domain.models.core.results import VerificationReport
from cleveragents.domain.settings import MIB, Settings

FORMAT = "cleveragents"
VERSION = 1
# What is stored has a little JSON around the values that `max_decision_bytes` was applied to.
_WRAPPING = 100
_CONTEXTS_AT_HAND = 32 * MIB

Count = Annotated[int, Field(ge=0, le=NO_LIMIT)]
Text = Annotated[str, Field(pattern=r"^[^\x00]+$")]


def _bytes_in(encoding: str, decode: Callable[[str], bytes]) -> BeforeValidator:
    def read(text: Any) -> bytes:
        try:
            return decode(text)
        except (ValueError, TypeError):
            raise PydanticCustomError("encoding", "must be {encoding} text", {"encoding": encoding}) from None

    return BeforeValidator(read)


Hex = Annotated[bytes, _bytes_in("hexadecimal", bytes.fromhex)]
Base64 = Annotated[bytes, _bytes_in("base64", lambda text: b64decode(text, validate=True))]


class _Record(FrozenModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class _Header(_Record):
    format: Literal["cleveragents"]
    version: int
    plan_id: str
    head: str


class _Chunk(_Record):
    chunk: Hex
    data: Base64


class _Entry(_Record):
    position: Count
    kind: Literal["recorded", "superseded", "outcome", "snapshot", "erased"]
    decision_id: Text
    created_at: Count
    link: Text | None = None
    depends_on: Text | None = None
    body: Text | None = None
    data: Text | None = None
    context_hash: Hex | None = None
    snapshot: Text | None = None
    seal: Hex
    digest: Hex
    context_base: Count | None = None
    context_delta: Base64 | None = None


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


def load(backend: Backend, records: Iterable[Any], settings: Settings) -> tuple[str, int]:
    stream = iter(records)
    header = _read_header(next(stream, None))
    plan_id = check_plan_id(header.plan_id, settings)

    def restore(plan: CachedPlan) -> int:
        known = plan.head
        commands.erase_plan(plan)
        allowance = Allowance(settings.max_expansion)
        _store(plan, stream, settings, allowance)
        allowance.start_again()
        report = _verify(plan, header.head, settings, allowance)
        if not report.ok or report.head != header.head:
            problem = report.problems[0] if report.problems else "it goes on past the head that it names"
            raise CorruptRecordError(f"the export does not verify: {problem}")
        if known != EMPTY and not plan.contains(known):
            raise _NotAnExtension
        return sum(entry.is_decision for entry in all_entries(plan.transaction.decisions, plan_id, known.position + 1))

    try:
        # In a block of its own, so that a lost connection is not retried on a half-read stream.
        with backend.blocks.open():
            return plan_id, backend.write.change(plan_id, restore)
    except _NotAnExtension:
        if backend.read.consistent(lambda store: queries.verify(store, plan_id, header.head), plan_id).ok:
            return plan_id, 0
        raise BusinessRuleViolation(
            f"plan {plan_id!r} is already here with a different history; delete it or use another database"
        ) from None


def _read_header(record: Any) -> _Header:
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValidationError("this is not an export of a plan: it does not start with the format's header")
    if isinstance(record.get("version"), int) and record["version"] != VERSION:
        raise ValidationError(f"this release reads export format {VERSION} only; upgrade cleveragents")
    return validated(_Header, record)


def _store(plan: CachedPlan, records: Iterator[Any], settings: Settings, allowance: Allowance) -> None:
    """Put the records into an empty, locked plan, unverified. What they declare is held to the limits."""
    store = plan.transaction
    waiting: dict[bytes, bytes] = {}
    sizes: dict[int | None, int] = {}  # The least size of the context at each position.
    position = recorded = erased = 0
    for record in records:
        if not isinstance(record, dict):
            raise ValidationError("a record must be a JSON object")
        allowance.earn(sum(len(name) + len(value) for name, value in record.items() if _are_text(name, value)))
        if "chunk" in record:
            chunk = validated(_Chunk, record)
            waiting[chunk.chunk] = _checked(chunk, allowance)
            continue
        fields = validated(_Entry, record).__dict__
        if fields["position"] != position:
            raise CorruptRecordError(f"entry {position} should come next; a line was removed, repeated or moved")
        kind = fields["kind"] = KIND_NAMES.index(fields["kind"])
        position, recorded, erased = position + 1, recorded + (kind == RECORDED), erased + (kind == ERASED)
        entry = Entry(**fields, plan_id=plan.plan_id, recorded=recorded, erased=erased)
        _check_fields(entry, settings.max_decision_bytes)
        header = _header_of(entry)
        size = sizes.get(entry.context_base, 0)
        if header:
            size = delta.size_after(header.edits, size)
            _check_context(entry, size, settings)
            new = sum(edit.added for edit in header.edits)
            allowance.spend(new=new, kept=size - new, effort=delta.effort(header.edits, size) - new)
        if size:
            sizes[entry.position] = size
        store.decisions.append(entry)
        if header and header.keys:
            try:
                store.contexts.use_chunks(plan.plan_id, entry.position, set(header.keys), waiting.__getitem__)
            except KeyError:
                raise _missing_chunk(entry) from None
            waiting.clear()
    plan.sync()
    plan.confirmed = False


def _verify(plan: CachedPlan, head: str, settings: Settings, allowance: Allowance) -> VerificationReport:
    """Check a plan that was just stored, up to its first damaged context.

    The limits apply again: an entry does not declare what a continuation adds, nor how often a chain is replayed.
    """
    audit, contexts = Audit(head), Contexts(plan.plan_id, _CONTEXTS_AT_HAND, allowance)
    for entry in all_entries(plan.transaction.decisions, plan.plan_id):
        audit.check(entry)
        if entry.context_delta is None:
            continue
        try:
            size = len(contexts.load(plan.transaction, entry.position, entry.context_hash))
        except CorruptRecordError:
            audit.complain(entry, "its context does not match its hash")
            break
        _check_context(entry, size, settings)
    return audit.report()


def _are_text(*values: object) -> bool:
    return all(isinstance(value, str) for value in values)


def _check_fields(entry: Entry, limit: int) -> None:
    # One by one, because a correction adds its own body to the metadata and snapshot of the original.
    for text in filter(None, (entry.body, entry.data, entry.snapshot)):
        if len(text.encode()) > limit + _WRAPPING:
            raise too_large(f"entry {entry.position}", limit)


def _check_context(entry: Entry, size: int, settings: Settings) -> None:
    if size > settings.max_context_bytes:
        raise too_large(f"the context of entry {entry.position}", settings.max_context_bytes)


def _missing_chunk(entry: Entry) -> CorruptRecordError:
    return CorruptRecordError(f"entry {entry.position} needs a chunk that is missing")


class _NotAnExtension(Exception):
    pass


def _records(store: Transaction, plan_id: str) -> Iterator[dict[str, Any]]:
    sent: set[bytes] = set()
    for entry in all_entries(store.decisions, plan_id):
        if (header := _header_of(entry)) and (keys := set(header.keys) - sent):
            sent |= keys
            found = store.contexts.chunks(keys)
            if len(found) < len(keys):
                raise _missing_chunk(entry)
            for key, data in sorted(found.items()):
                yield {"chunk": key.hex(), "data": b64encode(data).decode()}
        record = {name: value for name in _Entry.model_fields if (value := getattr(entry, name)) is not None}
        try:
            record["kind"] = KIND_NAMES[entry.kind]
            for name in record.keys() & {"context_hash", "seal", "digest"}:
                record[name] = record[name].hex()
        except (IndexError, TypeError, AttributeError):
            raise CorruptRecordError(f"entry {entry.position} is damaged; run verify()") from None
        if entry.context_delta is not None:
            record["context_delta"] = b64encode(entry.context_delta).decode()
        yield record


def _header_of(entry: Entry) -> delta.Header | None:
    if not entry.context_delta or delta.is_continuation(entry.context_delta):
        return None
    try:
        return delta.unpack(entry.context_delta)
    except (ValueError, TypeError):
        raise CorruptRecordError(f"the context of entry {entry.position} is damaged") from None


def _checked(chunk: _Chunk, allowance: Allowance) -> bytes:
    try:
        text = decompress(chunk.data, chunks.LARGEST_CHUNK)
    except ValueError:
        raise CorruptRecordError("a chunk is damaged") from None
    allowance.spend(new=len(text))
    # Other plans will trust a stored chunk by its key.
    if chunks.key_of(text) != chunk.chunk:
        raise CorruptRecordError("a chunk does not match its key")
    return chunk.data
