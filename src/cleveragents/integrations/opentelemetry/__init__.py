"""Record whatever emits OpenTelemetry's GenAI spans: ``provider.add_span_processor(DecisionRecorder(svc))``."""

from cleveragents.integrations.opentelemetry.recorder import DecisionRecorder

__all__ = ["DecisionRecorder"]
