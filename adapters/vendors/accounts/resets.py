"""When a CLI says that a limit ends."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

LONGEST_WAIT = 32 * 86400  # anything later is a misreading
_JUST_PAST = 3600  # CLIs round the time that they show, and it does not then mean tomorrow
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}

_LEAD = re.compile(r"\b(?:resets?|refreshes|try again|retry)\s+(?:(?:at|in|on|after)\s+)?", re.IGNORECASE)
_UNIX = re.compile(r"limit reached\|(\d{10})\b", re.IGNORECASE)
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::[\d.]+)?(?:Z|[+-]\d\d:\d\d)?")
_SPAN = re.compile(
    r"(\d+(?:\.\d+)?) ?(?=([dhms]))(?:days?|hours?|hrs?|min(?:ute)?s?|sec(?:ond)?s?|[dhms])(?![a-z])"
    r",? ?(?:and )?",
    re.IGNORECASE,
)
_CLOCK = re.compile(
    r"(?:(?P<month>[a-z]{3})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:(?P<year>\d{4}),? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))?\s?(?P<half>[ap])m(?: \((?P<zone>[^)]{1,64})\))?",
    re.IGNORECASE,
)


def reset_in(text: str, now: float) -> int | None:
    """In Unix seconds. None unless the text is clear."""
    if found := _UNIX.search(text):
        return _plausible(float(found[1]), now)
    moments = (moment_of(text[lead.end() : lead.end() + 120], now) for lead in _LEAD.finditer(text))
    return next(filter(None, moments), None)


def moment_of(text: str, now: float) -> int | None:
    """Of the date, the time of day or the span that the text starts with."""
    try:
        if found := _ISO.match(text):
            moment = datetime.fromisoformat(found[0])
            return _plausible(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), now)
        if found := _CLOCK.match(text):
            return _plausible(_on_the_clock(found, now), now)
    except (ValueError, KeyError, OSError, OverflowError):  # no such day or zone
        return None
    seconds, position = 0.0, 0
    while span := _SPAN.match(text, position):
        seconds, position = seconds + float(span[1]) * _UNITS[span[2].lower()], span.end()
    return _plausible(now + seconds, now) if position else None


def _on_the_clock(found: re.Match[str], now: float) -> float:
    """With no zone it is local time, which the CLI shares."""
    today = datetime.fromtimestamp(now, ZoneInfo(found["zone"]) if found["zone"] else None)
    hour = int(found["hour"]) % 12 + (12 if found["half"].lower() == "p" else 0)
    first = today.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    if found["month"]:
        month = _MONTHS.index(found["month"].lower()) + 1
        year = int(found["year"] or today.year + (month < today.month - 1))
        return first.replace(year=year, month=month, day=int(found["day"])).timestamp()
    return (first if first.timestamp() > now - _JUST_PAST else first + timedelta(days=1)).timestamp()


def _plausible(moment: float, now: float) -> int | None:
    return round(moment) if now - _JUST_PAST < moment <= now + LONGEST_WAIT else None
