"""A real OpenLineage receiver on loopback, which can be made unwell."""

import gzip
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=20, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(pause)
    return result


class Backend:
    """Refuses connections until it is started. `answer(event)` gives a status, or (status, headers)."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.events = []
        self.bodies = []  # Of the events, as they were sent.
        self.requests = []
        self.gets = []
        self.connections = set()
        self.answer = lambda event: 200
        self.stopping = threading.Event()
        self._server = None

    def hang(self, event):
        self.stopping.wait(60)
        return 503

    def start(self, tls=None):
        backend = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if len(body) < int(self.headers["Content-Length"]):  # The sender was killed.
                    return
                body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
                event = json.loads(body, parse_constant=lambda name: 1 / 0)  # NaN is not JSON.
                backend.requests.append((self.path, self.headers))
                backend.connections.add(self.client_address)
                answer = backend.answer(event)
                status, headers = answer if isinstance(answer, tuple) else (answer, {})
                if 200 <= status < 300:
                    backend.bodies.append(body)
                    backend.events.append(event)
                self.send_response(status)
                for name, value in {"Content-Length": "0", **headers}.items():
                    self.send_header(name, value)
                self.end_headers()

            def do_GET(self):  # The login page that a redirect leads to.
                backend.gets.append(self.path)
                self.send_response(200)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *arguments):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

            def handle_error(self, request, client_address):
                pass  # Senders that are killed leave broken connections.

        self._server = Server(("127.0.0.1", self.port), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def stop(self):
        self.stopping.set()
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()
