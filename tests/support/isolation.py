"""Keeps a test from any real provider: it gets a network with loopback alone, and an environment of its own."""

import ctypes
import os
import socket
import struct
import sys
from contextlib import contextmanager

_CLONE_NEWNET, _SIOCSIFFLAGS, _IFF_UP = 0x40000000, 0x8914, 1
# Nothing listens there.
_NOWHERE = "http://127.0.0.1:9"


@contextmanager
def _loopback_alone():
    """Moves this thread, and the threads and processes that it starts. Gives False if the machine doesn't allow it."""
    if sys.platform != "linux":
        yield False
        return
    import fcntl

    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as before:
        if libc.unshare(_CLONE_NEWNET):
            yield False
            return
        try:
            with socket.socket() as control:
                fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
            yield True
        finally:
            assert libc.setns(before.fileno(), _CLONE_NEWNET) == 0


@contextmanager
def isolation(monkeypatch, home):
    is_ci = bool(os.environ.get("CI"))
    for name in os.environ.keys() - {"PATH", "SYSTEMROOT", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.setenv(name, _NOWHERE)
    with _loopback_alone() as is_alone:
        assert is_alone or not is_ci, "CI must be able to make a network namespace: run as root, or under `unshare -rn`"
        yield
