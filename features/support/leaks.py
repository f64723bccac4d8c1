"""Puts a text in every field of each source of turns, and reads back all that was stored."""

import json
import re
from base64 import b64decode, b64encode
from contextlib import suppress

from support import frameworks
from support.outlines import decisions_of

from cleveragents import import_file
from cleveragents.application.conversation.conversation import Conversation

# Each is spoilt by another rewriting: a cut, collapsed spaces, escaped letters and escaped quotes.
# Each piece has a letter that no time or hash has, or it would turn up in one of those by chance.
SECRETS = ["739z826q509x736k", "QZXJ  WVKQ\tJZQX  KWVZ", "žQüXéJñZøKçW", 'QZ"XJWVKQ\\JZQXKW']


def arguments_with(text):
    return {"note": text, "more": [text, json.dumps({text: text})]}


def chat_with(text):
    parts = [{"type": "text", "text": "First"}, {"type": "text", "text": text}]
    given = [json.dumps(arguments_with(text)), json.dumps([text]), json.dumps({"cut": text})[:-2]]
    calls = [{"id": text, "function": {"name": text, "arguments": given[0]}}]
    calls += [
        {"id": f"call-{place}", "function": {"name": "act", "arguments": each}} for place, each in enumerate(given)
    ]
    return [
        {"role": "system", "content": text},
        {"role": "user", "content": parts},
        {"role": "assistant", "content": parts, "reasoning_content": text, "name": text, "tool_calls": calls},
        {"role": "tool", "tool_call_id": text, "content": json.dumps({"found": text})},
        {"role": "tool", "tool_call_id": "call-0", "content": b64encode(text.encode()).decode()},
        {"role": "assistant", "content": text},
        {"role": "user", "content": text},
        {"role": "assistant", "content": parts},
    ]


def converse(svc, text, folder):
    messages = chat_with(text)
    conversation = Conversation(svc, "plan", actor=text)
    calls = conversation.turn(messages[:2], messages[2], model=text, metadata={text: text}, system=text)
    conversation.result(calls[0], messages[3]["content"], error=text)
    conversation.subagent(calls[1], actor=text).user(text)
    conversation.handoff(calls[2], text)
    conversation.failure(messages[:5], text)
    conversation.turn(messages[:5], messages[5])
    conversation.user(text, context=messages[:7])
    Conversation(svc, "plan").turn(None, messages[7])


def import_chat(svc, text, folder):
    _import(svc, folder, {"name": text, "model": text, "extra": {text: text}, "messages": chat_with(text)})


def import_atif(svc, text, folder):
    parts = [{"type": "text", "text": "First"}, {"type": "text", "text": text}]
    calls = [{"tool_call_id": name, "function_name": text, "arguments": arguments_with(text)} for name in "ab"]
    observation = {"results": [{"source_call_id": "a", "content": text}]}
    steps = [
        {"source": "user", "message": parts},
        {
            "source": "agent",
            "message": parts,
            "reasoning_content": text,
            "tool_calls": calls,
            "observation": observation,
        },
        {"source": "agent", "message": text, "extra": {text: text}},
    ]
    steps = [{"step_id": number, **step} for number, step in enumerate(steps, 1)]
    agent = {"name": text, "version": "1", "model_name": text}
    _import(svc, folder, {"schema_version": "ATIF-v1.6", "session_id": text, "agent": agent, "steps": steps})


def _import(svc, folder, document):
    (folder / "run.json").write_text(json.dumps(document))
    import_file(svc, folder / "run.json")


def run_agent(framework):
    def run(svc, text, folder):
        def act(note: str, more: list[str]) -> dict:
            """Act."""
            return {"found": note}

        def download() -> bytes:
            """Download."""
            return text.encode()

        def fail(note: str) -> str:
            """Fail."""
            raise KeyError(note)

        recorder = frameworks.recorder_class(framework)(svc, plan_id="plan")
        driver = frameworks.driver_class(framework)(recorder, [act, download, fail], extras=["retry"], system=text)
        calls = [("a", "act", arguments_with(text)), ("b", "download", {}), ("c", "fail", {"note": text})]
        driver.script[text] += [frameworks.Turn(text, calls, text), frameworks.Turn(text)]
        driver.run(text)

    return run


SOURCES = {
    "a Conversation": converse,
    "the chat importer": import_chat,
    "the ATIF importer": import_atif,
    **{framework: run_agent(framework) for framework in frameworks.MODULES},
}


def stored_texts(svc):
    """Each text in a service's decisions and contexts, also with its escapes and its base64 undone."""
    for decision in decisions_of(svc):
        yield from texts_in([decision.model_dump(mode="json"), svc.get_context(decision.decision_id)])


def texts_in(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for item in value:
            yield from texts_in(item)
    elif isinstance(value, str):
        yield value
        yield re.sub(r"\\+u([0-9a-f]{4})", lambda escape: chr(int(escape[1], 16)), value)
        with suppress(ValueError):
            yield b64decode(value, "-_", validate=True).decode()
