"""Interpreter and allocator settings for the processes that are ours alone. Library code never calls this."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def collect_garbage_rarely() -> None:
    """Reading telemetry makes many short-lived objects and few cycles, so frequent collections only cost time."""
    gc.freeze()
    gc.set_threshold(50_000)


def reuse_freed_memory() -> None:
    """Call it before any thread starts.

    glibc would hand each export's buffers back to the kernel, and pay a page fault for every 4 KiB of the next.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_TRIM_THRESHOLD, 128 << 20), (_M_MMAP_THRESHOLD, 32 << 20), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
