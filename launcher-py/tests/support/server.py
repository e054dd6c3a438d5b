"""A loopback HTTP server whose replies a test scripts."""

import contextlib
import http.server
import select
import socket
import threading


class Server(http.server.ThreadingHTTPServer):
    """Answers requests with its replies in order, and repeats the last one. A reply is a function of the request."""

    request_queue_size = 64

    def __init__(self, *replies, tls=None):
        super().__init__(("127.0.0.1", 0), Request)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.replies = list(replies)
        self.requests = []
        self.stalling = threading.Event()
        self.resume = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.resume.set()
        self.shutdown()
        self.server_close()


class Request(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        replies = self.server.replies
        self.server.requests.append(self)
        with contextlib.suppress(OSError):  # Many tests make the client hang up.
            (replies.pop(0) if len(replies) > 1 else replies[0])(self)

    def do_CONNECT(self):
        self.do_GET()

    def begin(self, code=200, **headers):
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def log_message(self, *arguments):
        """Tests read the server's list of requests instead."""


def whole(data):
    return truncated(data, len(data))


def truncated(data, sent):
    def reply(request):
        request.begin(Content_Length=len(data))
        request.wfile.write(data[:sent])

    return reply


def unsized(data):
    def reply(request):
        request.begin()
        request.wfile.write(data)

    return reply


def endless(request):
    request.begin()
    while True:
        request.wfile.write(bytes(1 << 16))


def paused_halfway(data):
    def reply(request):
        half = len(data) // 2
        truncated(data, half)(request)
        request.server.stalling.set()
        request.server.resume.wait()
        request.wfile.write(data[half:])

    return reply


def silent(request):
    request.server.resume.wait()


def trickling(request):
    request.begin()
    while not request.server.resume.wait(0.02):
        request.wfile.write(b"x")


def status(code, **headers):
    return lambda request: request.begin(code, **headers)


def tunnel_to(server):
    """Answer CONNECT as a proxy does."""

    def reply(request):
        with socket.create_connection(server.server_address) as upstream:
            request.begin()
            peers = {request.connection: upstream, upstream: request.connection}
            while True:
                source = select.select(list(peers), [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                peers[source].sendall(data)

    return reply
