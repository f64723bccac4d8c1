"""The parts of ATIF v1.0 to v1.8 that the importer relies on. Other fields are kept, unchecked."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from cleveragents.formats.documents import keyword, utc_time

MAX_DEPTH = 50
"""How deep sub-agents may nest."""

COPIED_MESSAGES = "copied_messages"
"""The key of a turn's metadata that lists where in its context the steps copied since the last turn are."""

USAGE_NAMES = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens"}
"""The metrics that a turn's ``usage`` calls by another name."""


def _supported(version: str) -> str:
    if not (match := re.fullmatch(r"atif-v(1\.[0-8])", keyword(version))):
        raise ValueError("should be ATIF-v1.0 to ATIF-v1.8; convert the file to one of those")
    return f"ATIF-v{match[1]}"


def _content(content: Any) -> Any:
    if isinstance(content, str) or (isinstance(content, list) and all(isinstance(p, dict) for p in content)):
        return content
    raise ValueError("should be text or a list of content parts")


class Node(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True, protected_namespaces=())

    def given(self, *but: str) -> dict[str, Any]:
        """The fields that have a value."""
        fields = vars(self) | (self.model_extra or {})
        return {name: value for name, value in fields.items() if value is not None and name not in but}


class Agent(Node):
    name: str
    model_name: str | None = None
    tool_definitions: list[Any] | None = None


class Call(Node):
    tool_call_id: str
    function_name: str
    # The spec wants an object, but published files have lists and text here too.
    arguments: Any = None


class Reference(Node):
    trajectory_id: str | None = None
    trajectory_path: str | None = None


class Result(Node):
    source_call_id: str | None = None
    content: Any = None
    subagent_trajectory_ref: list[Reference] | None = None
    extra: dict[str, Any] | None = None


class Observation(Node):
    results: list[Result]


class Metrics(Node):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    cost_usd: float | None = None


class Step(Node):
    step_id: int
    source: Annotated[Literal["system", "user", "agent"], BeforeValidator(keyword)]
    message: Annotated[Any, AfterValidator(_content)]
    timestamp: Annotated[str, BeforeValidator(utc_time)] | None = None
    model_name: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[Call] | None = None
    observation: Observation | None = None
    metrics: Metrics | None = None
    llm_call_count: int | None = None
    is_copied_context: bool | None = None
    extra: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _only_agents_call(self) -> Step:
        if self.tool_calls and self.source != "agent":
            raise ValueError('has tool_calls, so its source should be "agent"')
        return self

    @property
    def replaces_context(self) -> bool:
        convention = (self.extra or {}).get("context_management")
        boundary = convention.get("boundary") if isinstance(convention, dict) else None
        return self.source == "system" and bool(keyword(boundary) == "replace")


def _in_order(steps: list[Step]) -> list[Step]:
    if not steps:
        raise ValueError("is empty")
    for index, step in enumerate(steps):
        if step.step_id != index + 1:
            raise ValueError(
                f"has step_id {step.step_id} where {index + 1} is due; restore the missing steps or renumber"
            )
    return steps


def _distinct(embedded: list[Trajectory]) -> list[Trajectory]:
    ids = [trajectory.trajectory_id for trajectory in embedded if trajectory.trajectory_id is not None]
    if len(set(ids)) < len(ids):
        raise ValueError("has one trajectory_id twice; give each its own")
    return embedded


class Trajectory(Node):
    schema_version: Annotated[str, AfterValidator(_supported)]
    session_id: str | None = None
    trajectory_id: str | None = None
    agent: Agent
    steps: Annotated[list[Step], AfterValidator(_in_order)]
    continued_trajectory_ref: str | None = None
    subagent_trajectories: Annotated[list[Trajectory], AfterValidator(_distinct)] | None = None
