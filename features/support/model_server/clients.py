"""Real clients and framework models that talk to a `ModelServer`, with a dummy key, no retries, proxy or tracing.

`api` is "chat", "responses" or "messages". Other options go to the class that is made. Each function imports its own
package, because Behave loads every step file even where no framework is installed.
"""

import ssl

API_KEY = "dummy-key-for-the-model-server"
MODELS = {"chat": "gpt-4.1", "responses": "gpt-6.1-sol", "messages": "claude-sonnet-4-6"}


def _connection(sdk, url, asynchronous):
    make = sdk.DefaultAsyncHttpxClient if asynchronous else sdk.DefaultHttpxClient
    # The server speaks plain HTTP, and an empty context saves loading the certificates.
    http_client = make(trust_env=False, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    return {"base_url": url, "api_key": API_KEY, "max_retries": 0, "timeout": 30, "http_client": http_client}


def openai_client(server, *, asynchronous=False, **options):
    import openai

    make = openai.AsyncOpenAI if asynchronous else openai.OpenAI
    return make(**_connection(openai, f"{server.url}/v1", asynchronous) | options)


def anthropic_client(server, *, asynchronous=False, **options):
    import anthropic

    make = anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic
    return make(**_connection(anthropic, server.url, asynchronous) | options)


def langchain_model(server, api, **options):
    import langsmith

    langsmith.configure(enabled=False)
    if api == "messages":
        import anthropic as sdk
        from langchain_anthropic import ChatAnthropic as Model

        url, settings = server.url, {"max_tokens": 1024, "anthropic_proxy": None}
    else:
        import openai as sdk
        from langchain_openai import ChatOpenAI as Model

        url = f"{server.url}/v1"
        # LangChain asks for a stream's usage by default only at OpenAI's own address.
        settings = {"use_responses_api": api == "responses", "stream_usage": True, "openai_proxy": None}
        # Socket options make LangChain warn about proxy variables, which these clients ignore anyway.
        settings["http_socket_options"] = ()
    settings |= _connection(sdk, url, asynchronous=False)
    settings["http_async_client"] = _connection(sdk, url, asynchronous=True)["http_client"]
    return Model(**{"model": MODELS[api]} | settings | options)


def pydantic_ai_model(server, api, *, model=None, **options):
    if api == "messages":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        make, provider = AnthropicModel, AnthropicProvider(anthropic_client=anthropic_client(server, asynchronous=True))
    else:
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        make = {"chat": OpenAIChatModel, "responses": OpenAIResponsesModel}[api]
        provider = OpenAIProvider(openai_client=openai_client(server, asynchronous=True))
    return make(model or MODELS[api], provider=provider, **options)


def openai_agents_model(server, api, *, model=None, **options):
    import agents

    agents.set_tracing_disabled(True)
    make = {"chat": agents.OpenAIChatCompletionsModel, "responses": agents.OpenAIResponsesModel}[api]
    return make(model or MODELS[api], openai_client(server, asynchronous=True), **options)
