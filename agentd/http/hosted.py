"""The executions of a `Runtime`, in memory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
import structlog
from anyio.abc import TaskGroup

from agentd.http import wire
from agentd.http.containment import contained
from agentd.http.options import HostOptions
from agentd.http.runtime import Runtime
from agentd.http.wire import Checkpoint, Event, Outcome, Progress, Start
from agentd.logs import default_to_standard_logging
from ports.errors import UsageError
from ports.values import well_formed

log = structlog.get_logger()


@asynccontextmanager
async def open_hosted(runtime: Runtime, options: HostOptions) -> AsyncIterator["Hosted"]:
    """Leaving the block stops every execution, and waits for its worker."""
    default_to_standard_logging()
    async with anyio.create_task_group() as tasks:
        yield Hosted(runtime, options, tasks)
        tasks.cancel_scope.cancel()


class Hosted:
    def __init__(self, runtime: Runtime, options: HostOptions, tasks: TaskGroup) -> None:
        self.name = runtime.name
        self._runtime, self._options, self._tasks = runtime, options, tasks
        self._runs: dict[str, _Run] = {}

    async def find(self, execution_id: str) -> "_Run | None":
        return self._runs.get(execution_id)

    async def active(self) -> int:
        return sum(not run.exited.is_set() for run in self._runs.values())

    async def make_room(self, limit: int) -> bool:
        if len(self._runs) >= limit:
            self._runs.pop(next((key for key, run in self._runs.items() if run.exited.is_set()), ""), None)
        return len(self._runs) < limit

    async def begin(self, start: Start, fingerprint: str) -> bool:
        run = _Run(self._runtime, self._options, start.execution_id, fingerprint)
        self._runs[start.execution_id] = run
        self._tasks.start_soon(run.supervise, start)
        return True

    async def restore(self, execution_id: str, checkpoint: Checkpoint) -> None:
        await contained(self._runtime.restore(execution_id, checkpoint))


class _Run:
    def __init__(self, runtime: Runtime, options: HostOptions, execution_id: str, fingerprint: str) -> None:
        self.fingerprint, self.exited = fingerprint, anyio.Event()
        self._runtime, self._options, self._id = runtime, options, execution_id
        self._state: Progress | Outcome = "ACCEPTED"
        self._events: list[Event] = []
        self._changed, self._ended, self._worker = anyio.Event(), anyio.Event(), anyio.CancelScope()

    async def state(self) -> Progress | Outcome:
        return self._state

    async def events(self, after: int) -> tuple[list[Event], int]:
        return self._events[after : after + wire.PAGE_EVENTS], len(self._events)

    async def wait(self, after: int) -> None:
        if len(self._events) <= after and not self._ended.is_set():
            await self._changed.wait()

    async def stop(self) -> None:
        self._fail("EXECUTION_CANCELLED")

    async def checkpoint(self) -> Checkpoint:
        return await contained(self._runtime.checkpoint(self._id))

    async def supervise(self, start: Start) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._work, start)
            try:
                with anyio.move_on_after(self._options.timeout):
                    await self._ended.wait()
                self._fail("EXECUTION_TIMEOUT")
            finally:
                self._fail("EXECUTION_CANCELLED")  # if the host is closing
                with anyio.move_on_after(self._options.grace, shield=True):
                    await self.exited.wait()
                if not self.exited.is_set():
                    await self._force()

    async def _work(self, start: Start) -> None:
        try:
            with self._worker:
                if not self._ended.is_set():
                    self._state = "RUNNING"
                    output = await contained(self._runtime.run(start, self._emit))
                    self._end(wire.outcome_of(self._id, output, wire.now()))
        except Exception as error:
            log.error("the runtime failed", execution_id=self._id, exc_info=error)
        finally:
            self._fail("ADAPTER_FAILED")
            self.exited.set()

    async def _force(self) -> None:
        if terminate := getattr(self._runtime, "force_terminate", None):
            try:
                with anyio.fail_after(self._options.adapter_timeout, shield=True):
                    await contained(terminate(self._id))
            except Exception as error:
                log.error("force_terminate failed", execution_id=self._id, exc_info=error)

    def _emit(self, type: str, payload: Any = None) -> None:
        encoded = wire.within(wire.MAX_PAYLOAD, {} if payload is None else payload)
        if encoded is None or not wire.is_name(type, 128):
            raise UsageError("an event needs a type of 1 to 128 bytes, and a JSON payload of at most 256 KiB")
        if self._ended.is_set():
            raise UsageError("the execution has ended, and takes no more events")
        if len(self._events) >= self._options.max_events:
            raise UsageError(f"an execution has at most {self._options.max_events} events; raise max_events")
        self._events.append(Event(len(self._events) + 1, well_formed(type), encoded, wire.now()))
        self._announce()

    def _fail(self, code: str) -> None:
        self._end(wire.failure(self._id, code, wire.now()))

    def _end(self, outcome: Outcome) -> None:
        """The first outcome stands."""
        if not self._ended.is_set():
            self._state = outcome
            self._ended.set()
            self._worker.cancel()
            self._announce()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()
