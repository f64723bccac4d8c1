"""Inside a block, asks what a request or a tool that starts is to be given, and tells its stand-in."""

from typing import Any

from cleveragents.application.replay.tickets import GivenResult
from cleveragents.domain.models.core.turn import ToolCall
from cleveragents.integrations.langchain.objects import NotKept
from cleveragents.integrations.langchain.outputs import output_from
from cleveragents.integrations.langchain.spans import Span
from cleveragents.integrations.langchain.stand_ins import ModelStandIn, ToolStandIn, starting
from cleveragents.integrations.recording.replayed_track import ReplayedTrack

_REMEDY = (
    "it began in a thread that lacks the block's context, or its class replaces LangChain's public method. "
    "Start a thread with contextvars.copy_context().run"
)


def answer_request(span: Span) -> None:
    track, stand_in = span.agent.track, starting.get()
    if isinstance(track, ReplayedTrack) and span.request:
        if not isinstance(stand_in, ModelStandIn):
            raise track.escape(f"a request to {span.request.context.get('model')!r}", _REMEDY)
        stand_in.take(track.ticket_for(span.request))


def answer_call(span: Span, call: ToolCall) -> None:
    track, stand_in = span.agent.track, starting.get()
    if not (isinstance(track, ReplayedTrack) and isinstance(stand_in, ToolStandIn) and span.call):
        return
    if given := track.given(span.call):
        stand_in.give(lambda: _output(track, given, call, stand_in), checks_arguments=not given.is_corrected)
    else:
        stand_in.let_run()


def check_intercepted(span: Span, call: ToolCall) -> None:
    """This comes before the call is claimed, which would mark it as begun."""
    track = span.agent.track
    if isinstance(track, ReplayedTrack) and not isinstance(starting.get(), ToolStandIn):
        raise track.escape(f"the call to {call.name!r}", _REMEDY)


def _output(track: ReplayedTrack, given: GivenResult, call: ToolCall, stand_in: ToolStandIn) -> Any:
    try:
        return output_from(given, call, stand_in.tool_input)
    except NotKept as problem:
        what = f"the {problem} that {call.name!r} returned (decision {given.decision_id})"
        remedy = "return JSON data, or dataclasses or Pydantic models whose classes are at a module's top level"
        raise track.escape(what, remedy) from None
