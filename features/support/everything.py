"""Decodes all that a store holds, without the code that erases."""

import json

from cleveragents.application.ports import all_entries
from cleveragents.codec import native
from cleveragents.codec.contexts.compression import decompress

from .leaks import texts_in
from .stored import stored_values

ZSTD_FRAME = b"\x28\xb5\x2f\xfd"


def decoded(svc):
    """Each text of each entry, context, native value and label, also with its escapes and its base64 undone."""
    for plan in svc.list_plans():
        entries = svc._backend.read.consistent(lambda store, plan=plan: [*all_entries(store.decisions, plan.plan_id)])
        yield from texts_in([plan.labels, [json.loads(native.unpack(entry) or "null") for entry in entries]])
        yield from texts_in([[entry.body, entry.data, entry.snapshot] for entry in entries])
        for decision in svc.list_decisions(plan.plan_id):
            yield from texts_in([decision.model_dump(mode="json"), svc.get_context(decision.decision_id)])


def raw(backend):
    """Each stored value, and the text of each chunk, whether or not an entry still uses it."""
    for value in stored_values(backend):
        yield bytes(value)
        if value.startswith(ZSTD_FRAME):
            try:
                yield decompress(bytes(value), 2**20)
            except ValueError:
                continue  # It is a native value, which needs its entry, so `decoded` reads it.
