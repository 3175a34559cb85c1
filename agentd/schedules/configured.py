"""The schedules that the config defines. The config says what they are, and the shelf how far they got."""

import os
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from agentd.schedules import rules, timing
from agentd.schedules.records import Definition, Schedule, Verdict, check_name, check_prompt, new_schedule
from agentd.schedules.store import Stored
from agentd.service.requests import TurnRequest
from agentd.settings import Settings
from ports.errors import UsageError
from ports.schedules import ScheduleTable, When

_HEARTBEAT = "heartbeat"


def definitions(settings: Settings, now: float) -> dict[str, Definition]:
    """Raises UsageError."""
    tables = {name: (f"schedules.{name}", table) for name, table in settings.schedules.items()}
    if settings.heartbeat:
        if _HEARTBEAT in tables:
            raise UsageError("[heartbeat] has the name of [schedules.heartbeat]; rename the second")
        tables[_HEARTBEAT] = (_HEARTBEAT, _with_defaults(settings.heartbeat))
    found = {}
    for name, (heading, table) in tables.items():
        try:
            check_name(name)
            found[name] = _definition(table, now)
        except (UsageError, msgspec.ValidationError) as error:
            raise UsageError(f"{heading}: {error}") from None
    return found


def merged(stored: Sequence[Stored], configured: Mapping[str, Definition], now: float) -> list[Stored]:
    """As the schedules are under this config: first the added ones, and then its own. It stores nothing."""
    found = [one for one in stored if one.schedule.source != "config"]
    known = {one.schedule.name: one for one in stored if one.schedule.source == "config"}
    for name, definition in configured.items():
        if one := known.get(name):
            found.append(Stored(rules.redefined(one.schedule, definition, now), one.data))
        else:
            found.append(Stored(_first_seen(name, definition, now), None))
    return found


def in_cluster(stored: Sequence[Stored], configured: Mapping[str, Definition], now: float) -> list[Stored]:
    """The same where other doors have a say, so that what is stored stands."""
    keys = {one.schedule.key for one in stored}
    new = [one for one in merged((), configured, now) if one.schedule.key not in keys]
    known = [
        one
        for one in stored
        if one.schedule.source != "config" or one.schedule.doors or one.schedule.name in configured
    ]
    return sorted([*known, *new], key=lambda one: one.schedule.source == "config")


def _first_seen(name: str, definition: Definition, now: float) -> Schedule:
    schedule = new_schedule(name, "config", definition, now)
    if schedule.next_at is None and (due := schedule.after(0)):
        return replace(schedule, last=Verdict(due, "missed", "its time had passed before a daemon read it"))
    return schedule


def _with_defaults(beat: ScheduleTable) -> ScheduleTable:
    is_timed = (beat.cron, beat.every, beat.at) != (None, None, None)
    session = beat.session or (None if beat.agent else _HEARTBEAT)
    return beat.model_copy(update={"every": beat.every if is_timed else "1h", "session": session})


def _definition(table: ScheduleTable, now: float) -> Definition:
    check_prompt(table.prompt)
    if not os.path.isabs(cwd := os.path.expanduser(table.cwd)):
        raise UsageError(f"cwd {table.cwd!r} must start with / or ~")
    if table.at and table.at.startswith("+"):
        raise UsageError("at must be a date and time here, such as 2027-01-31T09:00")
    fields = table.model_dump(include={"prompt", "agent", "model", "mode", "approver", "limits"})
    request = msgspec.convert({**fields, "cwd": cwd, "session_id": table.session}, TurnRequest)
    when = timing.checked(When(table.cron, table.every, table.at, table.timezone), now)
    return Definition(when, request, table.overlap, table.missed)
