"""A safety net: the keys that agentd knows, and granted secrets, are taken out of what tools print."""

import os
import re
from collections.abc import Awaitable, Iterable

from msgspec.structs import replace

from ports.masks import KEY_MASK, Masker
from ports.sandbox import Command, Exit, OnOutput, Sandbox, SandboxStatus

_SECRET_MASK = "[secret]"
_SHORTEST = 12  # a shorter one, such as "not-needed", is no secret and turns up by chance
_LONGEST = 8192
_SHORTEST_SECRET = 4  # a value such as "1" is in any text


class Masks:
    def __init__(self, keys: Iterable[str], secrets: Iterable[str] = ()) -> None:
        # Each line too, since tools number lines, and pick them.
        pieces = (piece.strip() for secret in secrets for piece in (secret, *secret.splitlines()))
        masks = {piece: _SECRET_MASK for piece in pieces if len(piece) >= _SHORTEST_SECRET}
        masks |= {
            k: KEY_MASK for k in map(str.strip, keys) if _SHORTEST <= len(k) <= _LONGEST and k.isascii()
        }
        self._masker = Masker(masks)

    def text(self, text: str) -> str:
        return self._masker(text)

    def around(self, sandbox: Sandbox) -> Sandbox:
        """So that a key reaches neither the scratchpad nor a background job's output."""
        encoded = {os.fsencode(key): mask.encode() for key, mask in self._masker.masks.items()}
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
            if (taken := stream.feed(b"", is_last=True)) is not None:
                await taken
        return ended


class _Stream:
    """Each key has its turn as in whole text, so a short one cannot break up a longer one that is cut."""

    def __init__(self, taker: OnOutput, keys: dict[bytes, bytes]) -> None:
        self._taker, self._keys = taker, keys
        self._held = dict.fromkeys(keys, b"")  # what may be the start of each

    def feed(self, chunk: bytes, *, is_last: bool = False) -> Awaitable[None] | None:
        for key, mask in self._keys.items():
            data = (self._held[key] + chunk).replace(key, mask)
            cut = len(data) if is_last else _start_of(key, data)
            chunk, self._held[key] = data[:cut], data[cut:]
        return self._taker(chunk) if chunk else None


def _start_of(key: bytes, data: bytes) -> int:
    """Where the longest ending of `data` begins that the key starts with."""
    starts = re.compile(re.escape(key[:1])).finditer(data, max(0, len(data) - len(key) + 1))
    return next((found.start() for found in starts if key.startswith(data[found.start() :])), len(data))
