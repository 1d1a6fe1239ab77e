"""Stands where xdist expects a worker's interpreter, and hands its pipes to the fork server.

It is run as a script, with no site-packages: `shim.py SERVER_FOLDER ROLE OUTPUT_FOLDER SLOT`.
"""

from __future__ import annotations

import json
import os
import socket
import sys

SOCKET_NAME = "server"


def main() -> None:
    server_folder, role, folder, slot = sys.argv[1:5]
    request = {"role": role, "folder": folder, "slot": int(slot), "cwd": os.getcwd(), "env": dict(os.environ)}
    os.chdir(server_folder)  # a socket's path may hold only about 100 bytes
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(SOCKET_NAME)
        socket.send_fds(link, [b"."], [0, 1])
        link.sendall(json.dumps(request).encode() + b"\n")
        link.recv(1)  # returns once the process and all its descendants are gone


if __name__ == "__main__":
    main()
