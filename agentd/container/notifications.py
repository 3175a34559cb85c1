"""Wires notifications."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from agentd.service.service import Service
from agentd.settings import Settings


def check_notifications(settings: Settings, environ: Mapping[str, str]) -> None:
    """Raises UsageError."""


@asynccontextmanager
async def sending_notifications(service: Service, home: Path, *, as_daemon: bool) -> AsyncIterator[None]:
    yield
