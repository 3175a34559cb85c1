"""A safety net: the keys that agentd knows are taken out of what tools print."""

import re
from collections.abc import Awaitable, Iterable

from msgspec.structs import replace

from ports.sandbox import Command, Exit, OnOutput, Sandbox, SandboxStatus

MASK = "[key withheld]"
_SHORTEST = 12  # a shorter one, such as "not-needed", is no secret and turns up by chance
_LONGEST = 8192


class Masks:
    def __init__(self, keys: Iterable[str]) -> None:
        usable = {key for key in map(str.strip, keys) if _SHORTEST <= len(key) <= _LONGEST and key.isascii()}
        self._keys = sorted(usable, key=len, reverse=True)  # one may hold another

    def text(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, MASK)
        return text

    def around(self, sandbox: Sandbox) -> Sandbox:
        """So that a key reaches neither the scratchpad nor a background job's output."""
        return _MaskedSandbox(sandbox, [key.encode() for key in self._keys]) if self._keys else sandbox


class _MaskedSandbox:
    def __init__(self, sandbox: Sandbox, keys: list[bytes]) -> None:
        self._sandbox, self._keys = sandbox, keys

    async def status(self) -> SandboxStatus:
        return await self._sandbox.status()

    async def run(self, command: Command, on_output: OnOutput) -> Exit:
        streams = [_Stream(taker, self._keys) for taker in (on_output, command.on_errors) if taker]
        if command.on_errors:
            command = replace(command, on_errors=streams[1].feed)
        ended = await self._sandbox.run(command, streams[0].feed)
        for stream in streams:
            if stream.held and (taken := stream.taker(stream.held)) is not None:
                await taken
        return ended


class _Stream:
    def __init__(self, taker: OnOutput, keys: list[bytes]) -> None:
        self.taker, self._keys = taker, keys
        self.held = b""  # may be the start of a key

    def feed(self, chunk: bytes) -> Awaitable[None] | None:
        data = self.held + chunk
        for key in self._keys:
            data = data.replace(key, MASK.encode())
        cut = min(_start_of(key, data) for key in self._keys)
        self.held = data[cut:]
        return self.taker(data[:cut]) if cut else None


def _start_of(key: bytes, data: bytes) -> int:
    """Where the longest ending of `data` begins that the key starts with."""
    starts = re.compile(re.escape(key[:1])).finditer(data, max(0, len(data) - len(key) + 1))
    return next((found.start() for found in starts if key.startswith(data[found.start() :])), len(data))
