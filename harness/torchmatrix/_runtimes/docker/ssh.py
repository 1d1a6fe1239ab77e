"""Reaches an engine's API through the `ssh` command.

The SDK's own ssh transport logs in anew for every request, may prompt, and waits for ever on a dead connection.
"""

import socket
import subprocess
import threading

from torchmatrix._runtimes.docker.address import ssh_command


class Tunnel:
    """Each connection is one `ssh`, which ends when its socket closes."""

    def __init__(self, url: str) -> None:
        self._command = ssh_command(url, "docker system dial-stdio")
        self._last_error = ""
        self._has_ended = threading.Event()

    def connect(self) -> socket.socket:
        our_end, ssh_end = socket.socketpair()
        with ssh_end:
            # In a session of its own, so that after Ctrl-C the container can still be removed.
            process = subprocess.Popen(
                self._command,
                stdin=ssh_end.fileno(),
                stdout=ssh_end.fileno(),
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        threading.Thread(target=self._wait_for, args=[process], daemon=True).start()
        return our_end

    def _wait_for(self, process: subprocess.Popen[bytes]) -> None:
        _, stderr = process.communicate()
        self._last_error = stderr.decode(errors="replace").strip()[-500:]
        self._has_ended.set()

    def last_error(self) -> str:
        """Return the error output of the `ssh` that ended last."""
        self._has_ended.wait(1)
        return self._last_error
