import gc
import logging
import os
import time
import weakref
from logging.handlers import BufferingHandler

from behave import given, then, when
from support.traces import attributes_of, emit


def answer(context, text, heard="Hi"):
    attributes = attributes_of({"kind": "model", "heard": heard, "said": text})
    context.tracer.start_span("chat", attributes=attributes).end()


def under_open_root(context):
    from opentelemetry.trace import use_span

    context.root_span = context.tracer.start_span("server")
    return use_span(context.root_span)


def traced_choices(context):
    return [each.chosen_option for each in context.svc.list_decisions(context.traced_plan)]


@given("a tracer whose spans go to a recorder and to the program's own exporter")
def tracer_with_recorder(context):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    from cleveragents.integrations.opentelemetry import DecisionRecorder

    context.traced_plan, context.span_log = "traced", BufferingHandler(1000)
    logging.getLogger("cleveragents").addHandler(context.span_log)
    context.add_cleanup(logging.getLogger("cleveragents").removeHandler, context.span_log)
    context.provider, context.own_exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    context.provider.add_span_processor(DecisionRecorder(context.svc, "traced"))
    context.provider.add_span_processor(SimpleSpanProcessor(context.own_exporter))
    context.add_cleanup(context.provider.shutdown)
    context.tracer = context.provider.get_tracer("scenario")


@when("the program emits these spans:")
def emit_spans(context):
    emit(context.tracer, [row.as_dict() for row in context.table])


@when("the tracer shuts down")
def shut_down(context):
    context.provider.shutdown()


@when('the model answers "{text}" under a root span that stays open')
def answer_under_open_root(context, text):
    with under_open_root(context):
        answer(context, text)


@when('the model answers "{text}" while another writer holds the store')
def answer_while_busy(context, text):
    with context.svc.transaction():
        context.svc.record_decision("other", "prompt_definition", "Who writes?", "I do")
        answer(context, text)
        assert not context.provider.force_flush(100)


@when("the program emits {count:d} foreign spans under a root that stays open, and ends half of them")
def foreign_spans(context, count):
    with under_open_root(context):
        spans = [context.tracer.start_span("GET /") for _ in range(count)]
    for span in spans[::2]:
        span.end()
    context.foreign_spans = [weakref.ref(each) for each in (*spans, *context.own_exporter.get_finished_spans())]
    context.own_exporter.clear()


@then("none of those spans is still in memory")
def foreign_spans_are_gone(context):
    gc.collect()
    assert not any(reference() for reference in context.foreign_spans)


@when("the service is closed, and {count:d} requests of a megabyte each end")
def flood_closed_service(context, count):
    context.svc.close()
    attributes = attributes_of({"kind": "model", "heard": "x" * 2**20, "said": "Yes."})
    for _ in range(count):
        context.tracer.start_span("chat", attributes=attributes).end()


@when('a forked child\'s model answers "{text}" and flushes')
def answer_in_child(context, text):
    if (child := os.fork()) == 0:
        try:
            answer(context, text)
            context.provider.force_flush()
        finally:
            os._exit(0)
    os.waitpid(child, 0)


@then("the program's own exporter has {count:d} spans")
def own_exporter_has(context, count):
    assert len(context.own_exporter.get_finished_spans()) == count


@then("flushing the spans {outcome:w}")
def flush_spans(context, outcome):
    assert context.provider.force_flush() is {"succeeds": True, "fails": False}[outcome]


@then('the traced plan comes to hold "{text}"')
def comes_to_hold(context, text):
    deadline = time.monotonic() + 20
    while text not in traced_choices(context):
        assert time.monotonic() < deadline, traced_choices(context)
        time.sleep(0.05)


@then('the traced answers are "{one}" and "{other}", once each')
def answers_once_each(context, one, other):
    assert sorted(each for each in traced_choices(context) if each != "Hi") == [one, other], traced_choices(context)


@then('the recorder logged "{words}"')
def recorder_logged(context, words):
    assert any(words in record.getMessage() for record in context.span_log.buffer)


@then('the recorder logged once "{words}"')
def recorder_logged_once(context, words):
    messages = [record.getMessage() for record in context.span_log.buffer]
    assert sum(words in each for each in messages) == 1, messages
