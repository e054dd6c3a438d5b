"""A proxy in front of a cloud's API, which sees every request, and can hold, drop or answer one."""

import contextlib
import http.client
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOP_HEADERS = {"connection", "content-length", "transfer-encoding", "expect"}


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class Reply:
    status: int
    headers: list[tuple[str, str]]
    body: bytes
    # For a HEAD, whose length is not its body's.
    length: str | None = None


Forward = Callable[[], Reply]
# A rule answers a request, usually by forwarding it. None drops the connection.
Rule = Callable[[Request, Forward], Reply | None]


class Ambush:
    """Holds the nth request that matches until it is released: its reply if it is to land, or else the request."""

    def __init__(self, matches: Callable[[Request], object], nth: int = 1, lands: bool = True) -> None:
        self.sprung = threading.Event()
        self.released = threading.Event()
        self.request: Request | None = None
        self._matches, self._to_go, self._lands = matches, nth, lands
        self._lock = threading.Lock()

    def __call__(self, request: Request, forward: Forward) -> Reply | None:
        if not self._is_target(request):
            return forward()
        self.request = request
        reply = forward() if self._lands else None
        self.sprung.set()
        self.released.wait()
        return reply

    def _is_target(self, request: Request) -> bool:
        if not self._matches(request):
            return False
        with self._lock:
            self._to_go -= 1
            return self._to_go == 0


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(
        self,
        connect: Callable[[], http.client.HTTPConnection],
        headers: Mapping[str, str] | None = None,
        on_reply: Callable[[Request, Reply], Reply] = lambda _, reply: reply,
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.connect, self.added_headers, self.on_reply = connect, dict(headers or {}), on_reply
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.rule: Rule = lambda _, forward: forward()

    @contextlib.contextmanager
    def serving(self) -> Iterator["Proxy"]:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        with self:
            try:
                yield self
            finally:
                self.shutdown()

    @contextlib.contextmanager
    def ruled_by(self, rule: Rule) -> Iterator[None]:
        before, self.rule = self.rule, rule
        try:
            yield
        finally:
            self.rule = before


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def handle(self) -> None:
        # Clients are killed on purpose.
        with (
            contextlib.closing(self.server.connect()) as self.upstream,
            contextlib.suppress(OSError, http.client.HTTPException),
        ):
            super().handle()

    def relay(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items() if name.lower() not in HOP_HEADERS}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, headers, body)
        if "watch=true" in request.path:
            self._stream(request)
        elif reply := self.server.rule(request, lambda: self._forward(request)):
            self._begin(reply.status, [*reply.headers, ("Content-Length", reply.length or str(len(reply.body)))])
            self.wfile.write(reply.body)
        else:
            self.close_connection = True

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = relay  # noqa: N815

    def _send(self, request: Request) -> http.client.HTTPResponse:
        self.upstream.request(request.method, request.path, request.body, request.headers | self.server.added_headers)
        return self.upstream.getresponse()

    def _forward(self, request: Request) -> Reply:
        response = self._send(request)
        length = response.getheader("Content-Length") if request.method == "HEAD" else None
        return self.server.on_reply(request, Reply(response.status, _end_to_end(response), response.read(), length))

    def _stream(self, request: Request) -> None:
        response = self._send(request)
        self._begin(response.status, [*_end_to_end(response), ("Connection", "close")])
        while chunk := response.read1():
            self.wfile.write(chunk)

    def _begin(self, status: int, headers: list[tuple[str, str]]) -> None:
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()


def _end_to_end(response: http.client.HTTPResponse) -> list[tuple[str, str]]:
    return [(name, value) for name, value in response.getheaders() if name.lower() not in HOP_HEADERS]
