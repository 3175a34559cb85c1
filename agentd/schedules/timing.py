"""When a schedule is due. An instant is a whole number of seconds since the epoch."""

import math
import re
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from msgspec.structs import replace

from ports.errors import UsageError
from ports.schedules import When

_UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION = re.compile(r"(?:[0-9]{1,9} ?[wdhms] ?){1,5}")
_LONGEST = 3650 * 86400
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def checked(when: When, now: float) -> When:
    """With `at` made absolute. Raises UsageError."""
    if sum(part is not None for part in (when.cron, when.every, when.at)) != 1:
        raise UsageError("give exactly one of cron, every and at")
    zone = _zone(when.timezone)
    if when.at is not None:
        if when.at.startswith("+"):
            instant = math.ceil(now) + seconds_in(when.at[1:], "at")
        else:
            instant = _instant(when.at, zone)
        return replace(when, at=datetime.fromtimestamp(instant, zone).isoformat())
    if next_after(when, now, 0) is None:
        raise UsageError(f"cron {when.cron!r} matches no date; check its day and month")
    return replace(
        when, cron=when.cron and " ".join(when.cron.split()), every=when.every and when.every.strip()
    )


def next_after(when: When, moment: float, anchor: int) -> int | None:
    """The first instant that is later than `moment`. An interval is counted from `anchor`."""
    if when.every is not None:
        period = seconds_in(when.every, "every")
        return anchor + (math.floor(moment - anchor) // period + 1) * period
    if when.at is not None:
        instant = _instant(when.at, _zone(when.timezone))
        return instant if instant > moment else None
    return _next_of_cron(when.cron or "", _zone(when.timezone), moment)


def shortest_gap(when: When, now: float) -> float:
    """Between two firings. For cron, among enough of them to cover an hour's minutes and the next's first."""
    instants: list[int] = []
    moment = now
    while len(instants) < 62 and (instant := next_after(when, moment, 0)) is not None:
        instants.append(moment := instant)
    return min((later - earlier for earlier, later in pairwise(instants)), default=math.inf)


def local(instant: float, when: When) -> datetime:
    return datetime.fromtimestamp(instant, _zone(when.timezone))


def in_words(when: When) -> str:
    if when.cron is not None:
        return f"{when.cron} ({when.timezone})"
    return "once" if when.every is None else f"every {when.every}"


def seconds_in(text: str, key: str) -> int:
    if not _DURATION.fullmatch(text.strip()):
        raise UsageError(f"{key}: {text[:60]!r} is not a length of time; write it like 90s, 15m, 1h30m or 2d")
    seconds = sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+) ?(\w)", text))
    if not 0 < seconds <= _LONGEST:
        raise UsageError(f"{key} must be between a second and ten years")
    return seconds


def _next_of_cron(text: str, zone: ZoneInfo, moment: float) -> int | None:
    from cronsim import CronSim, CronSimError

    expression = _NICKNAMES.get(text.strip().lower(), text)
    if len(expression.split()) != 5 or len(expression) > 500:
        raise UsageError(f"cron {text[:60]!r} needs five fields (minute hour day month weekday): 30 2 * * *")
    try:
        # In a repeated hour, the first match can be in that hour's first pass, which is over.
        matches = (
            int(match.timestamp()) for match in CronSim(expression, datetime.fromtimestamp(moment, zone))
        )
        return next((instant for instant in matches if instant > moment), None)
    except CronSimError as error:
        raise UsageError(f"cron {text!r}: {str(error).lower()}") from None


def _instant(text: str, zone: ZoneInfo) -> int:
    try:
        written = datetime.fromisoformat(text.strip()).replace(microsecond=0)
    except ValueError:
        written = None
    if written is None or not 1970 < written.year < 9000:
        raise UsageError(f"at: {text[:60]!r} is not a time; write it like 2027-01-31T09:00")
    instant = int(written.replace(tzinfo=written.tzinfo or zone).timestamp())
    if not written.tzinfo and datetime.fromtimestamp(instant, zone).replace(tzinfo=None) != written:
        raise UsageError(f"at: the clocks of {zone.key} skip {text}; choose another time")
    return instant


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        wanted = name.lower().replace(" ", "_")
        near = [
            zone for zone in available_timezones() if wanted in (zone.lower(), zone.lower().split("/")[-1])
        ]
        hint = f"did you mean {min(near)!r}?" if near else "use an IANA name, such as Europe/Berlin"
        raise UsageError(f"there is no time zone {name[:60]!r}; {hint}") from None
