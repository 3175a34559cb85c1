"""The choice of account."""

import math
import time
from collections.abc import Callable

import structlog
from anyio import to_thread

from adapters.vendors.account import Account
from adapters.vendors.accounts.limits import Hold, hold_on, quota_for
from adapters.vendors.accounts.marks import Marks
from adapters.vendors.accounts.meter import Meter
from adapters.vendors.accounts.probe import Probe
from adapters.vendors.accounts.resets import LONGEST_WAIT, reset_in
from adapters.vendors.accounts.roster import Entry, Roster, Rosters
from adapters.vendors.cli import Cli
from ports.accounts import Spent
from ports.model import ModelError
from ports.model_choice import ModelChoice

log = structlog.get_logger()

REFUSED = "a run found it spent"
_SHORTEST_REST = 60
_LONGEST_PAUSE = 300  # a rate limit that lasts longer is a spent allowance
_UNKNOWN_REST = 900  # when nothing says for how long


class AccountPool:
    def __init__(self, rosters: Rosters, probe: Probe, now: Callable[[], float] = time.time) -> None:
        self.rosters, self.probe, self.now = rosters, probe, now
        self.meter, self.marks = Meter(probe, now), Marks(probe.agentd_home)
        self._avoided: dict[tuple[str, str], float] = {}  # until then, used only for want of another

    async def choose(self, cli: Cli, model: ModelChoice) -> Account:
        roster = await self.rosters.of(cli)
        if not roster.is_configured:
            return roster.entries[0].account
        return (await self._best(cli, roster, _bare(model))).account

    async def spent(self, cli: Cli, model: ModelChoice, account: Account, error: ModelError) -> bool:
        roster = await self.rosters.of(cli)
        entry = next((entry for entry in roster.entries if entry.name == account.name), None)
        if not (roster.is_configured and entry):
            return False
        await self._note(cli, entry, _bare(model), error)
        try:
            following = await self._best(cli, roster, _bare(model))
        except ModelError:
            return False  # so the turn reports the vendor's own words
        # After a passing limit the loop's own wait serves better than another account that has one.
        return following is not entry and (error.kind == "quota" or not self._is_avoided(cli, following))

    async def _best(self, cli: Cli, roster: Roster, model: str) -> Entry:
        holds: dict[str, Hold] = {}
        doubtful: list[Entry] = []
        for entry in (entry for entry in roster.candidates if not entry.problem):
            marks = await to_thread.run_sync(self.marks.of, cli.name, entry.name, self.now())
            if model in marks:
                holds[entry.name] = Hold(REFUSED, marks[model])
                continue
            reading = await self.meter.read(cli, entry)
            if hold := hold_on(quota_for(model, reading.usage), entry.profile.thresholds):
                holds[entry.name] = hold
            elif reading.failed or self._is_avoided(cli, entry):
                doubtful.append(entry)
            else:
                return entry
        if doubtful:
            return min(doubtful, key=lambda entry: self._is_avoided(cli, entry))
        raise self._refusal(cli, roster, model, holds)

    async def _note(self, cli: Cli, entry: Entry, model: str, error: ModelError) -> None:
        now = self.now()
        until = now + error.retry_after if error.retry_after else reset_in(str(error), now)
        if error.kind == "rate_limit" and (until or now) - now <= _LONGEST_PAUSE:
            self._avoided[cli.name, entry.name] = max(until or 0, now + _SHORTEST_REST)
            return
        self.meter.forget(cli, entry.name)
        if until is None:
            hold = hold_on(quota_for(model, (await self.meter.read(cli, entry)).usage), {})
            until = (hold and hold.until) or now + _UNKNOWN_REST
        mark = Spent(model, int(min(max(until, now + _SHORTEST_REST), now + LONGEST_WAIT)))
        try:
            await to_thread.run_sync(self.marks.put, cli.name, entry.name, mark, now)
        except OSError as failure:
            log.warning("cannot record a spent account", cli=cli.name, account=entry.name, error=str(failure))
            self._avoided[cli.name, entry.name] = mark.until

    def _is_avoided(self, cli: Cli, entry: Entry) -> bool:
        return self._avoided.get((cli.name, entry.name), 0) > self.now()

    def _refusal(self, cli: Cli, roster: Roster, model: str, holds: dict[str, Hold]) -> ModelError:
        soonest = sorted(holds.items(), key=lambda pair: pair[1].until or math.inf)
        reasons = [f"{name}: {hold}" for name, hold in soonest]
        reasons += [f"{entry.name}: {entry.problem}" for entry in roster.candidates if entry.problem]
        if not soonest:
            return ModelError("auth", f"{cli.name} has no usable account ({'; '.join(reasons)})")
        until = soonest[0][1].until
        message = f"{cli.name} has no account with quota for {model} ({'; '.join(reasons)})"
        return ModelError("quota", message, retry_after=max(until - self.now(), 0) if until else None)


def _bare(model: ModelChoice) -> str:
    return model.name.partition("/")[2]
