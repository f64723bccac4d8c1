"""Small runs in each foreign format, and the ways in which people save them."""

import json


def call(call_id, name, **arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def chat(city="Zürich", **fields):
    return {
        **fields,
        "model": "m-1",
        "tools": [{"type": "function", "function": {"name": "weather"}}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {
                "role": "user",
                "content": f"Weather and trains in {city}?",
                "timestamp": "2026-03-01T09:30:00Z",
            },
            {
                "role": "assistant",
                "content": "Looking both up.",
                "tool_calls": [call("a", "weather", city=city), call("b", "trains", to=city)],
            },
            {"role": "tool", "tool_call_id": "b", "content": "no line", "is_error": True},
            {"role": "tool", "tool_call_id": "a", "content": "rain"},
            {"role": "assistant", "content": "Rain, and no trains."},
            {"role": "user", "content": "And tomorrow?"},
            {"role": "assistant", "content": None, "tool_calls": [call("a", "weather", day=2)]},
            {"role": "tool", "tool_call_id": "a", "content": "sun"},
            {"role": "assistant", "content": "Sun."},
            {"role": "user", "content": "Thanks."},
        ],
    }


def step(source, message, **fields):
    return {"source": source, "message": message, **fields}


def tool_step(name, content=None, references=None, **fields):
    result = {"source_call_id": "c", "content": content, "subagent_trajectory_ref": references}
    calls = [{"tool_call_id": "c", "function_name": name, "arguments": {"path": "é", "depth": 2}}]
    return step("agent", "", tool_calls=calls, observation={"results": [result]}, **fields)


def trajectory(*steps, agent="main", **fields):
    numbered = [{"step_id": number, **each} for number, each in enumerate(steps, 1)]
    about = {"name": agent, "version": "1", "model_name": "m-1"}
    return {"schema_version": "ATIF-v1.8", "agent": about, "steps": numbered, **fields}


def helper(name, **fields):
    return trajectory(step("user", f"Task of {name}"), step("agent", f"Done by {name}"), agent=name, **fields)


def delegating(*references, **fields):
    return trajectory(
        step("user", "Audit", timestamp="2026-03-01T09:30:00Z"),
        tool_step(
            "delegate",
            "handed over",
            list(references) or None,
            timestamp="2026-03-01T09:30:00Z",
            reasoning_content="Too big for one.",
            metrics={
                "prompt_tokens": 12,
                "completion_tokens": 3,
                "cost_usd": 1.0,
                "prompt_token_ids": [1, 2],
            },
        ),
        step("agent", "All clear"),
        **{"session_id": "audit", **fields},
    )


def save(path, *documents):
    """One document as indented JSON; several as JSON Lines."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [json.dumps(each, ensure_ascii=False, indent=None if documents[1:] else 2) for each in documents]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def reversed_keys(text):
    return json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(reversed(pairs))))


LINE_HABITS = {
    "byte order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n") + "\n",
    "no final line end": str.rstrip,
}
HABITS = LINE_HABITS | {
    "one line, ASCII only": lambda text: json.dumps(json.loads(text)),
    "other key order": reversed_keys,
    "capitals": lambda text: text.replace('"assistant"', '"Assistant"').replace('"agent",', '"AGENT",'),
    "whole numbers without a point": lambda text: text.replace(": 1.0", ": 1"),
}
