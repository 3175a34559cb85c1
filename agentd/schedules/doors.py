"""What several front doors make of one schedule. There is no I/O here.

Their configs differ during a rolling change, and their hosts may for good. So a schedule is what the door
whose table changed last says, it lasts while any door has it, and a refusal speaks for one door only.
"""

import hashlib

import msgspec
from msgspec.structs import replace

from agentd.schedules import rules
from agentd.schedules.records import Definition, Schedule

_OPEN_TO_OTHERS = {"once": 86400, "skip": rules.ON_TIME}  # seconds after a refused firing was due


def is_for(schedule: Schedule, door: str | None) -> bool:
    if door is None:
        return True
    return door in schedule.doors if schedule.source == "config" else schedule.host in (None, door)


def declared(
    schedule: Schedule, door: str, definition: Definition, now: float, *, just_read: bool
) -> Schedule:
    """`just_read` keeps two doors with one host name from taking turns for ever."""
    digest = hashlib.sha256(msgspec.json.encode(definition)).hexdigest()[:16]
    known = schedule.doors.get(door)
    if known is None or (just_read and known != digest) or schedule.defined_by is None:
        edited = rules.redefined(schedule, definition, now)
        return replace(edited, doors={**schedule.doors, door: digest}, defined_by=door)
    return schedule


def withdrawn(schedule: Schedule, door: str) -> Schedule:
    others = {name: digest for name, digest in schedule.doors.items() if name != door}
    defined_by = None if schedule.defined_by == door else schedule.defined_by
    return replace(schedule, doors=others, defined_by=defined_by)


def is_open_to_others(schedule: Schedule, now: float) -> bool:
    """Whether it has a firing that one door has refused, and another may still start."""
    if schedule.declined is None or schedule.pending or schedule.paused:
        return False
    return now < schedule.declined.due + _OPEN_TO_OTHERS[schedule.definition.missed]
