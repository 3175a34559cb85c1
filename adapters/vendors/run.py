"""One life of a CLI's process. It outlasts a step, since it waits while the loop answers its calls."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import suppress

import anyio
import structlog
from anyio import to_thread
from msgspec.structs import replace

from adapters.vendors.channel import Ask, open_channel
from adapters.vendors.cli import Prompt
from adapters.vendors.diary import Diary
from adapters.vendors.launch import Launch
from adapters.vendors.logins import Logins
from adapters.vendors.output import Output
from adapters.vendors.reader import Item
from ports.errors import AgentdError, root_cause
from ports.model import ModelError
from ports.sandbox import Command, Exit
from ports.usage import Usage

log = structlog.get_logger()

_QUEUED = 256
_EXIT_SECONDS = 10  # after its verdict, to save its session
_DIARY_SECONDS = 0.1
_LOGIN_SECONDS = 0.5
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|HEADERS", re.IGNORECASE)


class Run:
    def __init__(self, launch: Launch, before: Usage | None) -> None:
        self.launch, self.lent = launch, launch.lent
        self.reader = launch.backend.cli.reader(before)
        self.output = Output(self.reader)
        self.verdict: str | ModelError = ModelError("unavailable", "it was stopped")
        self.is_stopped = False
        self.ended = anyio.Event()  # and no process of it is left
        self._happened, self._happenings = anyio.create_memory_object_stream[Item | Ask](_QUEUED)
        self._steers, self._steered = anyio.create_memory_object_stream[bytes](_QUEUED)
        self._scope = anyio.CancelScope()
        self._logins = Logins(launch.folders)
        self._diary: Diary | None = None
        self._reading = anyio.Lock()

    @property
    def is_listening(self) -> bool:
        return not (self.is_stopped or self.ended.is_set() or self.reader.is_over or self.reader.is_hopeless)

    def steer(self, prompt: Prompt) -> None:
        """It stays unread if the CLI takes none."""
        cli = self.launch.backend.cli
        self.reader.unread += 1
        if cli.takes_steers:
            with suppress(anyio.ClosedResourceError, anyio.WouldBlock):
                self._steers.send_nowait(cli.message(prompt))

    def stop(self) -> None:
        self.is_stopped = True
        self._scope.cancel()
        self._happenings.close()

    async def next(self) -> Item | Ask | None:
        """None once it has ended."""
        try:
            return await self._happenings.receive()
        except (anyio.EndOfStream, anyio.ClosedResourceError):
            await self.ended.wait()
            return None

    async def live(self) -> None:
        """Never raises, since its task group is the service's."""
        try:
            with self._scope:
                await self._live()
            if self._scope.cancelled_caught and not self.is_stopped:  # its verdict is in
                self.verdict = self.reader.verdict(0, "")
        except Exception as error:
            cause = root_cause(error)
            if not isinstance(cause, AgentdError | OSError):
                log.error("vendor run failed", exc_info=error)
            self.verdict = ModelError("bad_request", f"it could not be run: {cause}")
        finally:
            for stream in (self._happened, self._steers, self._steered):
                stream.close()
            self.ended.set()

    async def _live(self) -> None:
        backend = self.launch.backend
        async with open_channel(self.lent, self._on_ask) as channel:
            command = await self.launch.command(
                channel.mcp if self.lent else None, channel.gate, self._logins
            )
            keys = [value for name, value in command.env.items() if _SECRET_NAME.search(name)]
            self.output = output = Output(self.reader, [channel.mcp.secret, *keys, *self._logins.secrets])
            feed = self._feed() if backend.cli.takes_steers else None
            command = replace(command, on_errors=output.feed_errors, feed=feed)
            try:
                ended = await self._run(command)
            finally:
                with anyio.CancelScope(shield=True):
                    await to_thread.run_sync(self._logins.take_back)
                    output.hide(self._logins.secrets)
            await self._tell(output.end_line())
            await self._read_diary()
            self.verdict = self.reader.verdict(ended.code, output.complaint)

    async def _run(self, command: Command) -> Exit:
        launch = self.launch
        if pattern := launch.backend.cli.diary:
            self._diary = await to_thread.run_sync(Diary, launch.folders, pattern)
        async with anyio.create_task_group() as watchers:
            if self._diary:
                watchers.start_soon(_every, _DIARY_SECONDS, self._read_diary)
            if launch.account.files:
                watchers.start_soon(_every, _LOGIN_SECONDS, self._sync_logins)
            ended = await launch.backend.sandbox.run(command, self._on_output)
            async with self._reading:  # or what has just been read would be lost
                watchers.cancel_scope.cancel()
        return ended

    async def _on_ask(self, ask: Ask) -> None:
        await self._sync_logins()  # the call may print a token that has just been refreshed
        await self._read_diary()  # for the usage of the request that led to it
        await self._tell([ask])

    async def _sync_logins(self) -> None:
        if self.launch.account.files:
            await to_thread.run_sync(self._logins.sync)
            self.output.hide(self._logins.secrets)

    async def _read_diary(self) -> None:
        if self._diary:
            async with self._reading:
                await self._tell(self.output.feed_diary(await to_thread.run_sync(self._diary.news)))

    async def _feed(self) -> AsyncIterator[bytes]:
        async for line in self._steered:
            yield line

    async def _on_output(self, chunk: bytes) -> None:
        await self._tell(self.output.feed(chunk))
        if self.reader.is_hopeless:
            self._scope.cancel()
        elif self.reader.is_over:
            self._steers.close()
            self._scope.deadline = min(self._scope.deadline, anyio.current_time() + _EXIT_SECONDS)

    async def _tell(self, happenings: Iterable[Item | Ask]) -> None:
        for happening in happenings:
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                await self._happened.send(happening)


async def _every(seconds: float, work: Callable[[], Awaitable[None]]) -> None:
    while True:
        await anyio.sleep(seconds)
        await work()
