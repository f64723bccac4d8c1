"""The same scripted agent in each real framework, driven by that framework's own fake model."""

import asyncio
import json
import os
from collections import defaultdict, deque
from importlib import import_module
from itertools import pairwise
from typing import NamedTuple

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", OPENAI_AGENTS_DISABLE_TRACING="1")

MODULES = {"LangGraph": "langchain", "Pydantic AI": "pydantic_ai", "OpenAI Agents": "openai_agents"}
SYSTEM = "You are a travel agent."
MODEL = "scripted-1"
KEY = "sk-never-store-this"
USAGE = {"input_tokens": 11, "output_tokens": 7}
IMAGE = b"\x89PNG\r\n\x1a\n\xfb\xff\xfe not really"


class Turn(NamedTuple):
    """One reply of the fake model; `calls` holds (id, tool, arguments)."""

    text: str = ""
    calls: tuple = ()
    reasoning: str | None = None
    error: Exception | None = None
    hosted_search: bool = False


class Driver:
    """Runs an agent with the given tools. Its model answers each user's text from `script[text]`.

    `extras` switches on parts of the agent: subagent, handoff, threads, approval, trimming, retry, fatal errors.
    With "rewriting", the first call holds `note`, which is changed in place to the next of `notes` at each request.
    """

    def __init__(self, recorder, tools, *, extras=(), system=SYSTEM, keep_requests=True):
        self.recorder, self.tools, self.extras, self.system = recorder, tools, extras, system
        self.script = defaultdict(deque)
        self.received = []
        self.note, self.notes = {}, deque()
        self.keep_requests = keep_requests
        self.build()

    def next_turn(self, user_text, request):
        if self.keep_requests:
            self.received.append(request())
        turn = self.script[user_text].popleft()
        if turn.error:
            raise turn.error
        return turn

    def next_note(self):
        self.note.clear()
        self.note.update(self.notes.popleft())
        return self.note

    def run(self, text, mode="sync", **options):
        """Returns the agent's answer. Options: `thread`, `image`, `approve`."""
        if mode == "async":
            return asyncio.run(self.run_async(text, **options))
        if mode == "streaming":
            return asyncio.run(self.stream(text, **options))
        return self.run_sync(text, **options)


def driver_class(framework):
    return import_module(f"{__name__}.{MODULES[framework]}_driver").FrameworkDriver


def recorder_class(framework):
    return import_module(f"cleveragents.integrations.{MODULES[framework]}").DecisionRecorder


class Chat(NamedTuple):
    """A real chat as the script of an agent with one tool, `act`."""

    system: str | None
    task: str
    turns: list
    act: object


def scripted(messages):
    """Each assistant message but the last becomes a call to one tool, which returns the messages that follow it."""
    replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]

    def text(start, end):
        contents = (message.get("content") or "" for message in messages[start:end])
        return "\n".join(part if isinstance(part, str) else json.dumps(part) for part in contents)

    outputs = [text(start + 1, end) for start, end in pairwise(replies)]

    def act(step: int, calls: str) -> str:
        """Do the next thing."""
        return outputs[step]

    turns = []
    for step, index in enumerate(replies[:-1]):
        arguments = {
            "step": step,
            "calls": json.dumps([c["function"] for c in messages[index].get("tool_calls") or ()]),
        }
        turns.append(Turn(text(index, index + 1), [(f"call-{step}", "act", arguments)]))
    turns.append(Turn(text(replies[-1], replies[-1] + 1) or "Done."))
    system = 1 if messages[0]["role"] == "system" else 0
    return Chat(text(0, system) or None, text(system, replies[0]), turns, act)


def replay(framework, messages, recorder=None, *, keep_requests=False):
    """A driver that will replay a chat, and the task to run it on."""
    chat = scripted(messages)
    driver = driver_class(framework)(recorder, [chat.act], system=chat.system, keep_requests=keep_requests)
    driver.script[chat.task] += chat.turns
    return driver, chat.task
