"""Record OpenAI Agents SDK runs: ``Runner.run(..., hooks=DecisionRecorder(svc))``."""

from cleveragents.integrations.openai_agents.recorder import DecisionRecorder

__all__ = ["DecisionRecorder"]
