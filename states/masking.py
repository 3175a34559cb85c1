"""A safety net: the keys that agentd knows, and granted secrets, are taken out of what tools print."""

import os
import re
from collections.abc import Awaitable, Iterable

from msgspec.structs import replace

from ports.sandbox import Command, Exit, OnOutput, Sandbox, SandboxStatus

MASK, SECRET_MASK = "[key withheld]", "[secret]"
_SHORTEST = 12  # a shorter one, such as "not-needed", is no secret and turns up by chance
_LONGEST = 8192
_SHORTEST_SECRET = 4  # a value such as "1" is in any text


class Masks:
    def __init__(self, keys: Iterable[str], secrets: Iterable[str] = ()) -> None:
        # Each line too, since tools number lines, and pick them.
        pieces = (piece.strip() for secret in secrets for piece in (secret, *secret.splitlines()))
        masks = {piece: SECRET_MASK for piece in pieces if len(piece) >= _SHORTEST_SECRET}
        masks |= {k: MASK for k in map(str.strip, keys) if _SHORTEST <= len(k) <= _LONGEST and k.isascii()}
        self._masks = {
            one: masks[one] for one in sorted(masks, key=len, reverse=True)
        }  # one may hold another

    def text(self, text: str) -> str:
        for key, mask in self._masks.items():
            text = text.replace(key, mask)
        return text

    def around(self, sandbox: Sandbox) -> Sandbox:
        """So that a key reaches neither the scratchpad nor a background job's output."""
        encoded = {os.fsencode(key): mask.encode() for key, mask in self._masks.items()}
        return _MaskedSandbox(sandbox, encoded) if encoded else sandbox


class _MaskedSandbox:
    def __init__(self, sandbox: Sandbox, keys: dict[bytes, bytes]) -> None:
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
    def __init__(self, taker: OnOutput, keys: dict[bytes, bytes]) -> None:
        self.taker, self._keys = taker, keys
        self.held = b""  # may be the start of a key

    def feed(self, chunk: bytes) -> Awaitable[None] | None:
        data = self.held + chunk
        for key, mask in self._keys.items():
            data = data.replace(key, mask)
        cut = min(_start_of(key, data) for key in self._keys)
        self.held = data[cut:]
        return self.taker(data[:cut]) if cut else None


def _start_of(key: bytes, data: bytes) -> int:
    """Where the longest ending of `data` begins that the key starts with."""
    starts = re.compile(re.escape(key[:1])).finditer(data, max(0, len(data) - len(key) + 1))
    return next((found.start() for found in starts if key.startswith(data[found.start() :])), len(data))
