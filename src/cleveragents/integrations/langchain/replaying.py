"""Inside a block, asks what a request or a tool that starts is to be given, and tells its stand-in."""

from functools import partial
from typing import Any
from weakref import WeakSet

from langchain_core.messages import BaseMessage

from cleveragents.application.replay.session import Session
from cleveragents.application.replay.tickets import GivenResult
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import ToolCall
from cleveragents.integrations.langchain import pauses, questions
from cleveragents.integrations.langchain.objects import NotKept
from cleveragents.integrations.langchain.outputs import output_from
from cleveragents.integrations.langchain.spans import Span
from cleveragents.integrations.langchain.stand_ins import ModelStandIn, ToolStandIn, starting
from cleveragents.integrations.langchain.tools import BY_PROGRAM
from cleveragents.integrations.recording.replayed_track import ReplayedTrack

_REMEDY = (
    "it began in a thread that lacks the block's context, or its class replaces LangChain's public method. "
    "Start a thread with contextvars.copy_context().run"
)
_checked: WeakSet[Session] = WeakSet()


def answer_request(span: Span, messages: list[BaseMessage]) -> None:
    track, stand_in = span.agent.track, starting.get()
    if isinstance(track, ReplayedTrack) and span.request:
        if not isinstance(stand_in, ModelStandIn):
            raise track.escape(f"a request to {span.request.context.get('model')!r}", _REMEDY)
        if track.session not in _checked:
            _refuse_plain_functions(track)
            _checked.add(track.session)
        stand_in.take(track.ticket_for(span.request), messages)


def check_intercepted(span: Span, call: ToolCall) -> None:
    track = span.agent.track
    if isinstance(track, ReplayedTrack) and not isinstance(starting.get(), ToolStandIn):
        raise track.escape(f"the call to {call.name!r}", _REMEDY)


def answer_call(span: Span, call: ToolCall) -> None:
    track, stand_in = span.agent.track, starting.get()
    if not (isinstance(track, ReplayedTrack) and isinstance(stand_in, ToolStandIn) and span.call):
        return
    answered = questions.answered_in(span, call)
    if last := _unanswered_questions(track.session, span.call, call)[len(answered) :]:
        stand_in.give(partial(questions.ask_again, last[0]))
        return
    track.session.enter_if_paused(span.call)
    given = track.given(span.call)
    asked = given.native.get(questions.QUESTIONS, []) if given and isinstance(given.native, dict) else []
    if given is None:
        stand_in.let_run()
    elif any(now["answer"] != then["answer"] for now, then in zip(answered, asked, strict=False)):
        track.session.answered_differently(span.call)
        stand_in.let_run()
    elif len(answered) < len(asked) and span.task:
        stand_in.give(partial(questions.ask_again, asked[len(answered)]))
    else:
        stand_in.give(partial(_output, track, given, call, stand_in.tool_input, answered))


def _output(track: ReplayedTrack, given: GivenResult, call: ToolCall, tool_input: Any, answered: list[Any]) -> Any:
    questions.take_answers(answered)
    try:
        return output_from(given, call, tool_input)
    except NotKept as problem:
        what = f"the {problem} that {call.name!r} returned (decision {given.decision_id})"
        raise track.escape(what, problem.remedy) from None


def _unanswered_questions(session: Session, decision: Decision, call: ToolCall) -> list[dict[str, Any]]:
    """For a replay of a plan that ends where this call's tool waits, all that it has asked."""
    source = session.source_of(decision)
    if session.may_go_live or source is None or source.outcome:
        return []
    contexts = (session.svc.get_context(each.decision_id) for each in session.tape.events_about(source))
    return [each for each in contexts if isinstance(each, dict) and each.get(pauses.IN_TOOL) == pauses.key_of(call)]


def _refuse_plain_functions(track: ReplayedTrack) -> None:
    """Nothing reports that the program is about to run one, so the block stops before it gives any reply."""
    session, tape = track.session, track.session.tape
    done = [(each, each.call.name, each.outcome) for each in tape.decisions.values() if each.call and each.outcome]
    allowed = {name for _, name, outcome in done if outcome.started_at} | set(session.repeat)
    for decision, name, _ in done:
        native = None if name in allowed else tape.native_result(decision)
        if isinstance(native, dict) and native.get(BY_PROGRAM):
            raise track.escape(
                f"the call to {name!r}, which the program answered without a LangChain tool,",
                "that code would run again. Call it as a tool and record the run anew, or let it run with "
                f'rerun(repeat={{{name!r}}}). A message that only turns a call down needs status="error"',
            )
