"""Record Pydantic AI runs: ``Agent(..., capabilities=[DecisionRecorder(svc)])``."""

from cleveragents.integrations.pydantic_ai.recorder import DecisionRecorder

__all__ = ["DecisionRecorder"]
