import json
import re
from hashlib import sha256
from itertools import count
from unittest import TestCase

from behave import given, then, when
from hypothesis import example, settings
from hypothesis import given as for_all
from hypothesis import strategies as st
from support import frameworks
from support.cards import CARD, hide_cards
from support.leaks import SECRETS, SOURCES, stored_texts

from cleveragents import DecisionService, Settings
from cleveragents.application.conversation.conversation import Conversation
from cleveragents.domain.models.core.turn import Reply, ToolCall


def redact_with(context, redact):
    context.svc = context.backend.open(Settings(redact=redact))


@given("a service that hides card numbers")
def hides_cards(context):
    redact_with(context, hide_cards)


@given("a service that hides any text that begins with sk-")
def hides_keys(context):
    redact_with(context, lambda text: "[key]" if text.startswith("sk-") else text)


@given("a service that adds 1 to each card number")
def gives_pseudonyms(context):
    redact_with(context, lambda text: CARD.sub(lambda card: str(int(card[0]) + 1), text))


@given("a service that gives each card number a new token every time")
def gives_tokens(context):
    tokens = count()
    redact_with(context, lambda text: CARD.sub(lambda _: f"[token {next(tokens)}]", text))


@when("a model calls pay with the arguments {arguments}")
def call_pay(context, arguments):
    reply = Reply(calls=[ToolCall("pay", json.loads(arguments))])
    (context.call,) = Conversation(context.svc, "plan").turn([{"role": "user", "content": "Pay"}], reply)


@when('a model calls pay with {letters:d} letters and then "{text}"')
def call_pay_at_length(context, letters, text):
    call_pay(context, json.dumps({"note": f"{'x' * letters} {text}"}))


@then("the call's label ends with '{ending}'")
def label_ends(context, ending):
    assert context.call.chosen_option.endswith(ending), context.call.chosen_option


@when('the user says "{text}", and the model calls pay with that card')
def pay_with_card(context, text):
    call = {"id": "a", "function": {"name": "pay", "arguments": json.dumps({"card": CARD.search(text)[0]})}}
    messages = [{"role": "user", "content": text}, {"role": "assistant", "content": text, "tool_calls": [call, call]}]
    conversation = Conversation(context.svc, "plan")
    conversation.turn(messages[:1], messages[1])
    conversation.turn(messages, Reply("Paid"))


@then("the only card number stored is {card}")
def only_card(context, card):
    texts = (text for text in stored_texts(context.svc) if not text.startswith("sha256:"))
    found = {number for text in texts for number in CARD.findall(text)}
    assert found == {card}, found


@when('a step raises a ValueError of {letters:d} letters and then "{text}"')
def step_raises(context, letters, text):
    def pay():
        raise ValueError(f"{'x' * letters} {text}")

    with TestCase().assertRaises(ValueError):
        context.svc.run("plan").act("pay", pay)


@then('the step\'s stored error ends with "{ending}"')
def error_ends(context, ending):
    (step,) = context.svc.list_decisions("plan")
    assert step.outcome.error.endswith(ending), step.outcome.error[-40:]


@when('the model cannot be reached as the agent is told "{text}" in the thread "{thread}"')
def model_is_unreachable(context, text, thread):
    with TestCase().assertRaises(ConnectionError):
        context.driver.run(text, thread=thread)


def redactor(kind, secret):
    def token(text):
        return f"<{sha256(text.encode()).hexdigest()[:5]}>"

    return {
        "replaces": lambda text: text.replace(secret, "[hidden]"),
        "needs a word's start": lambda text: re.sub(rf"\b{re.escape(secret)}", "[hidden]", text),
        "hashes": lambda text: token(text) if secret in text else text,
        "wraps": lambda text: f"<{text.replace(secret, token(secret))}>",
    }[kind]


@then(
    "a secret at each offset up to {last:d}, in every field given to {source}, leaves no piece of {size:d} characters"
)
def no_piece_left(context, last, source, size):
    def leaves_nothing(secret, offset, kind, filler):
        text = f"{(filler * offset)[:offset]}\n{secret} end"
        forms = (secret, " ".join(secret.split()))
        pieces = {form[start : start + size] for form in forms for start in range(len(form) - size + 1)}
        with DecisionService(Settings(redact=redactor(kind, secret))) as svc:
            SOURCES[source](svc, text, context.tmp)
            stored = set(stored_texts(svc))
        assert any(re.search(r"\[hidden\]|<\w{5}>", each) for each in stored), "the secret was never recorded"
        assert not (leaks := [each for each in stored if any(piece in each for piece in pieces)]), leaks

    # An agent's run is slow. This stride still puts each cut inside the secret, after a whole piece of it.
    is_slow = source in frameworks.MODULES
    for offset in range(0, last + 1, len(SECRETS[0]) - size if is_slow else 1):
        leaves_nothing(SECRETS[0], offset, "replaces", "x")

    @settings(max_examples=12 if is_slow else 50)
    @example(SECRETS[2], 0, "needs a word's start", "x")
    @example(SECRETS[3], 0, "replaces", "x")
    @for_all(
        st.sampled_from(SECRETS),
        # Text is first cut at four times a label's length, which a run of spaces can bring into the label.
        st.integers(0, 4 * last),
        st.sampled_from(["replaces", "needs a word's start", "hashes", "wraps"]),
        st.sampled_from(["x", " ", "ab \n", "é"]),
    )
    def check(secret, offset, kind, filler):
        leaves_nothing(secret, offset, kind, filler)

    check()
