"""The `[a2a]` table."""

from ports.tables import Table


class PeerSettings(Table):
    url: str


class A2aSettings(Table):
    agents: dict[str, PeerSettings] = {}
