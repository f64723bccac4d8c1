"""Steps that erase a text, and then look for it."""

import json
import logging
import re
from logging.handlers import BufferingHandler
from pathlib import Path
from unittest import mock

from behave import given, then, when
from hypothesis import given as for_all
from hypothesis import settings
from hypothesis import strategies as st
from support.everything import decoded, raw
from support.leaks import SECRETS, SOURCES, texts_in
from support.outlines import decisions_of
from support.phrases import PLAN, assert_same, assert_verifies, names_of, raises, record
from support.values import split
from support.vocabulary import action

from cleveragents import CorruptRecordError, DecisionService, RepeatedEffectError

# These put the end of a question's quotation, and of a call's label, inside the secret.
OFFSETS = [52, 185, 0, 50]


def ids(context, names):
    return [names_of(context)[name] for name in split(names)]


@given("the plan has the label {name:Name} with the value {value:Name} to erase")
def give_label(context, name, value):
    context.svc.label_plan(PLAN, {name: value})


@action("erase the text {text:Name}")
@action("erase the text {text:Name} with {options:Fields}")
def erase(context, svc, text, options=None):
    context.before_erasure = decisions_of(context.svc)
    context.erased = svc.erase_text(text, **(options or {}))


@then("the erasure names {names:Name}")
def check_named(context, names):
    assert_same(context.erased, ids(context, names))


@then("{text:Name} is stored nowhere")
def check_gone(context, text):
    assert not [each for each in decoded(context.svc) if text in each]
    assert not [each for each in raw(context.backend) if text.encode() in each]


@given("the search index is up to date, and another service has read every decision")
def read_elsewhere(context):
    def index(store):
        store.begin()
        store.search.index_batch()
        store.commit()

    context.svc._backend.retrier.run(index)
    context.other = context.backend.open()
    assert context.other.find_decisions(actor="ada@example.com")
    assert any("ada@" in each for each in decoded(context.other))


@then(
    "that other service sees no {text:Name}, and searching finds {names:Name} by {new:Name} and nothing by {old:Name}"
)
def check_elsewhere(context, text, names, new, old):
    assert not [each for each in decoded(context.other) if text in each]
    assert_same(len(context.other.find_decisions(actor="[erased]")), 1)
    assert_same(sorted(each.decision_id for each in context.other.search_decisions(new)), sorted(ids(context, names)))
    assert_same(context.other._backend.read.lookup(lambda store: store.search.matches([old], True, 9)), [])


@then("none of the hashes of {names:Name} from before the erasure is stored")
def check_hashes(context, names):
    stored = set(raw(context.backend))
    for old in context.before_erasure:
        digest = bytes.fromhex(old.context_snapshot.hot_context_hash.removeprefix("sha256:"))
        assert_same(digest in stored, old.decision_id not in ids(context, names), old.question)


@then("the history verifies against {head:Value}, and reports {names:Name} as rewritten")
def check_rewritten(context, head, names):
    report = context.svc.verify(PLAN, head=head(context))
    assert report.ok, report.problems
    assert_same(sorted(report.rewritten), sorted(ids(context, names)))


@given("I keep an export from before the erasure")
def keep_export(context):
    context.old_export = []
    context.svc.dump_journal(PLAN, context.old_export.append)


@when("I import the export from before the erasure")
def import_old(context):
    assert_same(context.svc.load_journal(context.old_export), (PLAN, 0))


@then("an export of the erased plan verifies against {head:Value} in another store")
def check_moved(context, head):
    records, other = [], context.backend.another().svc
    context.svc.dump_journal(PLAN, records.append)
    other.load_journal(records)
    assert_verifies(other, head=head(context))
    assert_same(decisions_of(other), decisions_of(context.svc))


@when("the erasure of {text:Name} is interrupted after its first plan")
def interrupt(context, text):
    with raises(InterruptedError):
        context.svc.erase_text(text, progress=mock.Mock(side_effect=InterruptedError))


@when("{name:Name} is recorded with {text:Name} just before the erasure of that text takes its lock")
def record_meanwhile(context, name, text):
    writer = context.svc._backend.write
    change = writer.change

    def late(*arguments, **options):
        writer.change = change
        names_of(context)[name] = record(context.backend.open(), context=[text]).decision_id
        return change(*arguments, **options)

    with mock.patch.object(writer, "change", late):
        context.erased = context.svc.erase_text(text)


@then("erasing {text:Name} is refused as damage, and verifying still fails")
def check_no_cover(context, text):
    with raises(CorruptRecordError):
        context.svc.erase_text(text)
    assert not context.svc.verify(PLAN).ok


@then("erasing from a result gives:")
def check_spellings(context, whole_word=False):
    for row in context.table:
        call = record(context.svc).decision_id
        context.svc.record_outcome(call, success=True, result=json.loads(row["result"]))
        context.svc.erase_text(row["text"], whole_word=whole_word)
        assert_same(context.svc.get_decision(call).outcome.result, json.loads(row["becomes"]), row["text"])
        context.svc.delete_plan(PLAN)


@then("erasing whole words from a result gives:")
def check_whole_words(context):
    check_spellings(context, whole_word=True)


@then("a preview of erasing {text:Name} finds the words {words:Value}")
def check_preview(context, text, words):
    assert_same(sorted(plan.words for plan in context.svc.preview_erasure(text)), words(context))


@then("erasing a secret from what {source} wrote leaves no piece of it")
def check_source(context, source):
    for secret, offset in zip(SECRETS, OFFSETS, strict=True):
        forms = (secret, " ".join(secret.split()))
        pieces = {form[start : start + 6] for form in forms for start in range(len(form) - 5)}
        with DecisionService() as svc:
            SOURCES[source](svc, f"{'x' * offset} {secret} {'y' * 30}", context.tmp)
            heads = {plan.plan_id: svc.get_head(plan.plan_id) for plan in svc.list_plans()}
            assert svc.erase_text(secret)
            # An import is named after its run, and a plan's id cannot change.
            texts = set(decoded(svc)) - set(texts_in(list(heads)))
            assert not (leaks := [each for each in texts if any(piece in each for piece in pieces)]), leaks
            assert not any(each.metadata.get("import_fingerprint") for each in decisions_of(svc))
            for plan_id, head in heads.items():
                assert_verifies(svc, plan_id, head)


@then("erasing each of {words:Name} from a conversation keeps its shape")
def check_shape(context, words):
    def shape():
        return [
            (
                each.decision_type,
                list(each.metadata),
                each.metadata.get("same_turn_as"),
                re.findall(r'"role": "\w+"', json.dumps(svc.get_context(each.decision_id))),
            )
            for each in decisions_of(svc)
        ]

    svc = context.svc
    SOURCES["a Conversation"](svc, "plain", context.tmp)
    record(svc, words)
    before = shape()
    for word in split(words):
        assert svc.erase_text(word)
        assert_same(shape(), before, word)
    assert_verifies(svc)


@then("for any contexts, results and deletes, erasing agrees with replacing the text in each value")
def check_any_plan(context):
    parts = st.sampled_from(["ada@x.io", "bob@x.io", " ", ',"a', '{"a', "é\n", "long " * 900, "w" * 17_000])
    texts = st.lists(parts, max_size=3).map(lambda chosen: "-".join(["", *chosen]))
    steps = st.tuples(st.sampled_from(["grow", "grow", "branch", "same", "clock", "delete", "erase"]), texts)

    def replaced(value, text):
        return json.loads(json.dumps(value).replace(text, "[erased]"))

    @settings(max_examples=60)
    @for_all(st.lists(steps, min_size=1, max_size=12))
    def agrees(steps):
        svc, expected, heads, seen = DecisionService(), {}, [], {"clock": "", "messages": [], "tools": ["bob@x.io"]}
        for change, text in [("grow", "-"), *steps, ("erase", "ada"), ("erase", "bob")]:
            if change == "erase":
                secret = "bob@x.io" if "bob" in text else "ada@x.io"
                after = replaced(expected, secret)
                assert_same(svc.erase_text(secret), [each for each in expected if after[each] != expected[each]])
                expected = after
            elif change == "delete" and expected:
                svc.delete_decision(gone := list(expected)[len(expected) // 2])
                del expected[gone]
            else:
                kept = seen["messages"][: 1 if change == "branch" else None]
                if change != "same":
                    seen = (
                        seen | {"messages": [*kept, {"content": text}]} | ({"clock": text} if change == "clock" else {})
                    )
                call = record(svc, context=seen).decision_id
                svc.record_outcome(call, success=True, result=text)
                expected[call] = [seen, text]
            heads.append(svc.get_head(PLAN))
        found = {
            each.decision_id: [svc.get_context(each.decision_id), each.outcome.result]
            for each in svc.list_decisions(PLAN)
        }
        assert_same(found, expected)
        assert_verifies(svc, head=heads[len(heads) // 2])

    agrees()


@then("a word can be erased from each old plan, and the old heads verify")
def check_old_plans(context):
    svc = context.svc
    for plan in svc.list_plans():
        head = svc.get_head(plan.plan_id)
        for decision in svc.list_decisions(plan.plan_id, limit=1):
            word = max(decision.question.split(), key=len)
            assert decision.decision_id in svc.erase_text(word, plan_id=plan.plan_id, replacement="#")
            assert not any(word in each.question for each in svc.list_decisions(plan.plan_id))
        assert_verifies(svc, plan.plan_id, head)


@then("erasing {text:Name} warns {words:Name}")
def check_warning(context, text, words):
    logger, handler = logging.getLogger("cleveragents"), BufferingHandler(9)
    logger.addHandler(handler)
    context.add_cleanup(logger.removeHandler, handler)
    context.svc.erase_text(text)
    (warning,) = [each.getMessage() for each in handler.buffer]
    assert words in warning, warning


@then("no fingerprint of the key or the arguments of the second step is left")
def check_fingerprints(context):
    stored = " ".join(decoded(context.svc))
    first, second = (each.metadata["fingerprint"] for each in context.before_erasure)
    assert_same([str(each) in stored for each in (*first, *second)], [True, True, False, False])


@when("I delete the second step and erase the text {text:Name}")
def delete_and_erase(context, text):
    context.svc.delete_decision(context.svc.list_decisions(PLAN)[1].decision_id)
    context.svc.erase_text(text)
    assert not [each for each in decoded(context.svc) if "mail " in each]


def charge(svc, card):
    return svc.run("till").act(f"charge {card}", len, card, irreversible=True)


@given("an irreversible step has charged each of the cards {cards:Name}")
def charge_cards(context, cards):
    context.charges = [charge(context.svc, card).decision for card in split(cards)]


@then("no fingerprint of the buyer's secrets or of the first charge is left")
def check_masked(context):
    names = ("secrets", "request_secrets")
    secrets = [each for old in context.before_erasure for name in names for each in old.metadata.get(name, ())]
    stored = " ".join(decoded(context.svc))
    assert secrets
    assert_same([each for each in secrets + context.charges[0].metadata["fingerprint"] if str(each) in stored], [])


@then("charging {erased:Name} again is refused, and charging {other:Name} is reused")
def check_charges(context, erased, other):
    with raises(RepeatedEffectError):
        charge(context.svc, erased)
    assert charge(context.svc, other).reused


@then("verifying against {head:Value} leaves {names:Name} uncovered, with the replacements {replacements:Value}")
def check_uncovered(context, head, names, replacements):
    report = context.svc.verify(PLAN, head=head(context))
    assert report.ok, report.problems
    assert_same(sorted(report.rewritten_since_head), sorted(ids(context, names)))
    marked = [each.decision_id for each in context.svc.list_decisions(PLAN) if each.is_rewritten]
    assert_same(dict(sorted(report.replacements.items())), dict.fromkeys(sorted(marked), replacements(context)))


def take_letter(path):
    letter = Path(path).read_text()
    Path(path).unlink()
    return letter


@given("an irreversible step has fetched the address {address:Name}")
def fetch_address(context, address):
    context.letter = context.tmp / "letter"
    context.letter.write_text(address)
    context.fetch = lambda: context.svc.run(PLAN).act("fetch", take_letter, str(context.letter), irreversible=True)
    context.fetch()


@then("that step keeps its fingerprints")
def check_prints_kept(context):
    (before,), (after,) = context.before_erasure, decisions_of(context.svc)
    assert_same(after.outcome.result, "[erased]")
    for name in ("fingerprint", "function_fingerprint"):
        assert_same(after.metadata[name], before.metadata[name], name)


@then("running it again reuses it and fetches nothing")
def check_not_fetched(context):
    context.letter.write_text("another")
    assert context.fetch().reused
    assert context.letter.exists()


@then("the written page {name:Name} says {words:Name}")
def check_page(context, name, words):
    assert words in (context.tmp / name).read_text()
