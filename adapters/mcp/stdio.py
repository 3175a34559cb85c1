"""The stdio transport. The SDK's own starts a plain child, which no sandbox confines and a kill orphans."""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import anyio
from mcp.shared.message import SessionMessage

from adapters.mcp.launch import Launch
from adapters.mcp.mending import parsed
from adapters.mcp.wire import LARGEST_MESSAGE, Streams
from ports.sandbox import Command, Sandbox

_KEPT_BYTES, _SHOWN_CHARACTERS = 8000, 1000  # of what it last said outside the protocol
_QUEUED = 64
_MOST_WAITING = 1000  # messages, for a server that does not read its input
_FAREWELL_SECONDS = 0.5  # between the end of its input and TERM


class Child:
    def __init__(self, launch: Launch, sandbox: Sandbox, on_end: Callable[[str], None]) -> None:
        self._launch, self._sandbox, self._on_end = launch, sandbox, on_end
        self._deliver, self._incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        self._outgoing, self._collect = anyio.create_memory_object_stream[SessionMessage](_QUEUED)
        self._line, self._tail = bytearray(), bytearray()
        self._life = anyio.CancelScope(shield=True)

    @property
    def remarks(self) -> str:
        text = self._launch.secrets.hide(self._tail.decode(errors="replace")).strip()
        return f"; it last said: {text[-_SHOWN_CHARACTERS:]}" if text else ""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        with self._deliver, self._incoming, self._outgoing, self._collect:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._run)
                try:
                    yield self._incoming, self._outgoing
                finally:
                    self._outgoing.close()
                    self._incoming.close()
                    self._life.deadline = anyio.current_time() + _FAREWELL_SECONDS

    async def _run(self) -> None:
        settings = self._launch.settings
        argv = (settings.command or "", *settings.args)
        command = Command(
            argv,
            self._launch.workspace,
            settings.env,
            math.inf,
            cwd=settings.cwd,
            on_errors=self._remember,
            feed=self._feed(),
        )
        with self._deliver, self._life:
            try:
                ended = await self._sandbox.run(command, self._take)
                self._remember(bytes(self._line))
                self._on_end(f"it exited with code {ended.code}")
            except (OSError, ValueError) as error:
                self._tail.clear()  # the sandbox's own account of the same thing
                self._on_end(str(error))

    async def _feed(self) -> AsyncIterator[bytes]:
        async for sent in self._collect:
            yield sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"

    async def _take(self, chunk: bytes) -> None:
        *lines, rest = chunk.split(b"\n")
        for line in lines:
            whole, self._line = self._line + line, bytearray()
            if message := parsed(bytes(whole)):
                with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    await self._deliver.send(SessionMessage(message))
            elif whole.strip():  # a banner, or a log line in the wrong place
                self._remember(bytes(whole) + b"\n")
        self._line += rest
        if len(self._line) > LARGEST_MESSAGE:
            self._give_up(f"it sent a message of over {LARGEST_MESSAGE >> 20} MiB")
        elif self._outgoing.statistics().tasks_waiting_send > _MOST_WAITING:
            self._give_up("it does not read its input")

    def _give_up(self, reason: str) -> None:
        self._line.clear()
        self._on_end(reason)
        self._deliver.close()
        self._life.cancel()

    def _remember(self, chunk: bytes) -> None:
        self._tail += chunk
        del self._tail[: -(_KEPT_BYTES + self._launch.secrets.longest)]
