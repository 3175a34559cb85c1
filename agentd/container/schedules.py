"""Wires schedules: their tool, and the daemon's timer."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import anyio

from agentd.schedules.offer import is_offered, may_schedule
from agentd.service.service import Service
from agentd.settings import Settings
from ports.clock import Clock
from ports.journal import Journal
from ports.scene import Scene
from ports.schedules import TOOL_NAME
from ports.tools import Tool

TOOL_NAMES = (TOOL_NAME,)


def check_schedules(settings: Settings) -> None:
    """Raises UsageError."""
    if settings.schedules or settings.heartbeat:
        from agentd.schedules.configured import definitions

        definitions(settings, time.time())


class ScheduleTools:
    def __init__(self, settings: Settings, journal: Journal, clock: Clock) -> None:
        self._is_offered, self._journal, self._clock = is_offered(settings), journal, clock

    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        if not (self._is_offered and may_schedule(scene.settings)):
            return ()
        from adapters.schedules.tool import ScheduleTool
        from agentd.schedules.own import TurnSchedules

        return (ScheduleTool(TurnSchedules(scene, self._journal, self._clock)),)


@asynccontextmanager
async def firing_schedules(service: Service, *, as_daemon: bool) -> AsyncIterator[None]:
    async with anyio.create_task_group() as tasks:
        if as_daemon:
            from agentd.schedules.timer import Timer

            tasks.start_soon(Timer(service).keep_time)
        yield
        tasks.cancel_scope.cancel()
