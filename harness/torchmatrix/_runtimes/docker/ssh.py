"""An engine's API through the `ssh` command.

The SDK's own ssh transport logs in anew for every request, may prompt, and waits for ever on a dead connection.
"""

import functools
import socket
import subprocess
import threading
from typing import Any
from urllib.parse import urlsplit

import docker
import requests.adapters
import urllib3
import urllib3.connection

from torchmatrix._base.errors import UsageError

_OPTIONS = ("BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=10", "ServerAliveCountMax=4")
_BASE_URL = "http+docker://localhost"  # what the SDK calls any Unix socket
_IDLE_CONNECTIONS = 4
_LOGIN_SECONDS = 60


def command(url: str, remote: str) -> list[str]:
    parts = urlsplit(url)
    try:
        if not parts.hostname or parts.password is not None or parts.path.strip("/"):
            raise ValueError
        login = [*(["-l", parts.username] if parts.username else []), *(["-p", str(parts.port)] if parts.port else [])]
    except ValueError:
        raise UsageError("an ssh host is written ssh://[USER@]HOST[:PORT], with no password and no path.") from None
    # Not `hostname`, which is in lower case: an alias in ssh's config may not be.
    host = parts.netloc.rpartition("@")[2].lstrip("[")[: len(parts.hostname)]
    return ["ssh", "-T", *(f"-o{option}" for option in _OPTIONS), *login, "--", host, remote]


class Tunnel(requests.adapters.HTTPAdapter):
    """Each connection is one `ssh`, which ends when its socket closes."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self._command = command(url, "docker system dial-stdio")
        self._complaint = ""
        self._ended = threading.Event()
        self._pool = urllib3.HTTPConnectionPool("localhost", maxsize=_IDLE_CONNECTIONS)
        self._pool.ConnectionCls = functools.partial(_Connection, self)  # type: ignore[assignment]

    def client(self, timeout: int) -> Any:
        with requests.Session() as session:
            session.mount(_BASE_URL, self)
            answer = session.get(f"{_BASE_URL}/version", timeout=_LOGIN_SECONDS)
        answer.raise_for_status()
        api = docker.APIClient("unix:///unused", version=answer.json()["ApiVersion"], timeout=timeout)
        api.mount(_BASE_URL, self)
        return api

    def complaint(self) -> str:
        """The last words of the `ssh` that ended last."""
        self._ended.wait(1)
        return self._complaint

    def dial(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, so that after Ctrl-C the container can still be removed.
            process = subprocess.Popen(
                self._command,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.PIPE,
                start_new_session=True,
            )

        def reap() -> None:
            self._complaint = process.communicate()[1].decode(errors="replace").strip()[-500:]
            self._ended.set()

        threading.Thread(target=reap, daemon=True).start()
        return ours

    def get_connection_with_tls_context(self, *_arguments: Any, **_options: Any) -> urllib3.HTTPConnectionPool:
        return self._pool

    get_connection = get_connection_with_tls_context  # its name before requests 2.32

    def request_url(self, request: requests.PreparedRequest, proxies: object) -> str:
        return request.path_url  # whatever proxy the variables name


class _Connection(urllib3.connection.HTTPConnection):
    def __init__(self, tunnel: Tunnel, **options: Any) -> None:
        super().__init__(**options)
        self._dial = tunnel.dial

    def connect(self) -> None:
        self.sock = self._dial()
        self.sock.settimeout(self.timeout if isinstance(self.timeout, int | float) else None)
