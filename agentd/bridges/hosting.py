"""A bridge on stdin and stdout ends with its input or a signal, and takes its turns with it."""

import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import nullcontext
from typing import TypeAlias

import anyio

from agentd.bridges.backend import daemon_answers, open_backend
from agentd.bridges.turns import Turns
from agentd.bridges.warden import Warden, posted
from agentd.cli.request import assumed_settings
from agentd.client._wire import Json
from ports.errors import root_cause

Serve: TypeAlias = Callable[[Turns, Json], Awaitable[None]]

_PATIENCE = 5  # seconds for the cancels to be confirmed


def host(serve: Serve, defaults: Json, standalone: bool, reconnect: float) -> int:
    """`defaults` are the parameters of turn/start that the command's flags give. Returns the exit code."""
    to_daemon = not standalone and daemon_answers()
    if to_daemon:
        defaults = {**defaults, "assume": assumed_settings()}
    # Without a daemon, a turn cannot outlive this process.
    with posted(reconnect) if to_daemon else nullcontext(Warden()) as warden:
        try:
            return anyio.run(_host, serve, defaults, to_daemon, reconnect, warden)
        except ExceptionGroup as group:
            raise root_cause(group) from None


async def _host(serve: Serve, defaults: Json, to_daemon: bool, reconnect: float, warden: Warden) -> int:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        async with open_backend(to_daemon, reconnect) as backend, anyio.create_task_group() as tasks:
            turns = Turns(backend, warden, tasks)
            code = await _serve_until_signal(serve, turns, defaults, signals)
            await turns.cancel_all(_PATIENCE)
            tasks.cancel_scope.cancel()
    return code


async def _serve_until_signal(
    serve: Serve, turns: Turns, defaults: Json, signals: AsyncIterator[signal.Signals]
) -> int:
    code = 0

    async def await_signal() -> None:
        nonlocal code
        code = 128 + await anext(signals)
        serving.cancel_scope.cancel()

    async with anyio.create_task_group() as serving:
        serving.start_soon(await_signal)
        await serve(turns, defaults)
        serving.cancel_scope.cancel()
    return code
