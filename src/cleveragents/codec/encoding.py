"""From a caller's arguments to the content of a journal entry. `decoding` is the way back."""

from collections.abc import Mapping
from datetime import datetime
from hashlib import sha256
from typing import Any, NamedTuple, cast

import orjson
import pydantic
from pydantic import StrictStr, TypeAdapter
from typing_extensions import TypedDict

from cleveragents.codec import json_data, native
from cleveragents.codec.bodies import OUTCOME_FIELDS, write_body
from cleveragents.codec.snapshots import StoredSnapshot
from cleveragents.domain.arguments import check_text, check_time, explained
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.ids import id_text
from cleveragents.domain.journal import Content, microseconds
from cleveragents.domain.models.core.continued import Continued
from cleveragents.domain.models.core.decision import (
    ArtifactRef,
    Confidence,
    ContextSnapshot,
    DecisionType,
    NonBlank,
)
from cleveragents.domain.models.core.turn import OWN_KEYS
from cleveragents.domain.settings import LARGEST_VALUE, Settings
from cleveragents.domain.texts import Redacted

_AS_GIVEN = Settings()
_KEYS_NOT_REDACTED = ("messages",)  # Of the request that is put around a Continued's messages.
_NOT_TEXT = ("decision_type", "confidence_score", "corrects_decision_id", "context_snapshot")


class DecisionFields(TypedDict, total=False):
    """The arguments of `record_decision` that Pydantic checks. A dict takes a third of the time of a model."""

    decision_type: DecisionType
    question: NonBlank
    chosen_option: NonBlank
    rationale: StrictStr
    alternatives_considered: list[StrictStr] | None
    confidence_score: Confidence | None
    actor: StrictStr | None
    actor_reasoning: StrictStr | None
    artifacts_produced: list[ArtifactRef] | None
    corrects_decision_id: str | None
    correction_reason: StrictStr | None
    context_snapshot: ContextSnapshot | None


_validate = TypeAdapter(DecisionFields).validator.validate_python


class Continuation(NamedTuple):
    """A `Continued` with its messages as JSON, less the brackets around them."""

    decision_id: str
    messages: bytes


class Draft(NamedTuple):
    """A decision that is valid in itself, waiting for the checks that need its plan."""

    content: Content
    targets: list[tuple[str, str]]  # The argument's name and the id, for each decision that it refers to.
    context: bytes | Continuation | None
    snapshot: StoredSnapshot | None


def draft(
    fields: Mapping[str, Any],
    settings: Settings,
    *,
    parent: object = None,
    depends_on: object = None,
    metadata: object = None,
    context: bytes | Continuation | None = None,
    native_reply: object = None,
) -> Draft:
    checked = _checked(fields, settings)
    targets = []
    parent_id = dependency_ids = None
    if parent is not None:
        parent_id = id_text(parent, "parent_decision_id")
        targets.append(("parent_decision_id", parent_id))
    if depends_on is not None:
        if not isinstance(depends_on, list | tuple | set | frozenset):
            raise ValidationError(f"depends_on must be a list of ids, not {type(depends_on).__name__}")
        ids = [id_text(item, "depends_on") for item in depends_on]
        targets += [("depends_on", item) for item in ids]
        dependency_ids = " ".join(ids) or None
    if checked.get("corrects_decision_id") is not None:
        targets.append(("corrects_decision_id", checked["corrects_decision_id"]))

    body = _body(checked, settings)
    data = b"" if metadata is None else _metadata_json(metadata, settings)
    snapshot = checked.get("context_snapshot") and StoredSnapshot.of(checked["context_snapshot"], settings)
    context_hash = details = None
    if snapshot:
        context_hash, details = snapshot.key, snapshot.details
    elif context is None:
        context_hash = situation_hash(checked["question"], checked.get("alternatives_considered"), parent_id)
    if len(body) + len(data) + len(details or "") > settings.max_decision_bytes:
        raise json_data.too_large("the decision", settings.max_decision_bytes)
    content = Content(
        link=parent_id,
        depends_on=dependency_ids,
        body=body.decode(),
        data=data.decode() or None,
        context_hash=context_hash,
        snapshot=details,
    )
    if native_reply is not None:
        content = _with_native(content, native_reply, settings)
    return Draft(content, targets, context, snapshot)


def situation_hash(question: str, alternatives: list[str] | None, parent_id: str | None) -> bytes:
    """The snapshot hash of a decision that was given neither a context nor a snapshot."""
    return sha256(orjson.dumps((question, alternatives or (), parent_id))).digest()


def context_json(context: object, settings: Settings) -> bytes | Continuation:
    if not isinstance(context, Continued):
        return json_data.encode_context(context, settings)
    earlier_id = check_continued(context)
    # Inside a request, so that they are held to the nesting that they may have there.
    request = {"messages": context.messages}
    data = json_data.encode(request, "context", settings, settings.max_context_bytes, kept=_KEYS_NOT_REDACTED)
    return Continuation(earlier_id, data[len(b'{"messages":[') : -len(b"]}")])


def check_continued(context: Continued) -> str:
    """Returns the id of the decision that it continues."""
    if not isinstance(context.messages, list | tuple):
        raise ValidationError(f"Continued takes a list of new messages, not {type(context.messages).__name__}")
    return id_text(context.decision_id, "Continued's first argument, decision_id,")


def _metadata_json(metadata: object, settings: Settings) -> bytes:
    """Empty for empty metadata."""
    if not isinstance(metadata, dict | Mapping):
        raise ValidationError(f"metadata must be a dict, not {type(metadata).__name__}")
    limit = settings.max_decision_bytes
    return json_data.encode(metadata, "metadata", settings, limit, kept=OWN_KEYS) if metadata else b""


def outcome_content(
    success: object,
    result: object,
    error: object,
    settings: Settings,
    *,
    started_at: datetime | None = None,
    ended_at: datetime | None = None,
    native_result: object = None,
    is_altered: bool = False,
    reused_from: str | None = None,
    after_resume: bool = False,
    has_other_arguments: bool = False,
    text_fingerprints: list[int] | None = None,
) -> Content:
    if success is not None and not isinstance(success, bool):
        raise ValidationError(f"success must be True, False or None, not {type(success).__name__}")
    if isinstance(error, BaseException):
        error = describe(error, settings)
    if error is not None:
        check_text(error, "error")
    limit = settings.max_decision_bytes
    message = json_data.encode(error, "error", settings, limit)
    data = b"" if result is None else json_data.encode(result, "result", settings, limit)
    if len(message) + len(data) > limit:
        raise json_data.too_large("the outcome", limit)
    fields: dict[str, Any] = {"success": success, "error": orjson.Fragment(message), "reused_from": reused_from}
    fields["after_resume"] = after_resume or None
    fields["has_other_arguments"], fields["text_fingerprints"] = has_other_arguments or None, text_fingerprints
    if is_altered or (
        data and settings.redact and data != json_data.encode(result, "result", _AS_GIVEN, LARGEST_VALUE)
    ):
        fields["is_altered"] = True
    for name, time in ("started_at", started_at), ("ended_at", ended_at):
        if time is not None:
            fields[name] = microseconds(check_time(time, name))
    # Two times in one zone compare as the clock shows them, which is wrong when the clocks change.
    if started_at and ended_at and fields["ended_at"] < fields["started_at"]:
        raise ValidationError("ended_at must not be before started_at")
    content = Content(body=write_body(fields, OUTCOME_FIELDS).decode(), data=data.decode() or None)
    return content if native_result is None else _with_native(content, native_result, settings)


def describe(error: BaseException, settings: Settings) -> str:
    """An exception as text that can always be stored. Its message is redacted before it is cut or escaped."""
    message = json_data.redacted(str(error), settings.redact) if settings.redact else str(error)
    return Redacted(f"{type(error).__name__}: {message}"[:100_000].encode(errors="backslashreplace").decode())


def _checked(fields: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """Those of `DecisionFields` that are given: valid, redacted, and in the form that a body has them."""
    try:
        checked = cast(dict[str, Any], _validate(fields))
    except pydantic.ValidationError as error:
        raise explained(error) from None
    if artifacts := checked.get("artifacts_produced"):
        checked["artifacts_produced"] = [[a.artifact_path, a.artifact_type, a.content_hash] for a in artifacts]
    if settings.redact:
        for name, value in checked.items():
            # Validation has made `Redacted` text plain, so that mark is looked for on what was given.
            if value and name not in _NOT_TEXT and not isinstance(fields[name], Redacted):
                checked[name] = orjson.loads(json_data.encode(value, name, settings, settings.max_decision_bytes))
    return checked


def _body(checked: Mapping[str, Any], settings: Settings) -> bytes:
    limit, alternatives = settings.max_decision_bytes, checked.get("alternatives_considered")
    if alternatives and sum(map(len, alternatives)) > limit:
        raise json_data.too_large("alternatives_considered", limit)
    try:
        return write_body(checked)
    except TypeError:
        for name, value in checked.items():
            json_data.encode(value, name, Settings(), limit)  # Raises an error that names the place.
        raise


def _with_native(content: Content, value: object, settings: Settings) -> Content:
    data = json_data.encode(value, "native", settings, settings.max_context_bytes)
    return content._replace(native=native.pack(data, content))
