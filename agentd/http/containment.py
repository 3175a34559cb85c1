"""A runtime's own cancellations, as of a task that it awaits, must not pass for the host's."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

import anyio

T = TypeVar("T")


async def contained(call: Awaitable[T]) -> T:
    """Raises RuntimeError for a cancellation that no scope around this has asked for."""
    try:
        return await call
    except (asyncio.CancelledError, BaseExceptionGroup) as error:
        await anyio.lowlevel.checkpoint_if_cancelled()
        raise RuntimeError(f"the runtime raised {type(error).__name__}") from error
