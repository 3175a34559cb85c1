"""The feed port of a member. Doors say which sessions their clients follow, and hear only of those."""

import time
from collections.abc import Iterable

import anyio
import msgspec

from agentd.service.attendance import Attendance
from agentd.service.feed import LiveFeed, Stored
from ports.cluster import Relay
from ports.feed import Delta
from ports.records import Record
from ports.values import Value

_INTERVAL = 1.0  # seconds between a door's announcements
_VALID = 3.5


class _Clients(Value, frozen=True, omit_defaults=True):
    """Sessions, by what a door's clients do with them."""

    followed: tuple[str, ...] = ()
    attended: tuple[str, ...] = ()
    expected: tuple[str, ...] = ()


class Audience:
    def __init__(self, feed: LiveFeed, attendance: Attendance, relay: Relay) -> None:
        self._feed, self._attendance, self._relay = feed, attendance, relay
        self._followed: dict[str, float] = {}  # elsewhere, and until when
        self._attended: dict[str, float] = {}
        attendance.elsewhere = self._attended
        feed.on_follow = lambda session_id: self._send("clients", _Clients(followed=(session_id,)))
        attendance.on_change = self._announce_attendance
        relay.listen("clients", self._hear_of_clients)
        relay.listen("joined", lambda message: self._announce())
        relay.listen("lost", lambda message: feed.break_off())
        relay.listen("delta", lambda message: self._pass_on(msgspec.json.decode(message, type=Delta)))
        relay.listen("stored", lambda message: self._pass_on(msgspec.json.decode(message, type=Stored)))
        relay.on_loss(self._recover)
        self._send("joined", None)

    def publish(self, session_id: str, item: Record | Delta) -> None:
        self._feed.publish(session_id, item)
        if session_id in self._followed:
            if isinstance(item, Delta):
                self._send("delta", item, for_doors=True)
            else:
                self._send("stored", Stored(session_id, item.seq), for_doors=True)

    async def keep_announcing(self) -> None:
        while True:
            await anyio.sleep(_INTERVAL)
            self._announce()
            now = time.monotonic()
            for valid in (self._followed, self._attended):
                for session_id in [one for one, until in valid.items() if until <= now]:
                    del valid[session_id]

    def _announce(self) -> None:
        clients = _Clients(self._feed.followed, tuple(self._attendance.attended))
        if clients.followed or clients.attended:
            self._send("clients", clients)

    def _announce_attendance(self, session_id: str) -> None:
        is_here = session_id in self._attendance.attended
        self._send(
            "clients", _Clients(attended=(session_id,)) if is_here else _Clients(expected=(session_id,))
        )

    def _hear_of_clients(self, message: bytes) -> None:
        clients = msgspec.json.decode(message, type=_Clients)
        for session_id in clients.expected:  # it has left, or is yet to attach
            self._attended.pop(session_id, None)
        _renew(self._followed, clients.followed)
        _renew(self._attended, clients.attended)
        for session_id in (*clients.attended, *clients.expected):
            self._attendance.saw(session_id)

    def _pass_on(self, item: Delta | Stored) -> None:
        self._feed.publish(item.session_id, item)

    def _recover(self) -> None:
        self._feed.break_off()
        self._attendance.wait_anew()
        self._send("lost", None, for_doors=True)
        self._send("joined", None)

    def _send(self, topic: str, message: object, *, for_doors: bool = False) -> None:
        self._relay.send(topic, msgspec.json.encode(message), for_doors=for_doors)


def _renew(valid: dict[str, float], session_ids: Iterable[str]) -> None:
    valid.update(dict.fromkeys(session_ids, time.monotonic() + _VALID))
