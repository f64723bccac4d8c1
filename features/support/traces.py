"""Spans from a scenario's table, and a plan as rows to compare with one."""

import json

OPERATIONS = {"agent": "invoke_agent", "model": "chat", "tool": "execute_tool"}


def attributes_of(row):
    """A model that said "weather Oslo, weather Rome" made two calls. Anything with a full stop is an answer."""
    kind, heard, said = row["kind"], row.get("heard"), row.get("said")
    if kind == "chain":  # OpenInference calls a part of a chain an agent if that word is in its name.
        return {"openinference.span.kind": "AGENT"}
    attributes = {"gen_ai.operation.name": OPERATIONS[kind], "session.id": row.get("session")}
    attributes[f"gen_ai.{kind}.name"] = row.get("name")
    counts = map(int, row.get("tokens", "").split())
    attributes |= zip(("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"), counts, strict=False)
    if kind == "tool":
        attributes |= {"gen_ai.tool.call.arguments": json.dumps({"for": heard}), "gen_ai.tool.call.result": said}
    elif heard:
        attributes["gen_ai.input.messages"] = _message("user", [{"type": "text", "content": heard}])
        attributes["gen_ai.output.messages"] = said and _message("assistant", _parts(said))
    return {key: value for key, value in attributes.items() if value}


def _message(role, parts):
    return json.dumps([{"role": role, "parts": parts}])


def _parts(said):
    if said.endswith("."):
        return [{"type": "text", "content": said}]
    calls = (each.split() for each in said.split(", "))
    return [{"type": "tool_call", "id": what, "name": name, "arguments": {"for": what}} for name, what in calls]


def otlp_lines(rows):
    """Each span is a document of its own, and a root begins a trace."""
    trace_ids, lines = {}, []
    for number, row in enumerate(rows, 1):
        trace_ids[row["span"]] = trace_ids.setdefault(row.get("in") or row["span"], f"{number:032x}")
        span = {
            "traceId": trace_ids[row["span"]],
            "spanId": row["span"].encode().hex().zfill(16),
            "parentSpanId": row["in"].encode().hex().zfill(16) if row.get("in") else "",
            "kind": "SPAN_KIND_SERVER" if row.get("server") else "SPAN_KIND_INTERNAL",
            "name": row.get("emitter", ""),
            "startTimeUnixNano": str(number * 10**9),
            "endTimeUnixNano": str(100 * 10**9),
            "status": {"code": 2, "message": row["error"]} if row.get("error") else {},
            "attributes": [
                {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
                for key, value in attributes_of(row).items()
            ],
        }
        lines.append(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}))
    return "\n".join(reversed(lines))


def emit(tracer, rows, parent=""):
    """Each span gets its attributes just before it ends."""
    for row in rows:
        if row.get("in", "") == parent:
            with tracer.start_as_current_span(row["span"]) as span:
                emit(tracer, rows, row["span"])
                span.set_attributes(attributes_of(row))


def plan_rows(svc, plan_id):
    decisions = svc.list_decisions(plan_id)
    numbers = {each.decision_id: each.sequence_number for each in decisions}
    return [
        {
            "under": numbers.get(each.parent_decision_id),
            "type": each.decision_type,
            "actor": each.actor,
            "choice": each.chosen_option,
            "rationale": each.rationale,
            "reasoning": each.actor_reasoning,
            "call": each.call,
            "tokens": each.usage and f"{each.usage.input_tokens} {each.usage.output_tokens}",
            "usage": each.usage,
            "model": each.metadata.get("model"),
            "began": each.metadata.get("timestamp"),
            "duration": each.duration,
            **{
                name: each.outcome and getattr(each.outcome, name)
                for name in ("result", "success", "error", "started_at", "ended_at")
            },
        }
        for each in decisions
    ]
