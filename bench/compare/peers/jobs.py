"""A peer's process: it reads a job from each line, and prints how much text reached it as deltas."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from typing import Any

KEY = "dummy"
SYSTEM = "You are a careful assistant. Use the tools to do what the user asks."
MOST_STEPS = 100_000


def serve(take: Callable[[Any], Awaitable[int]]) -> None:
    async def work() -> None:
        while line := await asyncio.to_thread(sys.stdin.readline):
            print(await take(json.loads(line)), flush=True)

    asyncio.run(work())
