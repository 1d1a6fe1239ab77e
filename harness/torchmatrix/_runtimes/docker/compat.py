"""The one place that relies on internals of the Docker SDK, requests and urllib3.

The SDK has no public way to talk over a socket of our own. This relies on three things, which
tests/unit/runtimes/test_docker_compat.py checks: a client for a Unix socket sends everything to `_BASE_URL`, an adapter
that is mounted there replaces the SDK's, and a urllib3 pool makes its connections with `ConnectionCls`.
"""

import functools
import socket
from collections.abc import Callable
from typing import Any

import docker
import requests.adapters
import urllib3
import urllib3.connection

_BASE_URL = "http+docker://localhost"
_IDLE_CONNECTIONS = 4
_FIRST_ANSWER_SECONDS = 60

Connect = Callable[[], socket.socket]


def client_over(connect: Connect, timeout: int) -> Any:
    """Return an SDK client that calls `connect` whenever it needs a new connection to the engine."""
    adapter = _Adapter(connect)
    # The SDK would ask for the version as it is created, before the adapter can be mounted.
    with requests.Session() as session:
        session.mount(_BASE_URL, adapter)
        answer = session.get(f"{_BASE_URL}/version", timeout=_FIRST_ANSWER_SECONDS)
    answer.raise_for_status()

    client = docker.APIClient("unix:///unused", version=answer.json()["ApiVersion"], timeout=timeout)
    client.mount(_BASE_URL, adapter)
    return client


class _Adapter(requests.adapters.HTTPAdapter):
    def __init__(self, connect: Connect) -> None:
        super().__init__()
        self._pool = urllib3.HTTPConnectionPool("localhost", maxsize=_IDLE_CONNECTIONS)
        self._pool.ConnectionCls = functools.partial(_Connection, connect)  # type: ignore[assignment]

    def get_connection_with_tls_context(self, *_arguments: Any, **_options: Any) -> urllib3.HTTPConnectionPool:
        return self._pool

    get_connection = get_connection_with_tls_context  # its name before requests 2.32

    def request_url(self, request: requests.PreparedRequest, proxies: object) -> str:
        return request.path_url  # whatever proxy the variables name


class _Connection(urllib3.connection.HTTPConnection):
    def __init__(self, connect: Connect, **options: Any) -> None:
        super().__init__(**options)
        self._open_socket = connect

    def connect(self) -> None:
        self.sock = self._open_socket()
        if isinstance(self.timeout, int | float):
            self.sock.settimeout(self.timeout)
        else:
            self.sock.settimeout(None)
