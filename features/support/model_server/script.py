"""What a scripted model replies, in no provider's format."""

import json
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field

ONE_PIXEL_PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


@dataclass
class Call:
    """A call of one of the program's tools. Arguments given as text are sent as they are, so they may be broken."""

    name: str
    arguments: dict | str = field(default_factory=dict)
    id: str | None = None  # None gets a unique id. An empty or repeated one is sent as it is.
    namespace: str | None = None  # Only Responses sends it.

    @property
    def arguments_text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)

    def id_or(self, default):
        return default if self.id is None else self.id


@dataclass
class Thinking:
    """Reasoning. Chat Completions sends only the text, as the `reasoning_content` of compatible providers."""

    text: str = ""  # Without text, Messages sends a `redacted_thinking` block.
    signature: str = "c2lnbmVk"  # Responses sends it as `encrypted_content`.


@dataclass
class WebSearch:
    """A search that the provider runs, in Responses or Messages."""

    query: str
    urls: Sequence[str] = ("https://example.com/",)
    failed: bool = False


@dataclass
class CodeRun:
    """Code that the provider runs, in Responses or Messages."""

    code: str
    output: str = ""
    failed: bool = False


@dataclass
class ImageGeneration:
    """An image that the provider draws, in Responses."""

    prompt: str
    base64: str = ONE_PIXEL_PNG
    failed: bool = False


@dataclass
class McpApproval:
    """The provider's request for leave to call a hosted MCP tool, in Responses."""

    name: str
    arguments: dict = field(default_factory=dict)
    server_label: str = "shop"
    id: str | None = None


@dataclass
class McpCall:
    """A hosted MCP tool that the provider calls without asking, in Responses."""

    name: str
    arguments: dict
    says: str  # Its output, or its error if it failed.
    failed: bool = False


@dataclass
class Usage:
    """Token counts. `input` includes `cached` and `cache_written`, and `output` includes `reasoning`."""

    input: int = 20
    output: int = 10
    cached: int = 0
    cache_written: int = 0
    reasoning: int = 0


@dataclass
class Reply:
    """The answer to one request. Its parts are sent in the order thinking, hosted tools, text, refusal, calls."""

    text: str | None = None
    _: KW_ONLY
    thinking: Thinking | None = None
    hosted: Sequence[WebSearch | CodeRun | ImageGeneration | McpApproval | McpCall] = ()
    calls: Sequence[Call] = ()
    refusal: str | None = None
    cut_off: bool = False  # The reply ends at the token limit.
    filtered: bool = False  # A content filter ends the reply. Messages calls that a refusal.
    usage: Usage = field(default_factory=Usage)
    service_tier: str | None = None
    model: str | None = None  # None serves the model that was asked for.
    id: str | None = None  # None gets a unique id.
    status: int = 200  # From 400 up, the API's error body is sent, with `error` as its message.
    error: str = "The scripted provider failed."
    headers: dict = field(default_factory=dict)
    delay: float = 0  # Seconds before the first byte.
    breaks: bool = False  # The connection drops halfway through the events, or through a body that is not streamed.
    fails_midway: bool = False  # Halfway through, a stream ends with the API's error event.
    raw: dict = field(default_factory=dict)  # Replaces top-level fields of the body, from which the stream is made.
    raw_events: Sequence[dict | str] | None = None  # Replaces the stream's events.


def pieces(text):
    """Split a text in two, so that a client has to join a stream's deltas."""
    middle = len(text) // 2
    return [piece for piece in (text[:middle], text[middle:]) if piece]
