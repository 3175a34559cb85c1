"""What an account's figures mean for a model."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import NamedTuple

from ports.accounts import Limit, Quota


class Hold(NamedTuple):
    """Why an account is not used for now."""

    reason: str
    until: int | None

    def __str__(self) -> str:
        if self.until is None:
            return self.reason
        return f"{self.reason}, until {datetime.fromtimestamp(self.until, UTC):%Y-%m-%d %H:%M} UTC"


def quota_of(model: str, limits: Sequence[Limit]) -> Quota:
    tightest = min(limits, key=lambda limit: (limit.remaining, -(limit.refresh_date or 0)))
    return Quota(model, tightest.remaining, tightest.refresh_date, tuple(limits))


def quota_for(model: str, usage: Iterable[Quota]) -> Quota | None:
    by_glob = {quota.model: quota for quota in usage}
    return by_glob[glob] if (glob := _closest(model.lower(), by_glob)) else None


def threshold_of(limit: str, thresholds: Mapping[str, float]) -> float:
    return thresholds[glob] if (glob := _closest(limit, thresholds)) else 0


def hold_on(quota: Quota | None, thresholds: Mapping[str, float]) -> Hold | None:
    limits = quota.limits if quota else ()
    reached = [limit for limit in limits if limit.remaining <= threshold_of(limit.name, thresholds)]
    if not reached:
        return None
    last = max(reached, key=lambda limit: limit.refresh_date or math.inf)
    if not last.remaining:
        return Hold(f"its {last.name} limit is spent", last.refresh_date)
    left, kept = last.remaining * 100, threshold_of(last.name, thresholds) * 100
    return Hold(
        f"its {last.name} limit has {left:.3g}% left, and {kept:.3g}% is kept back", last.refresh_date
    )


def _closest(name: str, globs: Iterable[str]) -> str | None:
    """The name itself, or else the longest glob that matches, or else `*`."""
    matching = [glob for glob in globs if glob == name or fnmatchcase(name, glob)]
    return max(matching, key=lambda glob: (glob == name, glob != "*", len(glob)), default=None)
