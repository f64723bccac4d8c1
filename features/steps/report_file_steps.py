import base64
import json
import random
from collections import namedtuple
from html.parser import HTMLParser

from behave import given, then, when
from support import report_samples as samples
from support.report_samples import HOSTILE, PLAN, SECRET

import cleveragents
from benchmarks.workloads import generate_run

Page = namedtuple("Page", "subject summary html")


def write_pages(context, contexts_of):
    """One page for each of the scenario's texts, of a plan with the contexts made from that text."""
    context.pages = []
    for text in context.texts:
        with cleveragents.DecisionService() as svc:
            for each in contexts_of(text):
                svc.record_decision(PLAN, "response", "Next?", "Done", context=each)
            context.pages.append(
                Page(text[:80], samples.write_page(context, svc), context.page_file.read_text("utf-8"))
            )


@given("the laptop order, with a failure and a correction")
def order(context):
    samples.record_order(context.svc)


@given("a plan with a different credential in every place that holds text")
def credentials_everywhere(context):
    context.credentials = set()

    def text_for(place):
        context.credentials.add(f"{SECRET}{place}")
        return f"use ghp_{SECRET}{place} here"

    context.page_plan = samples.record_everywhere(context.svc, text_for)


@given("a plan with markup in every place that holds text")
def markup_everywhere(context):
    context.places = set()

    def text_for(place):
        context.places.add(place)
        return f"{place}{HOSTILE}"

    context.page_plan = samples.record_everywhere(context.svc, text_for)


@when("I write its page")
def write(context, **options):
    context.progress = []
    context.summary = samples.write_page(context, context.svc, progress=context.progress.append, **options)


@when("I write its page without contexts")
def write_without_contexts(context):
    write(context, contexts=False)


@when("I write its page unmasked")
def write_unmasked(context):
    write(context, mask=False)


@when("I write its page while an agent keeps recording")
def write_while_recording(context):
    class Busy:
        """The real service, with a decision recorded before each of the report's calls."""

        def __getattr__(self, name):
            context.svc.record_decision(PLAN, "response", "Next?", "More")
            return getattr(context.svc, name)

    samples.write_page(context, Busy())


@then("the summary gives {count:d} decisions and the file's size, as progress did")
def summary(context, count):
    told = context.summary
    assert (told.decisions, told.masked, told.size) == (count, 0, context.page_file.stat().st_size)
    assert sum(context.progress) == count


@then('the page\'s file holds "{text}"')
def holds(context, text):
    assert text in context.page_file.read_text("utf-8")


@then('the page\'s file lacks "{text}"')
def lacks(context, text):
    assert text not in context.page_file.read_text("utf-8")


@then("writing the page of an unknown plan over it is refused and leaves it as it was")
def unknown_plan(context):
    before = {path: path.read_bytes() for path in context.tmp.iterdir()}
    try:
        cleveragents.write_report(context.svc, "no-such-plan", context.page_file)
    except cleveragents.ResourceNotFoundError:
        assert {path: path.read_bytes() for path in context.tmp.iterdir()} == before
    else:
        raise AssertionError("a page was written")


@then("none of those credentials is in the file, and the page counts them all")
def all_masked(context):
    lacks(context, SECRET[:8])
    assert context.summary.masked == len(context.credentials), context.summary
    holds(context, f"{len(context.credentials)} credentials masked")


@then("all of those credentials are in the file")
def none_masked(context):
    for credential in context.credentials:
        holds(context, credential)
    assert context.summary.masked == 0


@given("these texts:")
def plain_texts(context):
    context.texts = [row["text"] for row in context.table]


@given("these texts, where ~ stands for random characters and ¶ for a line break:")
def secret_texts(context):
    context.texts = [row["text"].replace("~", SECRET).replace("¶", "\n") for row in context.table]


@given("these texts, each repeated to fill {size:d} kB:")
def repeated_texts(context, size):
    units = [json.loads(row["text"]) for row in context.table]
    context.texts = [unit * (size * 1000 // len(unit)) for unit in units]


@when("I write a page for each text")
def write_texts(context):
    write_pages(context, lambda text: [text])


@when("I write a page for each text, which holds it as JSON data")
def write_data(context):
    write_pages(context, lambda text: [json.loads(text)])


@when("I write a page for each text, which holds it as JSON data, as it is and indented")
def write_data_and_text(context):
    write_pages(context, lambda text: [json.loads(text), text, json.dumps(json.loads(text), indent=2)])


@when('I write a page for each text, which holds it alone, amid "{words}" and inside JSON text')
def write_forms(context, words):
    filler = f"{words} " * 50
    write_pages(
        context,
        lambda text: [text, f"{filler}\n{text}\n{filler}", f"{filler}{text} {filler}", json.dumps({"a": f"\n{text}"})],
    )


@then("each of those pages counts a masked credential and lacks the random characters")
def pages_masked(context):
    for page in context.pages:
        assert page.summary.masked and SECRET[:6] not in page.html and SECRET[-6:] not in page.html, page.subject


@then('each of those pages holds "{text}"')
def pages_hold(context, text):
    for page in context.pages:
        assert text in page.html, page.subject


@then("the count of masked credentials is {count:d} on each of those pages")
def pages_count(context, count):
    for page in context.pages:
        assert page.summary.masked == count, (page.subject, page.summary)


@then("each of those pages has its one decision")
def pages_written(context):
    for page in context.pages:
        assert page.summary.decisions == 1, page.subject


@then("the summary counts {count:d} masked credentials")
def summary_counts(context, count):
    assert context.summary.masked == count, context.summary


@given('tasks and calls that hold a "{name}" argument or one of these, after up to {most:d} characters of padding:')
def cut_short(context, name, most):
    from cleveragents.application.conversation.conversation import Conversation
    from cleveragents.domain.models.core.turn import Reply, ToolCall

    chat = Conversation(context.svc, PLAN)
    secret_texts(context)
    for padding in range(0, most, 3):
        for text in context.texts:
            chat.user(f"{'x' * padding} {text}")
            calls = [ToolCall("run", {"pad": "x" * padding, **rest}) for rest in ({"a": text}, {name: SECRET})]
            chat.turn([], Reply(calls=calls))


@then("the page's file lacks even the first {count:d} of the random characters")
def lacks_start(context, count):
    lacks(context, SECRET[:count])


@given('a step that was run with the password "{password}"')
def log_in(context, password):
    decision = context.svc.run(PLAN).act("log in", lambda password: "done", password=password).decision
    context.context_hash = decision.context_snapshot.hot_context_hash.removeprefix("sha256:")[:12]
    context.arguments_hash = str(decision.metadata["fingerprint"][1])


@then("the page's file holds the hash of that step's context")
def holds_hash(context):
    holds(context, context.context_hash)


@then("the page's file lacks the hashes of that step's context and arguments")
def lacks_hashes(context):
    lacks(context, context.context_hash)
    lacks(context, context.arguments_hash)


@given("an imported chat that states no times")
def imported_chat(context):
    samples.import_chat(context, generate_run(3).messages)


@given('a context with a megabyte of picture, in base64 that holds "{one}" and in URL-safe base64 that holds "{other}"')
def record_pictures(context, one, other):
    picture = base64.b64encode(b"\x89PNG\r\n\x1a\n\0" + random.Random(0).randbytes(1_000_000)).decode()
    standard, url_safe = (picture[:400] + part + picture[400 + len(part) :] for part in (one, other))
    context.pictures = [f"data:image/png;base64,{standard}", url_safe.replace("+", "-").replace("/", "_")]
    context.svc.record_decision(PLAN, "response", "Next?", "Done", context=context.pictures)


@then("the page's file holds both pictures unchanged")
def pictures_whole(context):
    for picture in context.pictures:
        holds(context, picture)


@when('I write the page of {count:d} runs of {steps:d} steps in the shape "{shape}"')
def write_runs(context, count, steps, shape):
    runs = [generate_run(steps, seed) for seed in range(count)]
    with cleveragents.DecisionService() as svc:
        samples.record_steps(svc, samples.SHAPES[shape](runs))
        sizes = samples.write_page(context, svc).size, len(json.dumps([run.messages for run in runs]))
    context.page_sizes = [*getattr(context, "page_sizes", []), sizes]


@then("the page has grown by less than twice the text of the added steps")
def linear(context):
    (page, text), (longer_page, longer_text) = context.page_sizes
    assert longer_page - page < 2 * (longer_text - text), context.page_sizes


class Card(HTMLParser):
    def __init__(self, decision):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(decision._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@then('the card of decision {number:d} reads "{phrases}"')
def card_reads(context, number, phrases):
    text = Card(context.svc.list_decisions(PLAN)[number]).text
    assert all(phrase in text for phrase in phrases.split(", ")), text


@then("its cards hold that markup only as text")
def card_is_text(context):
    cards = [Card(decision) for decision in context.svc.list_decisions(context.page_plan)]
    assert all(card.tags <= {"div", "span"} and HOSTILE in card.text for card in cards)


@then("the card of a decision with a megabyte in each field is under 20 kB")
def card_is_small(context):
    text = "word " * 200_000
    decision = context.svc.record_decision(PLAN, "response", text, text, None, ["other"] * 50_000, 1, text)
    assert len(decision._repr_html_()) < 20_000
