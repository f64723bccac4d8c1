"""Stores an export's records, all or nothing, within the service's limits."""

from collections.abc import Iterable, Iterator
from typing import Any

from cleveragents.application import commands, queries
from cleveragents.application.backend import Backend
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.labelling import join_labels
from cleveragents.application.ports import all_entries
from cleveragents.application.recent_contexts import RecentContexts
from cleveragents.application.transfer.records import (
    FORMAT,
    VERSION,
    ChunkRecord,
    EntryRecord,
    HeaderRecord,
    LabelRecord,
    ValueRecord,
    delta_header,
    missing_chunk,
    missing_value,
    value_keys,
)
from cleveragents.codec import large_values, native
from cleveragents.codec.contexts import chunks, delta
from cleveragents.codec.contexts.compression import decompress
from cleveragents.codec.expansion import Allowance
from cleveragents.codec.json_data import too_large
from cleveragents.domain.arguments import check_plan_id, validated
from cleveragents.domain.errors import (
    BusinessRuleViolation,
    CorruptRecordError,
    ValidationError,
)
from cleveragents.domain.journal import EMPTY, ERASED, RECORDED, Entry, Kind
from cleveragents.domain.labels import check_label, check_label_count
from cleveragents.domain.models.core.results import VerificationReport
from cleveragents.domain.settings import MIB, Settings

# What is stored has a little JSON around the values that `max_decision_bytes` was applied to.
_WRAPPING = 100
# Checking a value again costs about as much as keeping this many bytes of a context for each of its own.
_READING_A_VALUE = 4
_CONTEXTS_AT_HAND = 32 * MIB


def load(backend: Backend, records: Iterable[Any], settings: Settings) -> tuple[str, int]:
    stream = iter(records)
    header = _read_header(next(stream, None))
    plan_id = check_plan_id(header.plan_id, settings)

    def restore(plan: CachedPlan) -> int:
        known = plan.head
        held = plan.transaction.labels.of(plan_id)
        labels = {name: (label.value, label.given_at) for name, label in held.items()}
        commands.erase_plan(plan)
        allowance = Allowance(settings.max_expansion)
        _store(plan, _without_labels(stream, labels), settings, allowance)
        join_labels(plan, labels)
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


def _read_header(record: Any) -> HeaderRecord:
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValidationError("this is not an export of a plan: it does not start with the format's header")
    if isinstance(record.get("version"), int) and not 1 <= record["version"] <= VERSION:
        raise ValidationError(f"this release reads export formats 1 to {VERSION} only; upgrade cleveragents")
    return validated(HeaderRecord, record)


def _without_labels(records: Iterator[Any], labels: dict[str, tuple[str, int]]) -> Iterator[Any]:
    """The other records. Each label joins `labels`, where of two values for a name the one given later stands."""
    for record in records:
        if not (isinstance(record, dict) and "label" in record):
            yield record
            continue
        label = validated(LabelRecord, record)
        name, value = check_label(label.label, label.text)
        _, held_since = labels.get(name, ("", -1))
        if label.given_at > held_since:
            labels[name] = value, label.given_at
        check_label_count(len(labels))


def _store(plan: CachedPlan, records: Iterator[Any], settings: Settings, allowance: Allowance) -> None:
    """Put the records into an empty, locked plan, unverified. What they declare is held to the limits."""
    store = plan.transaction
    waiting: dict[bytes, bytes] = {}
    values: dict[str, str] = {}
    value_sizes: dict[str, int] = {}
    sizes: dict[int | None, int] = {}  # The least size of the context at each position.
    position = recorded = erased = 0
    for record in records:
        if not isinstance(record, dict):
            raise ValidationError("a record must be a JSON object")
        allowance.earn(sum(len(name) + len(value) for name, value in record.items() if _are_text(name, value)))
        if "chunk" in record:
            chunk = validated(ChunkRecord, record)
            waiting[chunk.chunk] = _checked(chunk, allowance)
            continue
        if "value" in record:
            value = validated(ValueRecord, record).value
            key = large_values.key_of(value)
            values[key], value_sizes[key] = value, len(value)
            continue
        fields = validated(EntryRecord, record).__dict__
        if fields["position"] != position:
            raise CorruptRecordError(f"entry {position} should come next; a line was removed, repeated or moved")
        kind = fields["kind"] = int(Kind[fields["kind"].upper()])
        position, recorded, erased = position + 1, recorded + (kind == RECORDED), erased + (kind == ERASED)
        entry = Entry(**fields, plan_id=plan.plan_id, recorded=recorded, erased=erased)
        _check_fields(entry, settings.max_decision_bytes)
        header = delta_header(entry)
        size = sizes.get(entry.context_base, 0)
        if header:
            size = delta.size_after(header.edits, size)
            _check_context(entry, size, settings)
            new = sum(edit.added for edit in header.edits)
            allowance.spend(new=new, kept=size - new, effort=delta.effort(header.edits, size) - new)
        if size:
            sizes[entry.position] = size
        if keys := value_keys(entry):
            # Only what the export itself brings: a key alone must not give access to another plan's value.
            if not value_sizes.keys() >= set(keys):
                raise missing_value(entry)
            store.values.use(plan.plan_id, entry.position, set(keys), values.__getitem__)
            values = {key: value for key, value in values.items() if key not in keys}
            _check_values(entry, [value_sizes[key] for key in keys], settings, allowance)
        store.decisions.append(entry, id_given=entry.kind == RECORDED)
        _check_native(entry, settings, allowance)
        if header and header.keys:
            try:
                store.chunks.use(plan.plan_id, entry.position, set(header.keys), waiting.__getitem__)
            except KeyError:
                raise missing_chunk(entry) from None
            waiting.clear()
    plan.sync()
    plan.confirmed = False


def _verify(plan: CachedPlan, head: str, settings: Settings, allowance: Allowance) -> VerificationReport:
    """Check a plan that was just stored, up to its first damaged context.

    The limits apply again: an entry does not declare what a continuation adds, nor how often a chain is replayed.
    """
    audit, contexts = (
        queries.new_audit(plan.transaction, head),
        RecentContexts(plan.plan_id, _CONTEXTS_AT_HAND, allowance),
    )
    for entry in all_entries(plan.transaction.decisions, plan.plan_id):
        audit.check(entry)
        if entry.context_delta is None:
            continue
        try:
            size = len(contexts.load_entry(plan.transaction, entry).version.data)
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


def _check_values(entry: Entry, sizes: list[int], settings: Settings, allowance: Allowance) -> None:
    if sum(sizes) > settings.max_decision_bytes:
        raise too_large(f"entry {entry.position}", settings.max_decision_bytes)
    allowance.spend(kept=_READING_A_VALUE * sum(sizes))


def _check_native(entry: Entry, settings: Settings, allowance: Allowance) -> None:
    try:
        size = len(native.unpack(entry, settings.max_context_bytes) or b"")
    except ValueError:
        raise CorruptRecordError(
            f"the native data of entry {entry.position} is damaged, or over max_context_bytes in Settings"
        ) from None
    allowance.spend(new=size)


def _check_context(entry: Entry, size: int, settings: Settings) -> None:
    if size > settings.max_context_bytes:
        raise too_large(f"the context of entry {entry.position}", settings.max_context_bytes)


class _NotAnExtension(Exception):
    pass


def _checked(chunk: ChunkRecord, allowance: Allowance) -> bytes:
    try:
        text = decompress(chunk.data, chunks.LARGEST_CHUNK)
    except ValueError:
        raise CorruptRecordError("a chunk is damaged") from None
    allowance.spend(new=len(text))
    # Other plans will trust a stored chunk by its key.
    if chunks.key_of(text) != chunk.chunk:
        raise CorruptRecordError("a chunk does not match its key")
    return chunk.data
