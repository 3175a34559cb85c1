"""Spans on their way to the collector. When it is slow or away, the oldest are dropped."""

from collections import deque
from typing import TYPE_CHECKING

import anyio
import structlog
from anyio import to_thread

from adapters.common.lazy import import_off_loop
from adapters.telemetry.collector import Collector, Delivery
from adapters.telemetry.span import Span
from ports.bell import Bell

if TYPE_CHECKING:
    from adapters.telemetry.otlp import Exporter

log = structlog.get_logger()

QUEUED_SPANS = 4096
_BATCH = 128  # with content, this stays under a collector's usual bound on a request
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 30
_LINGER_SECONDS = 0.5  # a crash loses what lingers


class Outbox:
    def __init__(self) -> None:
        self.collector: Collector | None = None
        self.dropped = 0
        self._spans: deque[Span] = deque(maxlen=QUEUED_SPANS)
        self._added = Bell()
        self._closed = anyio.Event()
        self._exporter: Exporter | None = None
        self._thread = anyio.CapacityLimiter(1)  # of its own, so that no turn waits for a thread

    def add(self, span: Span) -> None:
        if self.collector and span.trace and span.trace.is_recorded:
            self.dropped += len(self._spans) == QUEUED_SPANS
            self._spans.append(span)
            self._added.ring()

    def close(self) -> None:
        self._closed.set()
        self._added.ring()

    async def run(self) -> None:
        """Returns once it is closed and empty."""
        try:
            while self._spans or not self._closed.is_set():
                if not self._spans:
                    await self._added.wait()
                    continue
                with anyio.move_on_after(_LINGER_SECONDS if len(self._spans) < _BATCH else 0):
                    await self._closed.wait()
                await self._deliver([self._spans.popleft() for _ in range(min(_BATCH, len(self._spans)))])
        except anyio.get_cancelled_exc_class():
            log.warning("the collector did not take the last spans within telemetry.flush_timeout")
            raise
        finally:
            if self._exporter:
                self._exporter.close()

    async def _deliver(self, batch: list[Span]) -> None:
        pause = _FIRST_PAUSE
        while (delivery := await self._send(batch)) == "away":
            if self._closed.is_set():
                self._spans.clear()
                break
            with anyio.move_on_after(pause):
                await self._closed.wait()
            pause = min(pause * 2, _LONGEST_PAUSE)
        if delivery != "taken":
            self.dropped += len(batch)

    async def _send(self, batch: list[Span]) -> Delivery:
        if (collector := self.collector) is None:
            return "lost"
        try:
            if self._exporter is None or self._exporter.collector != collector:
                otlp = await import_off_loop("adapters.telemetry.otlp")
                old, self._exporter = self._exporter, await to_thread.run_sync(otlp.Exporter, collector)
                if old:
                    old.close()
            assert self._exporter is not None
            send = self._exporter.send
            return await to_thread.run_sync(send, batch, abandon_on_cancel=True, limiter=self._thread)
        except Exception as error:  # telemetry must not take the service with it
            log.warning("spans were not exported", exc_info=error)
            return "lost"
