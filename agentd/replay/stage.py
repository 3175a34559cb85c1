"""What the turns of one replay share: above all, the one way to stop."""

from dataclasses import dataclass, field
from typing import NoReturn

import anyio

from agentd.replay.findings import Divergence
from agentd.replay.terms import Terms
from ports.errors import UsageError


@dataclass(slots=True)
class Stage:
    terms: Terms
    finding: Divergence | UsageError | None = None
    halted: anyio.Event = field(default_factory=anyio.Event)
    notes: dict[str, None] = field(default_factory=dict)
    turns: int = 0
    steps: int = 0
    calls: int = 0

    def halt(self, finding: Divergence | UsageError) -> None:
        """The first finding stands."""
        self.finding = self.finding or finding
        self.halted.set()

    async def stop_here(self, finding: Divergence | UsageError) -> NoReturn:
        self.halt(finding)
        await until_cancelled()

    async def hold_if_halted(self) -> None:
        """Before each effect. The loop has stored all that went before, so that has been compared."""
        if self.finding:
            await until_cancelled()

    def note(self, text: str) -> None:
        self.notes[text] = None


async def until_cancelled() -> NoReturn:
    while True:
        await anyio.sleep_forever()
