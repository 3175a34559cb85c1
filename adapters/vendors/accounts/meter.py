"""Each account's figures, asked for once however many turns want them."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import anyio

from adapters.vendors.accounts.probe import Probe, Unanswered
from adapters.vendors.accounts.roster import Entry
from adapters.vendors.accounts.usage import QUESTIONS, UsageQuestion
from adapters.vendors.cli import Cli
from ports.accounts import Quota

_KEPT_SECONDS, _FAILURE_KEPT_SECONDS = 60, 10


class Reading(NamedTuple):
    usage: tuple[Quota, ...] = ()
    unknown: str | None = None  # why there are no figures
    failed: bool = False  # there should have been some


class Meter:
    def __init__(self, probe: Probe, now: Callable[[], float]) -> None:
        self._probe, self._now = probe, now
        self._locks: dict[tuple[str, str], anyio.Lock] = defaultdict(anyio.Lock)
        self._readings: dict[tuple[str, str], tuple[float, Reading]] = {}

    async def read(self, cli: Cli, entry: Entry) -> Reading:
        if reason := _why_not_ask(cli, entry):
            return Reading(unknown=reason)
        key = cli.name, entry.name
        async with self._locks[key]:
            if kept := self._readings.get(key):
                taken, reading = kept
                if 0 <= self._now() - taken < (_FAILURE_KEPT_SECONDS if reading.failed else _KEPT_SECONDS):
                    return reading
            reading = await self._fetch(cli, entry, QUESTIONS[cli.name])
            self._readings[key] = self._now(), reading
            return reading

    def forget(self, cli: Cli, alias: str) -> None:
        self._readings.pop((cli.name, alias), None)

    async def _fetch(self, cli: Cli, entry: Entry, question: UsageQuestion) -> Reading:
        try:
            usage = question.read(await self._probe.ask(cli, entry.account, question.args), self._now())
        except Unanswered as error:
            return Reading(unknown=f"/usage failed: {error}", failed=True)
        return Reading(tuple(usage)) if usage else Reading(unknown="/usage named no limit", failed=True)


def _why_not_ask(cli: Cli, entry: Entry) -> str | None:
    if entry.problem or not entry.source:
        return "it has no usable login"
    if entry.profile.unlimited:
        return "it is set to unlimited"
    if cli.name not in QUESTIONS:
        return f"{cli.name} does not report quota"
    if any(name.endswith(("API_KEY", "_AUTH_TOKEN")) for name in entry.account.env):
        return "an API key has no windows"
    return None
