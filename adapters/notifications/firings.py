"""Which of the schedules' refused firings a target hears of, and what it is told."""

from contextlib import suppress

import msgspec

from adapters.notifications.chat_text import firing_text
from adapters.notifications.messages import Message, enveloped, id_from
from ports.journal import Journal, Shelf
from ports.notifications import NotificationTable
from ports.schedules import REFUSALS, RefusedFiring
from ports.usage import Usage
from ports.values import JsonObject

_SECOND_CHANCE = 60  # seconds for which a firing that may yet start is not told
_NEWS_FOR = 86_400  # seconds; the shelf keeps each schedule's last refusal, however old


async def on_shelf(shelf: Shelf) -> dict[str, RefusedFiring]:
    """By the ids of their messages."""
    found = {}
    for data in (await shelf.items(REFUSALS)).values():
        with suppress(msgspec.DecodeError):  # the schedule's next refusal replaces it
            firing = msgspec.json.decode(data, type=RefusedFiring)
            found[_id(firing)] = firing
    return found


def is_wanted(firing: RefusedFiring, table: NotificationTable, now: float) -> bool:
    is_its_agents = table.agents is None or firing.agent in table.agents
    return "failed" in table.on and is_its_agents and now - firing.at < _NEWS_FOR


def due(firing: RefusedFiring) -> float:
    return firing.at + (_SECOND_CHANCE if firing.may_yet_start else 0)


async def message_for(journal: Journal, firing: RefusedFiring, table: NotificationTable) -> Message | None:
    """None if it has started after all. It has the fields of a failed turn's, so one receiver reads both."""
    if await journal.turn(firing.turn_id):
        return None
    data: JsonObject = {
        "status": "failed",
        "session_id": firing.session_id,
        "turn_id": None,
        "root_session_id": firing.session_id,
        "root_turn_id": None,
        "label": None,
        "agent": firing.agent,
        "schedule": firing.schedule,
        "cwd": firing.cwd,
        "text": "",
        "truncated": False,
        "steps": 0,
        "usage": Usage(),
        "denials": 0,
        "error": {"kind": "refused", "message": firing.reason},
        "approvals": [],
        "approvals_waiting": 0,
    }
    return enveloped(_id(firing), "schedule.refused", firing.at, firing_text(firing), data, table)


def _id(firing: RefusedFiring) -> str:
    return id_from(firing.turn_id, firing.at)
