"""The `[vendors.*]` tables."""

from typing import Literal

from pydantic import JsonValue, PositiveFloat

from ports.modes import MODES, Mode
from ports.tables import Table


class VendorSettings(Table):
    binary: str | None = None  # by default, the CLI's usual name on the daemon's PATH
    args: tuple[str, ...] = ()
    tools: Literal["lent", "native"] = "lent"
    modes: tuple[Mode, ...] = MODES
    user_mcp: bool = False
    mcp_servers: dict[str, dict[str, JsonValue]] = {}  # each in the CLI's own format
    plugin_dirs: tuple[str, ...] = ()
    settings: dict[str, JsonValue] = {}  # merged into the CLI's own settings file
    env: dict[str, str] = {}
    pass_env: tuple[str, ...] = ()  # names of the daemon's variables
    readable: tuple[str, ...] = ()
    identity: str | None = None  # an AW_AGENTS.md
    terminal: bool = False
    idle_timeout: PositiveFloat = 900

    @property
    def has_own_tools(self) -> bool:
        """Whether the CLI can act by itself, so that it must ask the gate first."""
        return self.tools == "native" or bool(self.user_mcp or self.mcp_servers or self.plugin_dirs)
