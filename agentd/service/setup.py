"""What the config decides. A reload replaces it whole."""

from dataclasses import dataclass

from agentd.service.layers import LayeredBounds
from agentd.settings import Settings
from ports.bundle import Ports
from ports.telemetry import Metrics


@dataclass(frozen=True, slots=True)
class Setup:
    settings: Settings
    ports: Ports
    layers: LayeredBounds
    metrics: Metrics | None = None
