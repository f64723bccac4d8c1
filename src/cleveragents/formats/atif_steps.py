"""Shape decisions as ATIF steps.

Hand-recorded metadata may hold anything under any key, so a value goes into a field of the format only if it
has that field's type. Otherwise it stays under ``extra``.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from cleveragents.application.conversation.mapping import read_text
from cleveragents.domain.json_values import present
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import NO_REPLY, ToolCall, TurnMetadata, Usage
from cleveragents.formats.atif_content import as_content
from cleveragents.formats.atif_schema import USAGE_NAMES
from cleveragents.formats.documents import utc_time

Json = dict[str, Any]

_COUNTS = ("prompt_tokens", "completion_tokens", "cached_tokens")
_METRIC_NAMES = {ours: theirs for theirs, ours in USAGE_NAMES.items()}
_SCHEMA_KEYS = ("input_schema", "inputSchema", "parameters_json_schema")
_ELSEWHERE = {"plan_id", "chosen_option", "actor_reasoning", "outcome", "metadata", "is_superseded"}


def turn_metadata(decision: Decision) -> TurnMetadata:
    """What a decision's metadata says of it. In format 1 a correction also has what was true only of the original."""
    stored = TurnMetadata.from_metadata(decision.metadata)
    if not decision.is_correction:
        return stored
    call = decision.call
    return TurnMetadata.of_tool_call(call) if call else TurnMetadata()


def prompt_step(decision: Decision) -> Json:
    stored = turn_metadata(decision)
    extra = _extra(decision, TurnMetadata(unanswered_messages=stored.unanswered_messages))
    unplaced = present(actor_reasoning=decision.actor_reasoning)
    extra["cleveragents"] |= unplaced | decision.model_dump(mode="json", include={"outcome"}, exclude_none=True)
    return {"timestamp": _time(decision, stored), "source": "user", "message": read_text(decision), "extra": extra}


def event_step(decision: Decision) -> Json:
    """An event is no turn of the user or the model, so the system reports it."""
    error = decision.outcome.error if decision.outcome else None
    what = f"{turn_metadata(decision).event}: {read_text(decision)}"
    message = "\n".join(filter(None, (what, decision.rationale, error)))
    return prompt_step(decision) | {"source": "system", "message": message}


def is_failed_request(decision: Decision) -> bool:
    return decision.decision_type == "error_recovery" and decision.chosen_option == NO_REPLY


def failure_step(decision: Decision) -> Json:
    """The model said nothing, so the system reports the failure. What had arrived is the rationale, in `extra`."""
    error = decision.outcome.error if decision.outcome else None
    return prompt_step(decision) | {"source": "system", "message": f"request failed: {error or NO_REPLY}"}


def boundary_step(kind: str, compaction: Decision | None = None) -> Json:
    """The step after which the context starts again. Without a decision, only the contexts show it."""
    step = prompt_step(compaction) if compaction else {"extra": {"cleveragents": {"inferred": True}}}
    match compaction and compaction.metadata:
        case {"source": {"extra": {"context_management": {"type": str(stated)}}}}:
            kind = stated
    extra = {"context_management": {"type": kind, "boundary": "replace"}} | step["extra"]
    return step | {"source": "system", "message": f"{kind}: the context starts again", "extra": extra}


def agent_step(turn: Sequence[Decision], reply: Decision) -> tuple[Json, list[Json]]:
    """The step of one turn, and for each decision its result, which the step does not hold yet.

    `reply` is the decision that began the turn. A correction may since have taken its place.
    """
    first = turn[0]
    stored = turn_metadata(reply)
    about_turn = TurnMetadata(model=stored.model, usage=stored.usage)
    step = present(
        timestamp=_time(reply, stored),
        source="agent",
        model_name=stored.model,
        message=reply.rationale if reply.decision_type == "tool_invocation" else read_text(reply),
        reasoning_content=reply.actor_reasoning,
        metrics=(_metrics(stored.usage) or None) if stored.usage else None,
    )
    step |= _about_inference(reply, stored, step)
    if first.decision_type != "tool_invocation" and len(turn) == 1:
        return step | {"extra": _extra(first, about_turn)}, [_result(first, None)]
    calls: dict[str, Json] = {}
    for decision in turn:
        own = stored if decision is reply else turn_metadata(decision)
        usable_id = None if own.call_id in calls else own.call_id
        call_id = decision.decision_id if usable_id is None else usable_id
        about_call = TurnMetadata(tool=own.tool, arguments=own.arguments, call_id=usable_id)
        extra = _extra(decision, about_call, about_turn) if decision is first else _extra(decision, about_call)
        calls[call_id] = tool_call(call_id, own.tool or decision.chosen_option, own.arguments) | {"extra": extra}
    results = [_result(decision, call_id) for decision, call_id in zip(turn, calls, strict=True)]
    return step | {"tool_calls": list(calls.values())}, results


def tool_definition(tool: Json) -> Json:
    """The format wants OpenAI's nested form, where providers and frameworks give the function alone."""
    is_function = tool.get("type", "function") == "function" or "input_schema" in tool
    if "name" not in tool or not is_function:
        return tool
    function = {"parameters" if key in _SCHEMA_KEYS else key: value for key, value in tool.items() if key != "type"}
    return {"type": "function", "function": function}


def totals(steps: Sequence[Json]) -> Json:
    sums: Json = {"total_steps": len(steps)}
    for name in (*_COUNTS, "cost_usd"):
        if values := [step["metrics"][name] for step in steps if name in step.get("metrics", ())]:
            sums[f"total_{name}"] = sum(values)
    return sums


def superseded_part(decisions: Sequence[Decision], counted: Collection[str]) -> Json:
    """What the steps of a revised run leave out and has happened all the same. `counted` gave the steps' metrics."""
    superseded = [each for each in decisions if each.is_superseded]
    effects = [
        tool_call(each.decision_id, call.name, call.arguments) | {"result": _result(each, None) or None}
        for each in superseded
        if each.is_effect and (call := each.call or ToolCall(each.chosen_option))
    ]
    spent = [_metrics(turn_metadata(each).usage or {}) for each in superseded if each.decision_id not in counted]
    metrics = totals([{"metrics": each} for each in spent])
    del metrics["total_steps"]
    notes = (
        f"This is the run as it now stands. Superseded decisions are left out: {len(superseded)}. "
        f"Tool calls among them that ran, or may have, and are not undone: {len(effects)}. See extra.cleveragents."
    )
    return {"notes": notes, "extra": {"cleveragents": {"superseded_effects": effects, "superseded_metrics": metrics}}}


def _about_inference(reply: Decision, stored: TurnMetadata, step: Json) -> Json:
    """How often a model was asked for a step, and how hard. An imported step says only what its source did."""
    source = reply.metadata.get("source")
    if reply.is_correction or not (isinstance(source, dict) and "step_id" in source):
        was_asked = (stored.model or stored.usage) and not (stored.from_cache or stored.replayed_from)
        return {"llm_call_count": 1} if was_asked else {}
    count, effort = source.get("llm_call_count"), source.get("reasoning_effort")
    least = 1 if "metrics" in step or "reasoning_content" in step else 0
    return present(
        reasoning_effort=effort if type(effort) in (str, int, float) else None,
        llm_call_count=count if type(count) is int and count >= least else None,
    )


def _time(decision: Decision, stored: TurnMetadata) -> str:
    if (stated := stored.timestamp) is not None:
        # A value that is no time is the caller's own data, and is exported with the rest of the metadata.
        with suppress(ValueError):
            return utc_time(stated)
    return decision.created_at.isoformat()


def _metrics(usage: Json) -> Json:
    metrics: Json = {}
    for name, value in usage.items():
        field = _METRIC_NAMES.get(name, name)
        if (field in _COUNTS and type(value) is int) or (field == "cost_usd" and type(value) in (int, float)):
            metrics[field] = value
        else:
            metrics.setdefault("extra", {}).update(
                value if name == "extra" and isinstance(value, dict) else {name: value}
            )
    # The format counts cached tokens among the prompt's, which some providers do not.
    if counted := Usage.from_counts(usage):
        metrics |= present(prompt_tokens=counted.input_tokens or None, cached_tokens=counted.cached_tokens or None)
    return metrics


def tool_call(call_id: str, name: str, arguments: Any) -> Json:
    if not isinstance(arguments, dict):
        arguments = {} if arguments is None else {"value": arguments}
    return {"tool_call_id": call_id, "function_name": name, "arguments": arguments}


def _result(decision: Decision, call_id: str | None) -> Json:
    if not (outcome := decision.outcome):
        return present(source_call_id=call_id)
    is_error = None if outcome.success is None else not outcome.success
    times = outcome.model_dump(mode="json", include={"started_at", "ended_at"}, exclude_none=True)
    return present(
        source_call_id=call_id,
        content=as_content(outcome.error if outcome.result is None else outcome.result),
        extra=present(is_error=is_error, error=outcome.error, reused_from=outcome.reused_from, **times) or None,
    )


def _extra(decision: Decision, *placed: TurnMetadata) -> Json:
    """What the format has no field for: alternatives, confidence, links, corrections, and unplaced metadata."""
    metadata = dict(decision.metadata)
    for keys in placed:
        metadata = keys.removed_from(metadata)
    fields = decision.model_dump(mode="json", exclude=_ELSEWHERE, exclude_defaults=True)
    if decision.decision_type == "tool_invocation":
        fields.pop("rationale", None)
    stated = {name: value for name, value in fields.items() if value not in (None, "", [])}
    return {"cleveragents": stated | present(metadata=metadata or None)}
