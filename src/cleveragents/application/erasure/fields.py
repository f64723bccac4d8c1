"""Erases a text from one entry's fields, metadata, result and native value, and leaves the library's own alone."""

import json
import re
from typing import Any, NamedTuple, Self

import orjson

from cleveragents.application.erasure.texts import ELLIPSIS, TextEraser, with_distinct_keys
from cleveragents.application.fingerprints import WIPED
from cleveragents.codec import json_data, large_values, native
from cleveragents.codec.bodies import DECISION_FIELDS, GUARD_FIELDS, OUTCOME_FIELDS, read_body, write_body
from cleveragents.codec.encoding import situation_hash
from cleveragents.codec.snapshots import StoredSnapshot
from cleveragents.domain.ids import is_id
from cleveragents.domain.journal import ERASED, OUTCOME, RECORDED, Entry
from cleveragents.domain.models.core import turn
from cleveragents.domain.models.core.decision import DecisionType
from cleveragents.domain.models.core.step_metadata import NEVER_STARTED, StepMetadata
from cleveragents.domain.models.core.turn import OWN_KEYS, TurnFacts, TurnMetadata

_BODIES = {RECORDED.value: DECISION_FIELDS, OUTCOME.value: OUTCOME_FIELDS, ERASED.value: GUARD_FIELDS}
# The library reads these back by their wording.
_FIXED_TEXTS = (turn.REJECTED, turn.EDITED, turn.NOT_STARTED, turn.STOPPED, turn.NO_REPLY, NEVER_STARTED)
_FIXED_VALUES = {
    "recorder": ("LangChain", "OpenAI Agents", "Pydantic AI"),
    "finish_reason": ("stop", "tool_calls", "length", "refusal", "content_filter", "abandoned"),
}
_IDS = ("same_turn_as", "replayed_from", "reused_from")
_NUMBERS = (
    "usage", "duration_ms", "waiting_calls", "answers_pause", "runs_again", "in_place_of", "secrets", "request_secrets",
    "request_fingerprint", "import_fingerprint", "fingerprint", "function_fingerprint", "step_worker",
    "option_fingerprints", "option_number", "text_fingerprints", "import_key", "import_occasion",
)  # fmt: skip
_NAMES_A_COUNT = re.compile(r"[a-z_]*(?:tokens|details|requests|cost|audio|reasoning|cache_read|cache_creation)")
# With nothing else to show that a line was cut inside the text, a shorter start of it may be there by chance.
_TELLING_START = 8


class Opened(NamedTuple):
    """An entry with its large values put back and its native value unpacked."""

    entry: Entry
    body: dict[str, Any]
    data: str | None
    native: bytes | None

    @classmethod
    def of(cls, entry: Entry, fetch: large_values.Fetch) -> Self:
        """Raises ValueError, TypeError or LookupError if it is damaged."""
        body = {} if entry.body is None else read_body(entry.body, _BODIES[entry.kind])
        return cls(entry, body, entry.data and large_values.joined(entry.data, fetch), native.unpack(entry))

    @property
    def metadata(self) -> dict[str, Any]:
        return json_data.decode(self.data) if self.data and self.entry.kind == RECORDED else {}

    def with_metadata(self, metadata: dict[str, Any]) -> Self:
        return self._replace(data=json_data.dumps(metadata).decode())

    def closed(self) -> tuple[Entry, dict[str, str]]:
        """The entry as it is stored, and by key the large values that it needs."""
        entry = self.entry
        if entry.body is None:
            return entry, {}
        data, values = large_values.split(self.data) if self.data else (None, {})
        entry = entry._replace(body=write_body(self.body, _BODIES[entry.kind]).decode(), data=data)
        return entry._replace(native=self.native and native.pack(self.native, entry)), values


class FieldEraser:
    """For the entries of one plan, in order."""

    def __init__(self, eraser: TextEraser) -> None:
        self._eraser = eraser
        self._hashes: dict[bytes, bytes] = {}  # The new hash for each old one, since corrections copy them.
        self._is_replayable = False

    def erased(self, old: Opened, with_context: Entry, *, is_in_plan: bool) -> Opened:
        """`with_context` has its new context. `is_in_plan` says that an earlier entry held the text."""
        new = old._replace(entry=with_context)
        if old.entry.is_decision:
            new = self._decision(old, new, is_in_plan or with_context.context_hash != old.entry.context_hash)
        elif old.entry.kind == OUTCOME and old.body:
            new = self._outcome(old, new)
        elif parts := old.body.get("erased_key"):
            new = new._replace(body=old.body | {"erased_key": self._key_parts(parts)})
        return new._replace(entry=self._snapshot(old, new))

    def _decision(self, old: Opened, new: Opened, is_in_plan: bool) -> Opened:
        stored = old.metadata
        metadata = self._metadata(stored)
        has_changed = metadata != stored
        shortest: int | None = 1 if has_changed or is_in_plan else _TELLING_START
        if old.entry.context_delta is not None and not (has_changed or is_in_plan):
            shortest = None  # What it quotes is whole in its context or its arguments.
        has_same_arguments = "arguments" in stored and metadata["arguments"] == stored["arguments"]
        body = self._body(old.body, shortest, None if has_same_arguments else shortest)
        new = new._replace(body=body, native=self._native(old.native))
        self._is_replayable |= old.entry.link is None and stored.get("recorder") in _FIXED_VALUES["recorder"]
        if has_changed or body != old.body or new.native != old.native:
            metadata |= self._marks(old, new, stored, metadata)
        return new if metadata == stored else new.with_metadata(metadata)

    def _body(self, body: dict[str, Any], shortest: int | None, shortest_in_choice: int | None) -> dict[str, Any]:
        eraser, new = self._eraser, body.copy()
        new["question"] = eraser.line(body["question"], shortest) or ELLIPSIS
        if body["chosen_option"] not in _FIXED_TEXTS:
            new["chosen_option"] = eraser.line(body["chosen_option"], shortest_in_choice) or ELLIPSIS
        if body.get("rationale"):
            new["rationale"] = eraser.line(body["rationale"], shortest)
        if options := body.get("alternatives_considered"):
            new["alternatives_considered"] = [eraser.line(option, shortest) for option in options]
        for name in ("actor", "actor_reasoning", "artifacts_produced", "correction_reason"):
            if body.get(name):
                new[name] = eraser.value(body[name])
        return new

    def _metadata(self, stored: dict[str, Any]) -> dict[str, Any]:
        eraser = self._eraser
        members = [
            (key if key in OWN_KEYS else eraser.text(key), value if _is_own(key, value) else eraser.value(value))
            for key, value in stored.items()
        ]
        if len(dict(members)) == len(members):
            return dict(members)
        written = ",".join(f"{json.dumps(key)}:{json.dumps(value)}" for key, value in members)
        distinct: dict[str, Any] = json_data.decode(with_distinct_keys(f"{{{written}}}"))
        return distinct

    def _marks(self, old: Opened, new: Opened, stored: dict[str, Any], erased: dict[str, Any]) -> dict[str, Any]:
        """The keys by which `run` and `rerun` know not to pass the replacement on."""
        is_other_choice = new.body["chosen_option"] != old.body["chosen_option"]
        step = StepMetadata.from_metadata(stored)
        if step.fingerprint:
            is_other_key = step.step is not None and erased["step"] != step.step
            parts = self._key_parts(step.erased_key or [step.step or ""]) if is_other_key or step.erased_key else None
            are_other_options = new.body.get("alternatives_considered") != old.body.get("alternatives_considered")
            options = new.body["alternatives_considered"] if step.awaits_answer and are_other_options else None
            return StepMetadata(
                erased_key=parts if parts and len(parts) > 1 else None,
                choice_redacted=is_other_choice or None,
                option_fingerprints=options and [WIPED] * len(options),
            ).to_metadata()
        if not self._is_replayable:
            return {}
        is_other_call = any(erased.get(name) != stored.get(name) for name in ("tool", "arguments"))
        is_reply = old.body["decision_type"] in (DecisionType.TOOL_INVOCATION, DecisionType.RESPONSE)
        is_other_text = new.native != old.native or any(
            new.body.get(name) != old.body.get(name) for name in ("rationale", "actor_reasoning")
        )
        return TurnMetadata(
            secrets=[WIPED] if is_other_choice or is_other_call else None,
            redacted_text=(is_reply and is_other_text) or None,
            erased_tool=erased.get("tool") != stored.get("tool") or None,
        ).to_metadata()

    def _key_parts(self, parts: list[str]) -> list[str]:
        return [left for part in parts for left in self._eraser.parts_around(part)]

    def _outcome(self, old: Opened, new: Opened) -> Opened:
        error, result = old.body["error"], old.data
        if error and error not in _FIXED_TEXTS:
            error = self._eraser.text(error)
        if result and result[1:-1] not in _FIXED_TEXTS:
            result = self._eraser.json(result)
        kept = self._native(old.native, is_other_result=result != old.data)
        if (error, result, kept) == (old.body["error"], old.data, old.native):
            return new
        return new._replace(body=old.body | {"error": error, "is_altered": True}, data=result, native=kept)

    def _native(self, data: bytes | None, *, is_other_result: bool = False) -> bytes | None:
        if data is None:
            return None
        if data.startswith(b'{"step":{') and _is_footprint(value := json_data.decode(data)):
            # Its notes on types name keys of the result, and the rest is ids.
            notes = value["step"].pop("types", None)
            return json_data.dumps(value) if notes and is_other_result else data
        return self._eraser.json(data.decode(), is_protocol=True).encode()

    def _snapshot(self, old: Opened, new: Opened) -> Entry:
        entry, was = new.entry, old.entry.context_hash
        if was is None or entry.context_hash is None:
            return entry
        if entry.context_delta is None:
            entry = entry._replace(context_hash=self._hashes.get(was) or self._default_hash(old, new) or was)
        assert entry.context_hash
        if entry.context_hash != was:
            self._hashes[was] = entry.context_hash
        if entry.snapshot is None:
            return entry
        name, *references = orjson.loads(entry.snapshot)
        name = f"sha256:{entry.context_hash.hex()}" if name == f"sha256:{was.hex()}" else self._eraser.text(name)
        snapshot = StoredSnapshot(name, self._eraser.value(references))
        return entry._replace(context_hash=snapshot.key, snapshot=snapshot.details)

    def _default_hash(self, old: Opened, new: Opened) -> bytes | None:
        """A decision without a context has a hash of its question and alternatives, or of its original's."""
        if not old.entry.is_decision or old.entry.snapshot is not None:
            return None
        before, after = (
            situation_hash(each.body["question"], each.body.get("alternatives_considered"), old.entry.link)
            for each in (old, new)
        )
        may_be_default = before == old.entry.context_hash or old.body.get("corrects_decision_id")
        return after if may_be_default and after != before else None


def _is_own(key: str, value: Any) -> bool:
    """Whether the library wrote this value of `metadata`. Users may record anything under the same keys."""
    if key in _IDS:
        return isinstance(value, str) and bool(is_id(value))
    if key in _NUMBERS:
        return _holds_no_text(value) and _is_read_back(key, value)
    if key == "timestamp":
        return TurnFacts.from_metadata({key: value}).started_at is not None
    if key in ("event", "corrected"):
        return _is_read_back(key, value)
    return value in _FIXED_VALUES.get(key, ())


def _is_read_back(key: str, value: Any) -> bool:
    return any(model.from_metadata({key: value}).to_metadata() for model in (TurnMetadata, StepMetadata))


def _holds_no_text(value: Any) -> bool:
    if isinstance(value, dict):
        return all(_NAMES_A_COUNT.fullmatch(key) and _holds_no_text(item) for key, item in value.items())
    return all(map(_holds_no_text, value)) if isinstance(value, list) else not isinstance(value, str)


def _is_footprint(value: dict[str, Any]) -> bool:
    lists = [items for name, items in value["step"].items() if name != "types"]
    is_shaped = len(value) == 1 and value["step"].keys() <= {"inner", "used", "read", "types"}
    return is_shaped and all(type(ids) is list and all(type(i) is str and is_id(i) for i in ids) for ids in lists)
