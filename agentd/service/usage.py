"""What was spent over a range of days, grouped as a client asks."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime
from typing import Literal, TypeAlias

from ports.bundle import Ports
from ports.errors import UsageError
from ports.journal import Spending
from ports.usage import Usage
from ports.values import Value

Dimension: TypeAlias = Literal["day", "agent", "model"]
DIMENSIONS: tuple[Dimension, ...] = ("day", "agent", "model")
DEFAULT_DAYS = 30


class UsageRow(Value, frozen=True):
    # Each is None where the rows are not grouped by it. So is `agent` for turns that ran as none.
    day: date | None
    agent: str | None
    model: str | None
    calls: int
    unpriced_calls: int  # which add nothing to the cost
    usage: Usage  # its cost is None if no call was priced
    cache_hit_rate: float | None  # cached over input tokens. None without input


class UsageReport(Value, frozen=True):
    since: date  # in UTC, and both included
    until: date
    by: tuple[Dimension, ...]
    rows: list[UsageRow]
    total: UsageRow


async def report(
    ports: Ports, by: Collection[Dimension], since: date | None, until: date | None, days: int | None
) -> UsageReport:
    until = until or datetime.fromtimestamp(ports.clock.now(), UTC).date()
    if since and days:
        raise UsageError("give either since or days, not both")
    since = since or date.fromordinal(max(1, until.toordinal() - (days or DEFAULT_DAYS) + 1))
    if since > until:
        raise UsageError(f"since {since} is after {until}, the last day of the report; days are in UTC")
    spent = await ports.journal.spending(since, until)
    groups: defaultdict[tuple[str, ...], list[Spending]] = defaultdict(list)
    dimensions = tuple(name for name in DIMENSIONS if name in by)
    for entry in spent:
        groups[tuple(str(getattr(entry, name) or "") for name in dimensions)].append(entry)
    rows = [_row(groups[key], dimensions) for key in sorted(groups)]
    return UsageReport(since, until, dimensions, rows, _row(spent, ()))


def _row(entries: Sequence[Spending], by: Collection[Dimension]) -> UsageRow:
    costs = [entry.usage.cost_usd for entry in entries if entry.usage.cost_usd is not None]
    tokens = sum((entry.usage for entry in entries), Usage())
    return UsageRow(
        entries[0].day if "day" in by else None,
        entries[0].agent if "agent" in by else None,
        entries[0].model if "model" in by else None,
        sum(entry.calls for entry in entries),
        sum(entry.unpriced_calls for entry in entries),
        Usage(
            tokens.input_tokens,
            tokens.cached_tokens,
            tokens.output_tokens,
            tokens.reasoning_tokens,
            round(sum(costs), 12) if costs or not entries else None,
        ),
        round(tokens.cached_tokens / tokens.input_tokens, 4) if tokens.input_tokens else None,
    )
