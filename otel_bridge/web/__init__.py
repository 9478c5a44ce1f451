"""What every HTTP listener and client shares. This module loads no server library."""

import ipaddress
import socket
from functools import lru_cache
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@lru_cache(maxsize=16)
def names_loopback(host_header: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname or "")
    except ValueError:
        return False


def private_port() -> tuple[socket.socket, str]:
    """A free loopback port, and its URL. Connections to it wait until a server takes the socket."""
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    return listener, f"http://127.0.0.1:{listener.getsockname()[1]}"


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
