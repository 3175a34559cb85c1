"""The Runtime Interface's operations, whoever keeps the executions."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

import anyio
import msgspec
import structlog
from anyio import to_thread
from anyio.abc import TaskGroup

from agentd.http.decoding import valid_checkpoint
from agentd.http.executions import Execution, Executions
from agentd.http.options import HostOptions
from agentd.http.wire import PAGE_BYTES, Checkpoint, Event, Outcome, Refusal, Start
from ports.errors import AgentdError
from ports.values import JsonObject, well_formed

log = structlog.get_logger()

_MOST_ADAPTER_CALLS = 16
_MOST_RACES = 16  # that one start may lose to other front doors


class Host:
    def __init__(self, executions: Executions, options: Callable[[], HostOptions], tasks: TaskGroup) -> None:
        self._executions, self._options, self._tasks = executions, options, tasks
        self._admitting, self._adapter_calls = anyio.Lock(), anyio.Semaphore(_MOST_ADAPTER_CALLS)
        self._closing = False
        self._idle_streams: set[anyio.CancelScope] = set()

    def close_streams(self) -> None:
        """Each sends what there is, and ends. One without a result can be resumed."""
        self._closing = True
        for scope in self._idle_streams:
            scope.cancel()

    async def health(self, protocol: str) -> JsonObject:
        return {
            "status": "SERVING",
            "protocolVersions": [protocol],
            "adapter": self._executions.name,
            "maxConcurrent": self._options().max_concurrent,
            "activeExecutions": await self._executions.active(),
        }

    async def start(self, start: Start) -> str | None:
        """For a replay, returns the present status."""
        fingerprint = await to_thread.run_sync(start.fingerprint)
        refusal = None
        async with self._admitting:
            for _ in range(_MOST_RACES):
                if known := await self._executions.find(start.execution_id):
                    if known.fingerprint != fingerprint:
                        raise Refusal("EXECUTION_CONFLICT", "that id was started with another request")
                    return await status_of(known)
                if refusal:  # only now, since this very start may have taken the room at another host
                    raise refusal
                refusal = await self._make_room()
                if not refusal and await self._executions.begin(start, fingerprint):
                    return None
        raise Refusal("CAPACITY_EXHAUSTED", "other starts kept taking the room; try again later")

    async def _make_room(self) -> Refusal | None:
        most, retained = self._options().max_concurrent, self._options().max_retained
        if await self._executions.active() >= most:
            return Refusal("CAPACITY_EXHAUSTED", f"{most} executions are active; try again later")
        if not await self._executions.make_room(max(most, retained)):
            return Refusal("RETENTION_EXHAUSTED", "no execution can be evicted yet; try again later")
        return None

    async def execution(self, execution_id: str) -> Execution:
        if found := await self._executions.find(execution_id):
            return found
        raise Refusal("EXECUTION_NOT_FOUND", "no execution has that id; it may have been evicted")

    async def checkpoint(self, execution: Execution) -> Checkpoint:
        taken = await self._ask_adapter("CHECKPOINT", execution.checkpoint)
        return await to_thread.run_sync(valid_checkpoint, taken)

    async def restore(self, execution_id: str, checkpoint: Checkpoint) -> None:
        await self._ask_adapter("RESTORE", partial(self._executions.restore, execution_id, checkpoint))

    async def stream(self, execution: Execution, after: int) -> AsyncIterator[bytes]:
        while True:
            closing = self._closing
            state = await execution.state()  # before the events, so that the result follows them all
            events, truncated = await page_of(execution, after)
            if events:
                after = events[-1].sequence
                yield b"".join(_frame(b"event", event) for event in events)
            if truncated:
                continue
            if isinstance(state, Outcome):
                yield _frame(b"result", state)
            if closing or isinstance(state, Outcome):
                return
            if not self._closing and not await self._wait(execution, after):
                yield b": keepalive\n\n"

    async def _wait(self, execution: Execution, after: int) -> bool:
        with anyio.move_on_after(self._options().keepalive) as scope:
            self._idle_streams.add(scope)
            try:
                await execution.wait(after)
            finally:
                self._idle_streams.discard(scope)
        return not scope.cancelled_caught

    async def _ask_adapter(self, what: str, call: Callable[[], Awaitable[Any]]) -> Any:
        """In a task of its own, so that an adapter which ignores its cancellation cannot hold the answer."""
        limit = self._options().adapter_timeout
        deadline, done = anyio.current_time() + limit, anyio.Event()
        answer: Any = None

        async def ask() -> None:
            nonlocal answer
            with anyio.CancelScope(deadline=deadline):
                async with self._adapter_calls:
                    try:
                        answer = await call()
                    except Exception as error:
                        answer = error
                done.set()

        self._tasks.start_soon(ask)
        with anyio.CancelScope(deadline=deadline):
            await done.wait()
        if not done.is_set():
            raise Refusal(f"{what}_TIMEOUT", f"the runtime took over {limit:g} s")
        if isinstance(answer, AgentdError):
            raise Refusal(f"{what}_FAILED", well_formed(str(answer)))
        if isinstance(answer, Exception):
            log.error(f"a {what.lower()} failed", exc_info=answer)
            raise Refusal(f"{what}_FAILED", "the runtime failed; the host's log says why")
        return answer


async def status_of(execution: Execution) -> str:
    state = await execution.state()
    return state.status if isinstance(state, Outcome) else state


async def page_of(execution: Execution, after: int) -> tuple[list[Event], bool]:
    """With whether more exist."""
    events, last = await execution.events(after)
    size = 1
    for count, event in enumerate(events):
        size += len(msgspec.json.encode(event)) + 1
        if size > PAGE_BYTES:
            return events[:count], True
    return events, bool(events) and events[-1].sequence < last


def _frame(kind: bytes, value: Event | Outcome) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (kind, msgspec.json.encode(value))
