"""The budget port: daily caps, held against the journal's ledger."""

from datetime import UTC, datetime

from agentd.settings import Settings
from ports.clock import Clock
from ports.journal import Journal
from ports.turns import Failure, TurnSettings
from ports.usage import Usage


class DailyCaps:
    def __init__(self, settings: Settings, journal: Journal, clock: Clock) -> None:
        self._settings, self._journal, self._clock = settings, journal, clock

    def applies(self, settings: TurnSettings) -> bool:
        return bool(self._settings.limits.max_daily_cost or self._cap_of(settings.agent))

    async def exhausted(self, settings: TurnSettings, usage: Usage | None) -> Failure | None:
        if usage and usage.cost_usd is None:
            return Failure("max_daily_cost", "a step's cost is unknown, so max_daily_cost cannot be kept")
        agent = settings.agent
        spent = await self._journal.spent(datetime.fromtimestamp(self._clock.now(), UTC).date())
        for table, cap, cost in (
            ("limits", self._settings.limits.max_daily_cost, sum(spent.values())),
            (f"agents.{agent}", self._cap_of(agent), spent.get(agent, 0)),
        ):
            if cap and cost >= cap:
                message = f"today's turns have cost ${cost:g} of ${cap:g} ({table}.max_daily_cost)"
                return Failure("max_daily_cost", f"{message}; the day ends at 00:00 UTC")
        return None

    def _cap_of(self, agent: str | None) -> float | None:
        table = self._settings.agents.get(agent or "")
        return table.max_daily_cost if table else None
