"""Keeps blocking work off the event loop."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


async def in_thread(function: Callable[..., T], *arguments: object) -> T:
    """Runs blocking work, such as reading the store, off the event loop."""
    return await asyncio.get_running_loop().run_in_executor(None, function, *arguments)
