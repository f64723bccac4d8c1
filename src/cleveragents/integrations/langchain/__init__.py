"""Record LangChain and LangGraph runs: ``config={"callbacks": [DecisionRecorder(svc)]}``."""

from cleveragents.integrations.langchain.recorder import DecisionRecorder

__all__ = ["DecisionRecorder"]
