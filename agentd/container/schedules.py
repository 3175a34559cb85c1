"""Wires schedules: their tool, and the daemon's timer."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from agentd.service.service import Service
from agentd.settings import Settings
from ports.clock import Clock
from ports.journal import Journal
from ports.scene import Scene
from ports.tools import Tool

TOOL_NAMES = ("schedule",)


def check_schedules(settings: Settings) -> None:
    """Raises UsageError."""


class ScheduleTools:
    def __init__(self, settings: Settings, journal: Journal, clock: Clock) -> None:
        pass

    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        return ()


@asynccontextmanager
async def firing_schedules(service: Service, *, as_daemon: bool) -> AsyncIterator[None]:
    yield
