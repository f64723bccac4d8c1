"""Record OpenAI Agents SDK runs: ``Runner.run(..., hooks=DecisionRecorder(svc))``."""

from cleveragents.application.replay import open_blocks
from cleveragents.integrations.openai_agents.recorder import DecisionRecorder
from cleveragents.integrations.openai_agents.replaying import intercepting

open_blocks.intercept_with(intercepting)

__all__ = ["DecisionRecorder"]
