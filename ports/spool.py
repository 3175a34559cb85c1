"""The spool port: a running call's latest output, kept where it outlives the process."""

from typing import Protocol


class Spool(Protocol):
    def keep(self, call_id: str, text: str) -> None:
        """Never blocks. A crash may lose the last moments."""

    def forget(self, call_id: str) -> None: ...

    async def recall(self, call_id: str) -> str:
        """Empty if nothing was kept."""
