"""A scripted model provider on loopback: Chat Completions, Responses and Messages, each streamed or not.

    from support.model_server import Call, ModelServer, Reply, clients

    script = [Reply(calls=[Call("weather", {"city": "Oslo"})]), Reply("It rains.")]
    with ModelServer(script) as server:
        model = clients.langchain_model(server, "responses")  # Or "chat", or "messages".
        create_agent(model, [weather]).invoke({"messages": "Is it dry?"})
    server.exchanges[1].request.body  # What the server saw.
    server.exchanges[1].sent  # What it answered, in the form that is not streamed.

In a step, write `server = ModelServer(script).start()` and `context.add_cleanup(server.stop)`. Where requests come in
no fixed order, the script is a function: `lambda request: Reply("Done" if request.tool_results else "Not yet")`.

The `.stream()` helpers of `openai` raise on a reply that is cut off or filtered, and in Responses on a repeated call
id. Read those with `create(stream=True)`.
"""

from . import clients
from .script import Call, CodeRun, ImageGeneration, McpApproval, McpCall, Reply, Thinking, Usage, WebSearch
from .server import Exchange, ModelServer, Request

__all__ = [
    "Call",
    "CodeRun",
    "Exchange",
    "ImageGeneration",
    "McpApproval",
    "McpCall",
    "ModelServer",
    "Reply",
    "Request",
    "Thinking",
    "Usage",
    "WebSearch",
    "clients",
]
