"""Traces and metrics, as the parts that plug into the service."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import anyio

from adapters.telemetry.collector import collector_for
from adapters.telemetry.outbox import Outbox
from adapters.telemetry.span import Span
from adapters.telemetry.timed import PLACE, Place, Stopwatch, TimedJudge, TimedModel
from adapters.telemetry.timelines import Timelines
from ports import events
from ports.errors import require_extra
from ports.journal import Journal
from ports.judge import Judge
from ports.model import Model
from ports.records import Record
from ports.telemetry import TelemetrySettings

if TYPE_CHECKING:
    from adapters.telemetry.metrics import PrometheusMetrics

_IN_THE_TURNS_TASK = (events.TurnStarted, events.TurnResumed, events.ModelReplied, events.ToolDecided)


class Instruments:
    def __init__(self, journal: Journal, version: str) -> None:
        self.metrics: PrometheusMetrics | None = None
        self._journal, self._version = journal, version
        self._settings = TelemetrySettings()
        self._outbox = Outbox()
        self._timelines = Timelines(journal, self._take)
        self._stopwatch = Stopwatch(journal, self._take)
        self._life = anyio.CancelScope(shield=True)  # the last spans go out even if the service is cancelled

    def configure(
        self, settings: TelemetrySettings, environ: Mapping[str, str], *, meter: bool, models: Collection[str]
    ) -> None:
        """Raises UsageError, and then nothing has changed."""
        collector = collector_for(settings, environ, self._version)
        self.metrics = (self.metrics or self._new_metrics()) if meter else None
        if self.metrics:
            self.metrics.models.configured = models
        self._settings, self._outbox.collector = settings, collector
        self._timelines.content = settings.content

    def observe(self, session_id: str, record: Record) -> None:
        if isinstance(record.event, _IN_THE_TURNS_TASK):
            PLACE.set(Place(session_id, record.event.turn_id))
        if self.metrics:
            self.metrics.count(record)
        self._timelines.observe(session_id, record)

    def model(self, model: Model) -> Model:
        return TimedModel(model, self._stopwatch, self._settings.trace_hosts)

    def judge(self, judge: Judge) -> Judge:
        return TimedJudge(judge, self._stopwatch)

    async def run(self) -> None:
        with self._life:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._outbox.run)
                await self._timelines.run()
                self._outbox.close()

    def close(self) -> None:
        """`run` then sends what is left, for a bounded time."""
        self._timelines.close()
        self._life.deadline = anyio.current_time() + self._settings.flush_timeout

    def _take(self, span: Span) -> None:
        if not self._settings.content:  # a reload may have turned it off since the turn began
            span.content, span.message = {}, None
        self._outbox.add(span)
        if self.metrics:
            self.metrics.measure(span)

    def _new_metrics(self) -> "PrometheusMetrics":
        require_extra("prometheus_client", "http", "http.listen")
        from adapters.telemetry.metrics import PrometheusMetrics

        return PrometheusMetrics(
            self._journal, self._version, lambda: self._outbox.dropped + self._timelines.dropped
        )
