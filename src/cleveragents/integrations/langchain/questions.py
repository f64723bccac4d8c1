"""What a tool asked a person with `interrupt()`. In a block it asks again, although it does not run."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import ToolCall, TurnMetadata
from cleveragents.integrations.langchain import pauses
from cleveragents.integrations.langchain.spans import Span

QUESTIONS = "questions"
"""Where a native result lists them. Each has what was `asked`, and the `answer`."""


def answered_in(span: Span, call: ToolCall) -> list[dict[str, Any]]:
    """The questions of this call that have an answer so far, oldest first."""
    if not (span.task and span.task.is_resumed):
        return []
    root, questions = span.agent.run.root, []
    for pause, about in reversed(list(pauses.of_task(root, span.task))):
        if about.get(pauses.IN_TOOL) == pauses.key_of(call):
            later = root.run.svc.list_decisions(root.run.plan_id, after=pause.sequence_number)
            if answer := next((each for each in later if _answers(each, pause)), None):
                # The fingerprints tell apart answers that redaction makes look alike.
                said = [answer.chosen_option, *(TurnMetadata.from_metadata(answer.metadata).secrets or ())]
                questions.append({"asked": about["asked"], "schema": about.get("schema"), "answer": said})
    return questions


def ask_again(question: dict[str, Any]) -> NoReturn:
    from langgraph.types import interrupt

    options: dict[str, Any] = {"response_schema": question["schema"]} if question.get("schema") else {}
    while True:
        # This returns once for each answer that the task has had.
        interrupt(question["asked"], **options)


def take_answers(questions: Sequence[dict[str, Any]]) -> None:
    """LangGraph hands out a task's answers in order, so one that is left would go to the next tool that asks."""
    for question in questions:
        from langgraph.errors import GraphInterrupt
        from langgraph.types import interrupt

        with suppress(GraphInterrupt):
            interrupt(question["asked"])


def _answers(decision: Decision, pause: Decision) -> bool:
    about = TurnMetadata.from_metadata(decision.metadata)
    return about.answers_pause == pause.sequence_number or about.event == "review"
