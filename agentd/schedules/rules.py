"""What the passing of time, an edit or a pause makes of a schedule. There is no I/O here."""

from msgspec.structs import replace

from agentd.schedules.records import Definition, Schedule, Verdict

ON_TIME = 60  # seconds; a firing that is noticed later than this was missed
_CORRECTION = 3 * 3600  # a clock that goes back further was wrong before, as cron has it


def was_set_back(schedule: Schedule, now: float) -> bool:
    return now < schedule.reckoned_at - _CORRECTION and schedule.definition.when.at is None


def is_due(schedule: Schedule, now: float) -> bool:
    return not schedule.paused and schedule.next_at is not None and schedule.next_at <= now


def corrected(schedule: Schedule, now: float) -> Schedule:
    """Or a clock that once ran a year ahead would silence it for a year."""
    return replace(schedule, reckoned_at=now, next_at=schedule.after(now))


def decided(schedule: Schedule, now: float, busy_with: str | None) -> Schedule:
    """All that is due becomes at most one firing. `busy_with` is its earlier turn, if that is unfinished."""
    assert schedule.next_at is not None
    on_time = _latest_on_time(schedule, now)
    due, definition = on_time or schedule.next_at, schedule.definition
    moved = replace(schedule, reckoned_at=now, next_at=schedule.after(now), declined=None)
    if on_time is None and definition.missed == "skip":
        return replace(moved, last=Verdict(due, "missed", "no daemon was running then, or the clock jumped"))
    if schedule.pending:
        return replace(moved, last=Verdict(due, "skipped", "an earlier firing was still waiting to start"))
    if busy_with and definition.overlap == "skip":
        return replace(moved, last=Verdict(due, "skipped", f"{busy_with} had not ended"))
    return replace(moved, pending=schedule.firing_at(due))


def redefined(schedule: Schedule, definition: Definition, now: float) -> Schedule:
    """A new timing counts from now. Any other edit leaves it due when it was."""
    edited = replace(schedule, definition=definition)
    if definition.when == schedule.definition.when:
        return edited
    moment = max(now, schedule.reckoned_at)
    edited = replace(edited, anchor=int(now), reckoned_at=moment)
    return replace(edited, next_at=edited.after(moment))


def resumed(schedule: Schedule, now: float) -> Schedule:
    """What fell due during the pause is not made up for."""
    running = replace(schedule, paused=False, declined=None) if schedule.paused else schedule
    if not schedule.paused or schedule.next_at is None or schedule.next_at > now:
        return running
    last = Verdict(schedule.next_at, "skipped", "it was paused")
    return replace(running, reckoned_at=now, next_at=schedule.after(now), last=last)


def _latest_on_time(schedule: Schedule, now: float) -> int | None:
    assert schedule.next_at is not None
    latest, earliest = None, now - ON_TIME
    instant = schedule.next_at if schedule.next_at > earliest else schedule.after(earliest)
    while instant is not None and instant <= now:
        latest, instant = instant, schedule.after(instant)
    return latest
