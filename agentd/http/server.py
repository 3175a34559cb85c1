"""The Runtime Interface on a listening socket."""

import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio

from agentd.http.addresses import is_loopback
from agentd.http.executions import Executions
from agentd.http.guest import hosting
from agentd.http.host import Host
from agentd.http.options import HostOptions
from agentd.http.routes import Routes
from ports.telemetry import Metrics


@asynccontextmanager
async def serving(
    executions: Executions,
    listener: socket.socket,
    options: Callable[[], HostOptions],
    metrics: Callable[[], Metrics | None] = lambda: None,
) -> AsyncIterator[None]:
    """`options` and `metrics` are asked at each use, so they can change."""
    async with anyio.create_task_group() as adapter_calls:
        host = Host(executions, options, adapter_calls)
        routes = Routes(host, options, metrics, on_loopback=is_loopback(listener.getsockname()[0]))
        async with hosting(routes, listener, options):
            try:
                yield
            finally:
                host.close_streams()
        adapter_calls.cancel_scope.cancel()
