"""Plans, conversations and made-up credentials for the report's scenarios."""

import base64
import json
import random
from itertools import zip_longest

import cleveragents
from benchmarks import workloads

PLAN = "order-17"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
SECRET = "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xYzA1bC2dE"
HOSTILE = (
    "</script><script>document.title='taken'</script><!--<script>\"'><img src=x onerror=alert(1)>"
    "</title></style><a href=javascript:alert(1)>{{ 7*7 }}${alert(1)}&lt;"
)

_VENDOR_ENTRY = "WHERE position = 1"
DAMAGE = {
    "an edited choice": f"UPDATE cleveragents_entries SET body = replace(body, 'Acme', 'Zeta') {_VENDOR_ENTRY}",
    "fields of the wrong type": (
        f"""UPDATE cleveragents_entries SET body = '["response",1,2,[],[2],"x",3]' {_VENDOR_ENTRY}"""
    ),
    "metadata of the wrong type": f"UPDATE cleveragents_entries SET data = '[4]' {_VENDOR_ENTRY}",
    "an unreadable decision": f"UPDATE cleveragents_entries SET body = 'not JSON' {_VENDOR_ENTRY}",
    "an unreadable context": f"UPDATE cleveragents_entries SET context_delta = seal {_VENDOR_ENTRY}",
    "a missing entry": f"DELETE FROM cleveragents_entries {_VENDOR_ENTRY}",
}


def write_page(context, svc, **options):
    context.page_file = context.tmp / "page.html"
    return cleveragents.write_report(svc, getattr(context, "page_plan", PLAN), context.page_file, **options)


def import_chat(context, messages):
    (context.tmp / "run.json").write_text(json.dumps(messages))
    cleveragents.import_file(context.svc, context.tmp / "run.json", plan_id=PLAN)


def record_order(svc):
    """0 task > 1 vendor > (3 quote, failed; 4 order, irreversible, rests on 3), 2 email, 5 corrects 1."""

    def record(kind, question, choice, parent=None, **fields):
        return svc.record_decision(PLAN, kind, question, choice, parent, **fields).decision_id

    task = record("prompt_definition", "What is the task?", "Buy 40 laptops")
    vendor = record(
        "resource_selection",
        "Which vendor?",
        "Acme",
        task,
        alternatives_considered=["Globex", "Initech"],
        confidence_score=0.4,
        rationale="The lowest price at the café",
        context=[{"role": "user", "content": "Our budget is tight"}],
    )
    record("tool_invocation", "Tell the team?", "send_email()", task, confidence_score=0.9)
    quote = record("tool_invocation", "What does it cost?", "fetch_quote()", vendor)
    svc.record_outcome(quote, success=False, error="The vendor did not answer")
    order = record(
        "tool_invocation",
        "Order anyway?",
        "place_order()",
        vendor,
        depends_on=[quote],
        metadata={"irreversible": True},
        artifacts_produced=[cleveragents.ArtifactRef(artifact_path="orders/17.pdf")],
    )
    svc.record_outcome(order, success=True, result={"number": 4711})
    svc.correct_decision(vendor, "Globex", "Acme is out of stock")


def record_everywhere(svc, text_for):
    """Put `text_for(place)` in each place that holds text. Returns the plan's id."""
    plan = text_for("plan")
    snapshot = cleveragents.ContextSnapshot(
        hot_context_hash=text_for("hash"),
        hot_context_ref=text_for("ref"),
        relevant_resources=[text_for("resource")],
        actor_state_ref=text_for("state"),
    )
    artifact = cleveragents.ArtifactRef(
        artifact_path=text_for("path"), artifact_type=text_for("kind"), content_hash=text_for("content")
    )
    first = svc.record_decision(
        plan,
        "strategy_choice",
        text_for("question"),
        text_for("choice"),
        alternatives_considered=[text_for("alternative")],
        rationale=text_for("rationale"),
        actor_reasoning=text_for("reasoning"),
        context_snapshot=snapshot,
        artifacts_produced=[artifact],
        actor=text_for("actor"),
        metadata={text_for("name"): [text_for("value")], "__proto__": {"constructor": 1}},
    ).decision_id
    svc.record_outcome(first, success=False, result={"text": text_for("result")}, error=text_for("error"))
    call = {"function": {"name": text_for("tool"), "arguments": json.dumps({"a": text_for("argument")})}}
    image = {"type": "image_url", "image_url": {"url": text_for("image")}}
    messages = [
        {"role": text_for("role"), "content": [image]},
        {"role": "assistant", "content": "filler\n" * 100 + text_for("message"), "tool_calls": [call]},
    ]
    context = {text_for("field"): "long line. " * 100 + text_for("line"), "messages": messages}
    svc.record_decision(plan, "response", "Next?", "Done", first, context=context)
    svc.correct_decision(first, text_for("correction"), text_for("reason"), actor=text_for("corrector"))
    return plan


def record_steps(svc, steps):
    with svc.transaction():
        for step in steps:
            svc.record_decision(**step._replace(plan_id=PLAN).fields())


def _text_with_clock(runs, separator="\n"):
    for number, step in enumerate(workloads.growing_string(runs)):
        text = f"Second {number**3} 🕑\n{step.context}".replace("\n", separator)
        yield step._replace(context=[{"role": "user", "content": text}])


def _with_image(runs):
    image = base64.b64encode(random.Random(0).randbytes(150_000)).decode()
    part = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image}"}}
    for step in workloads.growing_list(runs):
        yield step._replace(context=[{"role": "user", "content": [part]}, *step.context])


def _growing_dict(runs):
    for step in workloads.growing_list(runs):
        yield step._replace(context={"notes": {f"n{at}": each for at, each in enumerate(step.context)}})


def _interleaved_strings(runs):
    for turn in zip_longest(*(workloads.growing_string([run]) for run in runs)):
        yield from filter(None, turn)


SHAPES = {
    **workloads.SHAPES,
    "one message with a clock": _text_with_clock,
    "one line with a clock": lambda runs: _text_with_clock(runs, " "),
    "JSON as text": lambda runs: (
        step._replace(context=json.dumps(step.context)) for step in workloads.growing_list(runs)
    ),
    "interleaved strings": _interleaved_strings,
    "image in every context": _with_image,
    "growing dict": _growing_dict,
}

_ASK, _SAY, _FOUND, _ARGS = "Weather in Oslo?", "Let me look.", "Snow, -3 C", {"city": "Oslo"}
_URL = f"data:image/png;base64,{PIXEL}"
_SOURCE = {"type": "base64", "media_type": "image/png", "data": PIXEL}
# One exchange, as each client or framework gives it.
FORMS = {
    "OpenAI": [
        {
            "role": "user",
            "content": [{"type": "text", "text": _ASK}, {"type": "image_url", "image_url": {"url": _URL}}],
        },
        {
            "role": "assistant",
            "content": _SAY,
            "tool_calls": [{"id": "c", "function": {"name": "forecast", "arguments": json.dumps(_ARGS)}}],
        },
        {"role": "tool", "tool_call_id": "c", "content": _FOUND},
    ],
    "Anthropic": [
        {"role": "user", "content": [{"type": "text", "text": _ASK}, {"type": "image", "source": _SOURCE}]},
        {
            "role": "assistant",
            "content": [
                {"type": "text", "text": _SAY},
                {"type": "tool_use", "id": "c", "name": "forecast", "input": _ARGS},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": _FOUND}]},
    ],
    "LangChain": [
        {"type": "human", "content": [_ASK, {"type": "image", "base64": PIXEL, "mime_type": "image/png"}]},
        {"type": "ai", "content": _SAY, "tool_calls": [{"name": "forecast", "args": _ARGS, "id": "c"}]},
        {"type": "tool", "data": {"type": "tool", "content": _FOUND, "tool_call_id": "c"}},
    ],
    "Pydantic AI": [
        {
            "kind": "request",
            "parts": [
                {
                    "part_kind": "user-prompt",
                    "content": [_ASK, {"kind": "binary", "data": PIXEL, "media_type": "image/png"}],
                }
            ],
        },
        {
            "kind": "response",
            "parts": [
                {"part_kind": "text", "content": _SAY},
                {"part_kind": "tool-call", "tool_name": "forecast", "args": _ARGS},
            ],
        },
        {"kind": "request", "parts": [{"part_kind": "tool-return", "content": _FOUND}]},
    ],
    "Responses": [
        {
            "role": "user",
            "content": [{"type": "input_text", "text": _ASK}, {"type": "input_image", "image_url": _URL}],
        },
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": _SAY}]},
        {"type": "function_call", "call_id": "c", "name": "forecast", "arguments": json.dumps(_ARGS)},
        {"type": "function_call_output", "call_id": "c", "output": _FOUND},
    ],
}
