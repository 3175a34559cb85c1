"""The lineage port: telling the processes of agentd's own commands from its clients."""

from typing import Protocol


class Lineage(Protocol):
    async def is_own(self, pid: int) -> bool:
        """Whether a command or a hook started that process, however indirectly. A doubt means yes."""
