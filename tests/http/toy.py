"""A host process whose runtime does what an execution's input or id says."""

import asyncio
import datetime
import sys

import anyio

from agentd.api import Checkpoint, HostOptions, UsageError, serve_runtime


class Toy:
    name = "toy"

    def __init__(self):
        self.forced, self.released, self.said = [], {}, {}

    async def run(self, start, emit):
        asked = start.input
        for _ in range(asked.get("events", 1)):
            emit("step", {"text": "x" * asked.get("size", 1)})
        if asked.get("stubborn"):
            self.released[start.execution_id] = anyio.Event()
            with anyio.CancelScope(shield=True):
                await self.released[start.execution_id].wait()
            try:
                emit("late")
            except UsageError as error:
                self.said[start.execution_id] = str(error)
        if asked.get("blockUntilStopped"):
            await anyio.sleep_forever()
        if asked.get("raise"):
            raise RuntimeError("a private detail")
        if asked.get("cancelled"):
            raise asyncio.CancelledError
        outputs = {"missing": None, "nan": float("nan"), "object": object(), "large": "x" * (2 << 20)}
        return outputs.get(asked.get("output"), {"goal": start.goal})

    async def checkpoint(self, execution_id):
        await self._misbehave(execution_id)
        return {
            "blank": Checkpoint(" ", {}),
            "large": Checkpoint("toy/v1", "x" * (2 << 20)),
            "timeless": Checkpoint("toy/v1", {}, datetime.datetime.min.replace(tzinfo=datetime.UTC)),
        }.get(execution_id, Checkpoint("toy/v1", {"forced": self.forced, "said": self.said}))

    async def restore(self, execution_id, checkpoint):
        await self._misbehave(execution_id)
        if execution_id in self.released:
            self.released[execution_id].set()

    async def force_terminate(self, execution_id):
        self.forced.append(execution_id)

    async def _misbehave(self, execution_id):
        if execution_id == "slow":
            await anyio.sleep(600)
        if execution_id == "deaf":
            with anyio.CancelScope(shield=True):
                await anyio.sleep(600)
        if execution_id == "cancelled":
            (task := asyncio.create_task(anyio.sleep_forever())).cancel()
            await task
        if execution_id == "broken":
            raise RuntimeError("a private detail")


async def main(token, options):
    async with serve_runtime(Toy(), "127.0.0.1:0", HostOptions(token=token, **options)) as url:
        print(url, flush=True)
        await anyio.sleep_forever()


if __name__ == "__main__":
    anyio.run(main, sys.argv[1], {"adapter_timeout": 0.25, "grace": 0.01, "keepalive": 0.02})
