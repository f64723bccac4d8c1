"""Serves a script over HTTP and keeps every exchange."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import urlsplit

from . import chat, messages, responses
from .script import Reply

APIS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "messages"}
FORMATS = {"chat": chat, "responses": responses, "messages": messages}


@dataclass
class Request:
    """What the server saw."""

    number: int  # From 1, in order of arrival.
    api: str  # "chat", "responses" or "messages".
    headers: dict  # The names are in lower case.
    body: dict

    @property
    def streamed(self):
        return bool(self.body.get("stream"))

    @property
    def tool_results(self):
        """The content of each tool result in the request, as it was sent."""
        return FORMATS[self.api].tool_results(self.body)


@dataclass
class Exchange:
    """One request and its answer."""

    request: Request
    reply: Reply
    sent: dict  # The whole body in the form that is not streamed, even if the stream was ended early.
    events: list | None  # The events served, if the answer was a stream.


class ModelServer:
    """Answers from a list of replies, in order, or from a function of the `Request`, which threads may call at once.

    A script that runs out or raises gives the client a 400, and `stop` raises too, in case a framework hid that.
    """

    def __init__(self, script):
        self.script = script
        self._exchanges = []
        self._faults = []
        self._numbers = count(1)
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    @property
    def exchanges(self):
        """The exchanges in order of arrival. Each is here before its first byte is sent."""
        return sorted(self._exchanges, key=lambda exchange: exchange.request.number)

    def start(self):
        self._http = _HttpServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        return self

    def stop(self):
        self._stopping.set()
        self._http.shutdown()
        self._http.server_close()
        if self._faults:
            raise AssertionError(f"The model server's script failed: {self._faults[0]!r}") from self._faults[0]

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    def _answer(self, api, headers, body):
        with self._lock:
            request = Request(next(self._numbers), api, headers, body)
        try:
            exchange = _render(request, self._reply_to(request))
        except Exception as fault:
            self._faults.append(fault)
            exchange = _render(request, Reply(status=400, error=f"The script failed: {fault!r}"))
        self._exchanges.append(exchange)
        self._stopping.wait(exchange.reply.delay)
        return exchange

    def _reply_to(self, request):
        if callable(self.script):
            return self.script(request)
        if request.number > len(self.script):
            raise LookupError(f"request {request.number} came, but the script has {len(self.script)} replies")
        return self.script[request.number - 1]


def _render(request, reply):
    wire = FORMATS[request.api]
    if reply.status >= 400:
        return Exchange(request, reply, wire.error(reply.status, reply.error) | reply.raw, events=None)
    sent = wire.body(reply, request) | reply.raw
    if not request.streamed:
        if reply.fails_midway or reply.raw_events is not None:
            raise ValueError("fails_midway and raw_events need a streamed request")
        return Exchange(request, reply, sent, events=None)
    events = list(wire.events(sent, request) if reply.raw_events is None else reply.raw_events)
    if reply.breaks or reply.fails_midway:
        events = events[: len(events) // 2]
    if reply.fails_midway:
        events.append(wire.error_event(reply.error, len(events)))
    return Exchange(request, reply, sent, events)


def _frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


class _HttpServer(ThreadingHTTPServer):
    # The default of five makes parallel calls wait a second to connect.
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        api = APIS.get(urlsplit(self.path).path)
        if api is None:
            self.send_error(404, f"The model server has only {', '.join(APIS)}")
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        exchange = self.server.owner._answer(api, headers, json.loads(content))
        # A client may time out or abandon a stream.
        with suppress(ConnectionError):
            if exchange.events is None:
                self._send_body(exchange)
            else:
                self._send_stream(exchange)

    def _send_body(self, exchange):
        content = json.dumps(exchange.sent).encode()
        self._send_head(exchange, {"content-type": "application/json", "content-length": len(content)})
        self.wfile.write(content[: len(content) // 2] if exchange.reply.breaks else content)

    def _send_stream(self, exchange):
        self._send_head(exchange, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for frame in map(_frame, exchange.events):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(frame), frame))
        if not exchange.reply.breaks:
            self.wfile.write(b"0\r\n\r\n")

    def _send_head(self, exchange, headers):
        self.send_response(exchange.reply.status)
        id_header = "request-id" if exchange.request.api == "messages" else "x-request-id"
        # With no connection kept open, one async client can serve several event loops.
        usual = {"connection": "close", id_header: f"req_{exchange.request.number}"}
        for name, value in (usual | headers | exchange.reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *arguments):
        pass
