"""The `[a2a]` table that is in force."""

from collections.abc import Mapping

from adapters.a2a.peer import Peer
from adapters.a2a.records import Handover
from ports.peers import A2aSettings


class Roster:
    def __init__(self) -> None:
        self.settings = A2aSettings()
        self.peers: dict[str, Peer] = {}

    def configure(self, settings: A2aSettings, environ: Mapping[str, str]) -> None:
        self.settings = settings
        self.peers = {name: Peer(name, table, environ) for name, table in sorted(settings.agents.items())}

    def peer_of(self, task: Handover) -> Peer | None:
        """None if that name has come to mean another agent, or this process cannot use it."""
        peer = self.peers.get(task.agent)
        return peer if peer and peer.settings.url == task.url and not peer.problem else None
