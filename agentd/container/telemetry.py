"""Wires traces and metrics. Until one of them is switched on, nothing of them is imported."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from agentd import __version__
from agentd.settings import Settings
from ports.journal import Journal
from ports.judge import Judge
from ports.model import Model
from ports.records import Record
from ports.telemetry import Metrics, otlp_variable

if TYPE_CHECKING:
    from adapters.telemetry.feature import Instruments


def check_telemetry(settings: Settings, environ: Mapping[str, str]) -> None:
    if settings.telemetry.endpoint or otlp_variable(environ, "ENDPOINT")[1]:
        from adapters.telemetry.collector import collector_for

        collector_for(settings.telemetry, environ, __version__)


class Telemetry:
    def __init__(self, journal: Journal, tasks: TaskGroup, *, as_daemon: bool) -> None:
        self._journal, self._tasks, self._as_daemon = journal, tasks, as_daemon
        self._made: Instruments | None = None
        self._meters: bool | None = None
        self._on: Instruments | None = None

    def configure(self, settings: Settings, environ: Mapping[str, str]) -> None:
        """Call it before `model`, `judge` and `metrics`. Raises UsageError, and then nothing has changed."""
        if self._meters is None:  # the port is bound at the start, and stays so
            self._meters = self._as_daemon and settings.http.listen is not None
        table, meter = settings.telemetry, self._meters
        wanted = meter or table.endpoint or table.trace_hosts or otlp_variable(environ, "ENDPOINT")[1]
        if wanted and self._made is None:
            from adapters.telemetry.feature import Instruments

            self._made = Instruments(self._journal, __version__)
            self._tasks.start_soon(self._made.run)
        if self._made:
            named = filter(None, (settings.model, settings.judge.model, *settings.fallback_models))
            self._made.configure(table, environ, meter=meter, models={*named, *settings.models})
        self._on = self._made if wanted else None

    @property
    def metrics(self) -> Metrics | None:
        return self._on.metrics if self._on else None

    def observe(self, session_id: str, record: Record) -> None:
        """For every stored event, in the task that stored it."""
        if self._on:
            self._on.observe(session_id, record)

    def model(self, model: Model) -> Model:
        """Give the result to the judge and to vision too, so that their calls are counted."""
        return self._on.model(model) if self._on else model

    def judge(self, judge: Judge) -> Judge:
        return self._on.judge(judge) if self._on else judge

    def close(self) -> None:
        if self._made:
            self._made.close()


@asynccontextmanager
async def open_telemetry(journal: Journal, *, as_daemon: bool = True) -> AsyncIterator[Telemetry]:
    """Leaving the block flushes, within `telemetry.flush_timeout`. Only a daemon keeps metrics."""
    async with anyio.create_task_group() as tasks:
        telemetry = Telemetry(journal, tasks, as_daemon=as_daemon)
        try:
            yield telemetry
        finally:
            telemetry.close()
