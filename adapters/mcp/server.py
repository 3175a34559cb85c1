"""One server's life: started when wanted, restarted when it dies, and stopped when idle."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import anyio
import structlog
from anyio.abc import TaskGroup

from adapters.common.lazy import import_off_loop
from adapters.mcp.launch import Launch
from adapters.mcp.listing import Listing
from adapters.mcp.wire import UNKNOWN
from ports.mcp import McpSettings
from ports.tools import ToolError
from ports.values import JsonObject

if TYPE_CHECKING:
    from adapters.mcp.connection import Connection

log = structlog.get_logger()

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 60.0
_HEALTHY_SECONDS = 30  # a server that lived so long starts its back-off afresh
_PAUSE_TO_SIT_OUT = 2  # a call fails at once if the next start is further off
_RELIST_SECONDS = 0.5  # between two listings
_LAST_WORDS_SECONDS = 1  # for calls to get their own errors, when a connection ends
_MOST_TIMEOUTS = 2  # in a row, before the server is taken to be stuck


class Server:
    def __init__(self, launch: Launch, settings: McpSettings, tasks: TaskGroup) -> None:
        self.launch, self.settings, self._tasks = launch, settings, tasks
        self.name = launch.declared.name
        self.listing: Listing | None = None  # outlives a connection, so that requests keep their prefix
        self.problem: str | None = None  # why it last failed, until it is ready again
        self.last_wanted = self._first_wanted = anyio.current_time()
        self.calls = 0  # that are running, or waiting for it to start
        self._connection: Connection | None = None  # while it is ready
        self._life: anyio.CancelScope | None = None
        self.retired = False
        self._awaited_since: float | None = None  # by calls, while it is not ready
        self._failures = self._timeouts = 0
        self._next_start = 0.0
        self._changed = anyio.Event()

    def want(self) -> None:
        self.last_wanted = anyio.current_time()
        if self._life is None and not self.retired:
            self._life = anyio.CancelScope()
            self._tasks.start_soon(self._live, self._life)
        self._set_deadline()

    def adopt(self, settings: McpSettings) -> None:
        self.settings = settings
        self._set_deadline()

    def retire(self) -> None:
        """For good, once its running calls have ended."""
        self.retired = True
        self._announce()
        self._set_deadline()

    async def until_listed(self) -> None:
        """All turns together wait `mcp.wait` at most."""
        with anyio.move_on_at(self._first_wanted + self.settings.wait):
            await self._until(lambda: bool(self.listing or self.problem or self.retired))

    async def call(self, tool: str, arguments: JsonObject, traceparent: str | None) -> JsonObject:
        """Raises ToolError."""
        self.calls += 1
        try:
            await self._check_trust()
            self.want()
            connection = await self._ready()
            timeout = self.launch.settings.call_timeout or self.settings.call_timeout
            with anyio.move_on_after(timeout):
                result = await connection.call(tool, arguments, traceparent)
                self._timeouts = 0
                return result
            self._timeouts += 1
            if self._timeouts >= _MOST_TIMEOUTS and self.calls == 1:
                connection.end("it stopped answering")
            raise ToolError(
                f"The MCP server {self.name} did not answer in {timeout:g} seconds, and was told to cancel. "
                + UNKNOWN
            )
        finally:
            self.calls -= 1
            self.last_wanted = anyio.current_time()
            self._set_deadline()
            self._announce()

    async def _ready(self) -> "Connection":
        failures = self._failures + (self._connection is not None)  # one that has just ended is no attempt

        def is_settled() -> bool:
            far_off = self._next_start > anyio.current_time() + _PAUSE_TO_SIT_OUT
            return bool(self._usable() or self.retired or far_off or self._failures > failures)

        if self._awaited_since is None and not self._usable():
            self._awaited_since = anyio.current_time()
        with anyio.move_on_at((self._awaited_since or 0) + self.settings.wait):  # for all calls together
            await self._until(is_settled)
        if self.retired:
            raise ToolError(f"Not run: the MCP server {self.name} has been changed or withdrawn.")
        if connection := self._usable():
            return connection
        raise ToolError(f"Not run: the MCP server {self.name} is down: {self.problem or 'it is starting'}")

    async def _check_trust(self) -> None:
        if not await self.launch.declared.is_trusted():
            self.retire()

    def _usable(self) -> "Connection | None":
        return self._connection if self._connection and not self._connection.ended else None

    def _set_deadline(self) -> None:
        if self._life:
            idle = 0 if self.retired else self.last_wanted + self.settings.idle_timeout
            self._life.deadline = math.inf if self.calls else idle

    async def _live(self, life: anyio.CancelScope) -> None:
        pause = _FIRST_PAUSE
        with life:
            while True:
                await self._check_trust()
                if self.retired:
                    break
                began = anyio.current_time()
                was_ready = await self._serve()
                if was_ready and anyio.current_time() - began > _HEALTHY_SECONDS:
                    pause = _FIRST_PAUSE
                self._next_start, pause = anyio.current_time() + pause, min(pause * 2, _LONGEST_PAUSE)
                self._failures += 1
                self._connection = None
                self._announce()
                log.warning("MCP server failed", server=self.name, problem=self.problem, turn_is_told=True)
                await anyio.sleep_until(self._next_start)
        self._life, self._connection, self._next_start, self._awaited_since = None, None, 0.0, None
        if self.calls or anyio.current_time() < self.last_wanted + self.settings.idle_timeout:
            self.want()  # it was wanted again while it was stopping

    async def _serve(self) -> bool:
        """Until the connection fails. Returns whether it had become ready."""
        try:
            module = await import_off_loop("adapters.mcp.connection")
        except Exception as error:
            self.problem = f"the MCP library cannot be loaded: {error}"
            return False
        connection: Connection = module.Connection(self.launch)
        timeout = self.settings.start_timeout
        try:
            async with connection.open():
                # Failures are explained in here, or the exit that closing brings would pass for the cause.
                try:
                    with anyio.move_on_after(timeout) as starting:
                        await self._use(connection, starting)
                    late = f"it did not start in {timeout:g} seconds"
                    self.problem = connection.explain(late if starting.cancelled_caught else "it has ended")
                except Exception as error:
                    self.problem = connection.explain(error)
                finally:
                    connection.end("it was stopped")
        except Exception as error:
            self.problem = connection.explain(error)
        return self._connection is connection

    async def _use(self, connection: "Connection", starting: anyio.CancelScope) -> None:
        await connection.greet()
        listing = await connection.list_tools()
        if connection.news.is_set() and not connection.ended:  # many add tools right after the handshake
            listing = await connection.list_tools()
        starting.deadline = math.inf
        self.listing, self._connection, self.problem, self._timeouts = listing, connection, None, 0
        self._awaited_since = None
        self._announce()
        while True:
            await connection.news.wait()
            if connection.ended:
                break
            await self._list_again(connection)
        with anyio.move_on_after(_LAST_WORDS_SECONDS):
            await self._until(lambda: not connection.calls)

    async def _list_again(self, connection: "Connection") -> None:
        try:
            with anyio.fail_after(self.settings.start_timeout):
                self.listing = await connection.list_tools()
        except Exception as error:  # the old list stands, and so do the calls that are running
            log.warning("MCP server did not list its tools", server=self.name, why=connection.explain(error))
        if not connection.ended:
            await anyio.sleep(_RELIST_SECONDS)

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._changed.wait()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()
