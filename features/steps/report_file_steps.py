import base64
import json
import random
from html.parser import HTMLParser

from behave import given, then, when
from support import report_samples as samples
from support.report_samples import HOSTILE, PLAN, SECRET

import cleveragents
from benchmarks.workloads import generate_run


def page_of(context, *contexts):
    """The summary and the text of the page of a plan with these contexts."""
    with cleveragents.DecisionService() as svc:
        for each in contexts:
            svc.record_decision(PLAN, "response", "Next?", "Done", context=each)
        return samples.write_page(context, svc), context.page_file.read_text("utf-8")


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


@then("each of these is masked on a page, where ~ stands for random characters:")
def shapes_masked(context):
    for row in context.table:
        text = row["text"].replace("~", SECRET).replace("¶", "\n")
        filler = "Some words. " * 50
        forms = [text, f"{filler}\n{text}\n{filler}", f"{filler}{text} {filler}", json.dumps({"a": f"\n{text}"})]
        summary, page = page_of(context, *forms)
        assert SECRET[:6] not in page and SECRET[-6:] not in page, row["text"]
        assert summary.masked and "Some words. Some" in page, row["text"]


@then("credentials in a list under a telling name, and in a name and value pair, are masked")
def structures_masked(context):
    for seen in ({"api_keys": [SECRET]}, {"env": [{"name": "DB_PASSWORD", "value": SECRET}]}):
        summary, page = page_of(context, seen)
        assert summary.masked == 1 and SECRET[:6] not in page, seen


@then("no part of a credential in a task or a call's arguments is on the page, wherever the cut falls")
def cut_short(context):
    from cleveragents.application.conversation.conversation import Conversation
    from cleveragents.domain.models.core.turn import Reply, ToolCall

    chat = Conversation(context.svc, PLAN)
    for padding in range(0, 200, 3):
        for text in (f"sk-{SECRET}", f"mysql://app:{SECRET}@db"):
            chat.user(f"{'x' * padding} {text}")
            calls = [ToolCall("run", {"pad": "x" * padding, **rest}) for rest in ({"a": text}, {"password": SECRET})]
            chat.turn([], Reply(calls=calls))
    write(context)
    lacks(context, SECRET[:3])
    assert context.summary.masked == 2, context.summary


@then("the hashes of a step's arguments are on its page only while nothing in them is masked")
def no_oracle(context):
    decision = context.svc.run(PLAN).act("log in", lambda password: "done", password="hunter2").decision
    digest = decision.context_snapshot.hot_context_hash.removeprefix("sha256:")[:12]
    write_unmasked(context)
    holds(context, digest)
    write(context)
    for giveaway in ("hunter2", digest, str(decision.metadata["fingerprint"][1])):
        lacks(context, giveaway)


@given("an imported chat that states no times")
def imported_chat(context):
    samples.import_chat(context, generate_run(3).messages)


@then("none of these is masked on a page:")
def left_alone(context):
    for row in context.table:
        assert page_of(context, row["text"])[0].masked == 0, row["text"]


@then("a megabyte of picture in either base64 alphabet is on its page unchanged")
def picture_whole(context):
    picture = base64.b64encode(b"\x89PNG\r\n\x1a\n\0" + random.Random(0).randbytes(1_000_000)).decode()
    standard = f"data:image/png;base64,{picture[:400]}/AIza{picture[405:]}"
    url_safe = f"{picture[:400]}_sk-{picture[404:]}".replace("+", "-").replace("/", "_")
    summary, page = page_of(context, [standard, url_safe])
    assert summary.masked == 0 and standard in page and url_safe in page


@then("a page is written for 200 kB of each near miss of a credential")
def near_misses(context):
    # A pattern that backtracked would take minutes over these.
    tags = (
        "password:\n",
        "password: [",
        "cluster_key: ",
        "password>",
        "password=`",
        "--a",
        "_KEY=a",
        "cookie:",
        "mysql ",
        "-----BEGIN PRIVATE KEY-----",
    )
    for unit in ("-sk-", "-eyJ", "://a:", "password=(", "token=a", *tags):
        assert page_of(context, unit * (200_000 // len(unit)))[0].decisions == 1


@then('twice the steps in the shape "{shape}" add less than twice their text to the page')
def linear(context, shape):
    def measure(steps):
        runs = [generate_run(steps, seed) for seed in range(2)]
        with cleveragents.DecisionService() as svc:
            samples.record_steps(svc, samples.SHAPES[shape](runs))
            return samples.write_page(context, svc).size, len(json.dumps([run.messages for run in runs]))

    (page, text), (longer_page, longer_text) = measure(30), measure(60)
    assert longer_page - page < 2 * (longer_text - text), (page, longer_page, text, longer_text)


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
