"""What a request to the model server says, in one form for all three APIs and without ids."""

import json
from typing import NamedTuple


class Line(NamedTuple):
    kind: str  # "user", "assistant", "call" or "result".
    text: str  # For a call, its tool and its arguments as JSON.


def transcript(request):
    items = request.body.get("messages") or request.body["input"]
    return tuple(line for item in items for line in _lines(item, item.get("role")) if line.text)


def since_user_spoke(lines):
    """The user's latest turn, and the lines after it."""
    at = max(at for at, line in enumerate(lines) if line.kind == "user")
    return lines[at].text, lines[at + 1 :]


def _lines(item, role):
    kind = item.get("type")
    if role in ("system", "developer"):
        return
    if kind in ("function", "function_call", "tool_use"):
        call = item.get("function", item)
        arguments = call["input"] if kind == "tool_use" else json.loads(call["arguments"])
        yield Line("call", f"{call['name']} {json.dumps(arguments)}")
    elif role == "tool" or kind in ("function_call_output", "tool_result"):
        result = item.get("output", item.get("content"))
        yield Line("result", result if isinstance(result, str) else "".join(part["text"] for part in result))
    elif isinstance(content := item.get("content", item.get("text")), str):
        yield Line(role, content)
    else:
        for block in content or ():
            yield from _lines(block, role)
    for call in item.get("tool_calls") or ():
        yield from _lines(call, role)
