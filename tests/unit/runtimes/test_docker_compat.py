"""The contract with the Docker SDK's private transport, against a stand-in engine on loopback."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from torchmatrix._runtimes.docker import compat

ANSWERS = {
    "/version": json.dumps({"ApiVersion": "1.41"}).encode(),
    "/v1.41/info": json.dumps({"ServerVersion": "stand-in"}).encode(),
    "/v1.41/containers/job/json": json.dumps({"Config": {"Tty": False}}).encode(),
    "/v1.41/containers/job/logs": b"\1\0\0\0\0\0\0\5line\n",
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = ANSWERS[self.path.partition("?")[0]]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_requests_reuse_our_socket_and_logs_stream_over_it(server):
    sockets = []

    def connect():
        sockets.append(socket.create_connection(server.server_address))
        return sockets[-1]

    client = compat.client_over(connect, timeout=5)
    assert client.info() == {"ServerVersion": "stand-in"}
    assert len(sockets) == 1
    assert list(client.logs("job", stream=True, follow=True)) == [b"line\n"]
    for opened in sockets:
        opened.close()
