"""The metrics port, and the `[telemetry]` table."""

from typing import Protocol

from ports.tables import Table


class TelemetrySettings(Table):
    endpoint: str | None = None

    @property
    def exports(self) -> bool:
        return self.endpoint is not None


class Metrics(Protocol):
    async def render(self) -> tuple[bytes, str]:
        """Prometheus' text format, and its content type."""
