"""Checks the scripted model server against the providers' own clients."""

from behave import given, then, when
from support.model_server import Call, ModelServer, Reply, Thinking, clients


@given('a model server that always thinks "{thought}", says "{text}" and calls "{tool}" for "{city}"')
def start_repeating_server(context, thought, text, tool, city):
    reply = Reply(text, thinking=Thinking(thought), calls=[Call(tool, {"city": city})])
    context.model_server = ModelServer(lambda request: reply).start()
    context.add_cleanup(context.model_server.stop)


@when('the real client asks it "{question}" through {api}, plainly and then streamed')
def ask_plainly_and_streamed(context, question, api):
    server, messages = context.model_server, [{"role": "user", "content": question}]
    if api == "chat":
        endpoint, final = clients.openai_client(server).chat.completions, "get_final_completion"
        arguments = {"messages": messages, "stream_options": {"include_usage": True}}
    elif api == "responses":
        endpoint, final = clients.openai_client(server).responses, "get_final_response"
        arguments = {"input": messages}
    else:
        endpoint, final = clients.anthropic_client(server).messages, "get_final_message"
        arguments = {"messages": messages, "max_tokens": 100}
    plain = endpoint.create(model=clients.MODELS[api], **arguments)
    with endpoint.stream(model=clients.MODELS[api], **arguments) as stream:
        context.client_replies = [plain, getattr(stream, final)()]


@then('the server saw "{question}" both times')
def check_requests(context, question):
    requests = [exchange.request for exchange in context.model_server.exchanges]
    assert [request.streamed for request in requests] == [False, True]
    for request in requests:
        assert request.body.get("input", request.body.get("messages")) == [{"role": "user", "content": question}]


@then('both replies hold all that the server sent, including "{words}"')
def check_replies(context, words):
    for reply, exchange in zip(context.client_replies, context.model_server.exchanges, strict=True):
        read = reply.model_dump(warnings=False)
        assert_holds(read, exchange.sent)
        assert all(word in str(read) for word in words.split(", ")), read


def assert_holds(read, sent):
    """Compare only the fields that were sent, since a client adds its own."""
    if isinstance(sent, dict):
        for key, value in sent.items():
            assert_holds(read[key], value)
    elif isinstance(sent, list):
        for read_item, sent_item in zip(read, sent, strict=True):
            assert_holds(read_item, sent_item)
    else:
        assert read == sent, f"{sent!r} was sent, and {read!r} was read"
