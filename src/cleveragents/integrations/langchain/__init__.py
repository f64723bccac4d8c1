"""Record LangChain and LangGraph runs: ``config={"callbacks": [DecisionRecorder(svc)]}``."""

from cleveragents.application.replay import open_blocks
from cleveragents.integrations.langchain.recorder import DecisionRecorder
from cleveragents.integrations.langchain.wrapped import intercepting

open_blocks.intercept_with(intercepting)

__all__ = ["DecisionRecorder"]
