"""Finds free loopback ports, for programs that cannot pick their own."""

import secrets
import socket
from contextlib import suppress

# Below those that the system hands out, one of which another test could get before the program has started.
_PORTS = range(10_000, 32_768)


def free_port() -> int:
    for _ in range(100):
        port = secrets.choice(_PORTS)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no loopback port is free")
