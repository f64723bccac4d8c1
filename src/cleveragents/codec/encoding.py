"""From what a caller says to the content of a journal entry. `reading` is the way back."""

import re
from collections.abc import Mapping
from hashlib import sha256
from types import GenericAlias
from typing import Any, NamedTuple

import orjson
import pydantic
from pydantic import StrictStr, TypeAdapter

from cleveragents.codec import json_data
from cleveragents.domain.arguments import check_text, explained
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.ids import id_text
from cleveragents.domain.journal import Content
from cleveragents.domain.models.core.decision import (
    ArtifactRef,
    Confidence,
    ContextSnapshot,
    DecisionType,
    NonBlank,
)
from cleveragents.domain.models.core.turn import OWN_KEYS
from cleveragents.domain.settings import Settings
from cleveragents.domain.texts import Redacted

# What a caller says, in order. All but the last make the body: a JSON array, less any defaults at its end.
# Checked as a tuple, which takes a quarter of the time of a model.
_SAID: dict[str, Any] = {
    "decision_type": DecisionType,
    "question": NonBlank,
    "chosen_option": NonBlank,
    "rationale": StrictStr,
    "alternatives_considered": list[StrictStr] | None,
    "confidence_score": Confidence | None,
    "actor": StrictStr | None,
    "actor_reasoning": StrictStr | None,
    "artifacts_produced": list[ArtifactRef] | None,
    "corrects_decision_id": str | None,
    "correction_reason": StrictStr | None,
    "context_snapshot": ContextSnapshot | None,
}
_NAMES = tuple(_SAID)
_QUESTION, _CHOICE, _RATIONALE, _ALTERNATIVES, _ARTIFACTS, _CORRECTS = 1, 2, 3, 4, 8, 9
_NOT_TEXT = ("decision_type", "confidence_score", "corrects_decision_id")
_AS_TUPLE: Any = GenericAlias(tuple, tuple(_SAID.values()))
_validate = TypeAdapter(_AS_TUPLE).validator.validate_python
_is_sha256 = re.compile("sha256:[0-9a-f]{64}").fullmatch


class Draft(NamedTuple):
    """A decision that is valid in itself, waiting for the checks that need its plan."""

    content: Content
    targets: list[tuple[str, str]]  # (field, id) for each decision that it refers to.
    context: bytes | None


def draft(
    said: tuple[Any, ...],
    parent: object,
    depends_on: object,
    metadata: object,
    context: bytes | None,
    settings: Settings,
) -> Draft:
    values, given_snapshot = _checked(said, settings)
    targets = []
    parent_id = dependency_ids = data = None
    if parent is not None:
        parent_id = id_text(parent, "parent_decision_id")
        targets.append(("parent_decision_id", parent_id))
    if depends_on is not None:
        if not isinstance(depends_on, list | tuple | set | frozenset):
            raise ValidationError(f"depends_on must be a list of ids, not {type(depends_on).__name__}")
        ids = [id_text(item, "depends_on") for item in depends_on]
        targets += [("depends_on", item) for item in ids]
        dependency_ids = " ".join(ids) or None
    if values[_CORRECTS] is not None:
        targets.append(("corrects_decision_id", values[_CORRECTS]))

    limit = settings.max_decision_bytes
    situation = (values[_QUESTION], values[_ALTERNATIVES] or (), parent_id)
    body = _body(values, limit)
    size = len(body)
    if metadata is not None:
        if not isinstance(metadata, dict | Mapping):
            raise ValidationError(f"metadata must be a dict, not {type(metadata).__name__}")
        if metadata:
            encoded = json_data.encode(metadata, "metadata", settings, limit, kept=OWN_KEYS)
            size += len(encoded)
            data = encoded.decode()

    context_hash = snapshot = None
    if given_snapshot is not None:
        context_hash, snapshot = snapshot_content(given_snapshot, settings, context)
        size += len(snapshot or "")
    elif context is None:
        context_hash = sha256(orjson.dumps(situation)).digest()
    if size > limit:
        raise json_data.too_large("the decision", limit)
    content = (parent_id, dependency_ids, body.decode(), data, context_hash, snapshot, None, None)
    return tuple.__new__(Draft, (tuple.__new__(Content, content), targets, context))


def outcome_content(success: object, result: object, error: object, settings: Settings) -> Content:
    if success is not None and not isinstance(success, bool):
        raise ValidationError(f"success must be True, False or None, not {type(success).__name__}")
    if isinstance(error, BaseException):
        error = describe(error, settings)
    limit = settings.max_decision_bytes
    if error is not None:
        check_text(error, "error")
    message = json_data.encode(error, "error", settings, limit)
    data = b"" if result is None else json_data.encode(result, "result", settings, limit)
    if len(message) + len(data) > limit:
        raise json_data.too_large("the outcome", limit)
    body = orjson.dumps([success, orjson.Fragment(message)])
    return Content(body=body.decode(), data=data.decode() or None)


def describe(error: BaseException, settings: Settings) -> str:
    """An exception as text that can always be stored. Its message is redacted before it is cut or escaped."""
    message = json_data.redacted(str(error), settings.redact) if settings.redact else str(error)
    return Redacted(f"{type(error).__name__}: {message}"[:100_000].encode(errors="backslashreplace").decode())


def snapshot_content(
    snapshot: ContextSnapshot, settings: Settings, context: bytes | None = None
) -> tuple[bytes, str | None]:
    """A snapshot's hash key, and whatever else it says as JSON."""
    claimed = check_text(snapshot.hot_context_hash, "context_snapshot.hot_context_hash")
    if context is not None:
        actual = f"sha256:{sha256(context).hexdigest()}"
        if claimed and claimed != actual:
            raise ValidationError("context_snapshot.hot_context_hash is not the context's hash; leave it out")
        claimed = actual
    rest = [snapshot.hot_context_ref, list(snapshot.relevant_resources), snapshot.actor_state_ref]
    if _is_sha256(claimed) and not any(rest):
        return hash_key(claimed), None
    references = json_data.encode(rest, "context_snapshot", settings, settings.max_decision_bytes)
    return hash_key(claimed), orjson.dumps([claimed, *orjson.loads(references)]).decode()


def hash_key(hot_context_hash: str) -> bytes:
    """The 32 bytes under which a snapshot is indexed, whatever form its hash has."""
    if _is_sha256(hot_context_hash):
        return bytes.fromhex(hot_context_hash[7:])
    # The leading byte keeps this apart from the hash of any context, since no JSON starts with it.
    return sha256(b"\0" + hot_context_hash.encode()).digest()


def _checked(said: tuple[Any, ...], settings: Settings) -> tuple[list[Any], ContextSnapshot | None]:
    """The body's values, valid and redacted, and the snapshot."""
    try:
        *values, snapshot = _validate(said)
    except pydantic.ValidationError as error:
        raise explained(error, names=_NAMES) from None
    if values[_ARTIFACTS]:
        values[_ARTIFACTS] = [[a.artifact_path, a.artifact_type, a.content_hash] for a in values[_ARTIFACTS]]
    if settings.redact:
        for at, (name, value) in enumerate(zip(_NAMES, values, strict=False)):
            # Validation has made `Redacted` text plain, so that mark is looked for on what was given.
            if value and name not in _NOT_TEXT and not isinstance(said[at], Redacted):
                values[at] = orjson.loads(json_data.encode(value, name, settings, settings.max_decision_bytes))
    return values, snapshot


def _body(values: list[Any], limit: int) -> bytes:
    if values[_ALTERNATIVES] and sum(map(len, values[_ALTERNATIVES])) > limit:
        raise json_data.too_large("alternatives_considered", limit)
    # An empty actor or reason is not the same as none, so only the defaults are trimmed.
    while values[-1] is None or (not values[-1] and len(values) - 1 in (_RATIONALE, _ALTERNATIVES, _ARTIFACTS)):
        values.pop()
    try:
        return orjson.dumps(values)
    except TypeError:
        for name, value in zip(_NAMES, values, strict=False):
            json_data.encode(value, name, Settings(), limit)
        raise
