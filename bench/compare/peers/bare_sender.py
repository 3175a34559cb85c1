"""Only sends: requests of the given sizes through aiohttp, cut from a buffer that is ready beforehand."""

import sys
import warnings
from typing import Any

import aiohttp

from .jobs import serve

warnings.simplefilter("ignore", ResourceWarning)  # aiohttp advises against large bodies


async def send(job: dict[str, Any]) -> int:
    """Each body is JSON with the prompt and one result for each earlier step, padded with spaces."""
    sizes, result = job["sizes"], f',"{job["result"]}"'.encode()
    buffer = memoryview(bytearray(b" " * max(sizes)))
    end, piece = 0, f'{{"messages":["{job["prompt"]}"'.encode()
    async with aiohttp.ClientSession() as session:
        for size in sizes:
            buffer[end : end + len(piece) + 2] = piece + b"]}"
            end, piece = end + len(piece), result
            async with session.post(f"{sys.argv[1]}/chat/completions", data=buffer[:size]) as response:
                await response.read()
    return 0


serve(send)
