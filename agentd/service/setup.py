"""What the config decides. A reload replaces it whole."""

from dataclasses import dataclass

from agentd.service.layers import LayeredBounds
from agentd.settings import Settings
from ports.bundle import Ports
from ports.repositories import McpFiles
from ports.telemetry import Metrics


@dataclass(frozen=True, slots=True)
class Setup:
    settings: Settings
    ports: Ports
    layers: LayeredBounds
    mcp_files: McpFiles
    metrics: Metrics | None = None
