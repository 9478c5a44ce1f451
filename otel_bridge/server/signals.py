"""Passes this process's signals on to a command that runs in the foreground."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
# The terminal sends these to its whole foreground group, and so to the command already.
_FROM_KEYS = ("SIGINT", "SIGQUIT")


@contextmanager
def passing_signals(processes: list["subprocess.Popen[bytes]"]) -> Iterator[None]:
    """Signals go to the processes in the list, and no longer end this one."""

    def pass_on(number: int, frame: FrameType | None) -> None:
        if not (signal.Signals(number).name in _FROM_KEYS and _is_in_foreground()):
            for process in processes:
                process.send_signal(number)

    numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    # One that is ignored, as under nohup, stays so, and the command inherits that.
    before = {
        number: signal.signal(number, pass_on) for number in numbers if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _is_in_foreground() -> bool:
    if os.name == "nt":
        return True
    for descriptor in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
