"""What the config decides. A reload replaces it whole."""

from msgspec import Struct

from agentd.service.layers import LayeredBounds
from agentd.settings import Settings
from ports.bundle import Ports
from ports.children import Worktrees
from ports.repositories import McpFiles
from ports.snapshots import Snapshots
from ports.telemetry import Metrics
from ports.versions import Versions


class Setup(Struct, frozen=True):
    settings: Settings
    ports: Ports
    layers: LayeredBounds
    mcp_files: McpFiles
    worktrees: Worktrees
    versions: Versions
    snapshots: Snapshots
    metrics: Metrics | None = None
