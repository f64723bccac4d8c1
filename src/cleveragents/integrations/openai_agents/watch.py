"""What is known of one call of the runner, beyond what its hooks are told."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from agents import (
    RunState,
    Span,
    Trace,
    get_current_trace,
)

from cleveragents.application.replay import open_blocks
from cleveragents.integrations.openai_agents import runner
from cleveragents.integrations.openai_agents.attempts import Attempt
from cleveragents.integrations.openai_agents.stand_in import StandIn

current: ContextVar[Watch | None] = ContextVar("cleveragents_openai_run", default=None)
checking: ContextVar[tuple[Watch | None, str] | None] = ContextVar("cleveragents_openai_guardrail", default=None)
"""Inside a guardrail, the run that it checks and its own name."""


class Trip(NamedTuple):
    """A guardrail's refusal."""

    guardrail: str
    details: Any
    message: str = ""


class Follower(Protocol):
    """The record of one run."""

    async def tool_blocked(self, data: Any, trip: Trip) -> None: ...

    async def ended(self, error: BaseException | None) -> None: ...


class Joiner:
    """Hooks that follow a run even if it ends before any hook fires."""

    async def _join(self, watch: Watch) -> Follower | None:
        raise NotImplementedError


@dataclass
class Watch:
    """One call of the runner."""

    agent_name: str
    input: Any
    options: Mapping[str, Any]
    outer: Watch | None = field(default_factory=current.get)
    spans: list[Span[Any]] = field(default_factory=lambda: list(runner.enclosing_spans()))
    followers: dict[Any, Any] = field(default_factory=dict)  # By their hooks.
    joining: asyncio.Lock = field(default_factory=asyncio.Lock)
    trace: Trace | None = None
    outer_trace: Trace | None = field(default_factory=get_current_trace)  # One that the program opened around the run.
    paused_for: list[str | None] | None = None  # If it paused, the ids of its own calls that wait for approval.
    trips: list[Trip] = field(default_factory=list)
    reviews: list[runner.Review] | Exception = field(default_factory=list)
    asking: object = None  # The span in which the runner asks the model.
    attempts: list[Attempt] = field(default_factory=list)
    stand_in: StandIn | None = None  # Set inside a `replay` or `rerun` block.
    _checking: tuple[Watch | None, str] | None = field(default_factory=checking.get)

    @property
    def guardrail(self) -> str | None:
        """The name of the outer run's guardrail, if one began this run."""
        checked, name = self._checking or (None, None)
        return name if checked is self.outer else None

    @property
    def is_history_on_server(self) -> bool:
        given = ("previous_response_id", "auto_previous_response_id", "conversation_id")
        return any(map(self.options.get, given)) or bool(self.state and runner.has_history_on_server(self.state))

    @property
    def state(self) -> RunState[Any] | None:
        return self.input if isinstance(self.input, RunState) else None

    @property
    def config(self) -> Mapping[str, Any]:
        config = self.options.get("run_config") or {}
        return config if isinstance(config, Mapping) else vars(config)

    @property
    def user_id(self) -> object:
        """The `user_id` that this run was given. The trace that a paused run hands on names whoever began it."""
        metadata = self.config.get("trace_metadata") or {}
        if "user_id" not in metadata:
            if self.outer:
                return self.outer.user_id
            metadata = getattr(self.outer_trace, "metadata", None) or {}
        return metadata.get("user_id")

    async def all_followers(self) -> list[Follower]:
        if isinstance(hooks := self.options.get("hooks"), Joiner):
            await hooks._join(self)
        return list(self.followers.values())


def refuse_unrecorded(what: str, remedy: str = "pass the recorder to its run as hooks=") -> None:
    """A sub-agent that is entered again is inside the block, although the tool around it really runs."""
    watch = current.get()
    while watch and not watch.stand_in:
        watch = watch.outer
    if watch and watch.stand_in and not watch.stand_in.is_live_here:
        raise watch.stand_in.track.escape(what, remedy)
    open_blocks.refuse_unrecorded(what, remedy)
