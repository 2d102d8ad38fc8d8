"""An OTLP/HTTP receiver on loopback, for the spans of one trial at a time."""

import secrets
import socket
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

MAX_TRIAL_BYTES = 32 << 20


class Receiver(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._lock = threading.Lock()
        self._path: str | None = None
        self._exports: list[ExportTraceServiceRequest] = []
        self._room = 0
        self._closing = False
        self._thread = threading.Thread(target=self._serve, name="otlp-receiver", daemon=True)
        self._thread.start()

    def begin(self) -> str:
        """A new endpoint, so that neither a late export nor another process can add to this trial's spans."""
        token = secrets.token_hex(16)
        with self._lock:
            self._path, self._exports, self._room = f"/{token}/v1/traces", [], MAX_TRIAL_BYTES
        return f"http://127.0.0.1:{self.server_address[1]}/{token}"

    def end(self) -> list[ExportTraceServiceRequest]:
        with self._lock:
            exports, self._exports, self._path = self._exports, [], None
        return exports

    def accept(self, path: str, body: bytes) -> HTTPStatus:
        with self._lock:
            if path != self._path:
                return HTTPStatus.NOT_FOUND
            if len(body) > self._room:
                return HTTPStatus.REQUEST_ENTITY_TOO_LARGE
            try:
                self._exports.append(ExportTraceServiceRequest.FromString(body))
            except DecodeError:
                return HTTPStatus.BAD_REQUEST
            self._room -= len(body)
        return HTTPStatus.OK

    def close(self) -> None:
        self._closing = True
        with suppress(OSError):
            socket.create_connection(("127.0.0.1", self.server_address[1]), timeout=1).close()
        self._thread.join(1)
        self.server_close()

    def _serve(self) -> None:
        while not self._closing:  # serve_forever would wake twice a second, in each of many runners
            self.handle_request()


class _Handler(BaseHTTPRequestHandler):
    server: Receiver
    timeout = 30

    def handle(self) -> None:
        with suppress(ConnectionError):  # the CLI was killed in mid-export
            super().handle()

    def do_POST(self) -> None:
        try:
            status = self.server.accept(self.path, self._body())
        except ValueError:
            status = HTTPStatus.BAD_REQUEST
        self.send_response(status)
        self.send_header("Content-Type", "application/x-protobuf")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self._take(int(self.headers.get("Content-Length", 0)), MAX_TRIAL_BYTES)
        body = bytearray()
        while size := int(self.rfile.readline(64), 16):
            body += self._take(size, MAX_TRIAL_BYTES - len(body))
            self.rfile.readline(2)
        self.rfile.readline(2)
        return bytes(body)

    def _take(self, size: int, room: int) -> bytes:
        if not 0 <= size <= room:
            raise ValueError("the export is too large")
        return self.rfile.read(size)
