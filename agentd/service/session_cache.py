"""What this process keeps of a session between the times that it owns it."""

from contextlib import suppress

from ports.errors import OwnershipLost
from ports.journal import Journal, Lease
from ports.records import Record
from states.session import Folded, Session

_REMEMBERED_SESSIONS = 64


class SessionCache:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._folded: dict[str, Folded] = {}  # least recently used first
        self._unstored: dict[str, tuple[int, list[Record]]] = {}

    async def recall(self, session_id: str, lease: Lease) -> Folded:
        """First it stores what a failed write held, or that reply would be paid for again at every try."""
        incarnation, records = self._unstored.get(session_id, (None, []))
        if incarnation == lease.incarnation:
            with suppress(OwnershipLost):  # the session has moved on, or the write did get through
                await lease.append(records)
        self._unstored.pop(session_id, None)
        folded = self._folded.pop(session_id, None)
        if folded is None or folded.incarnation != lease.incarnation:
            folded = Folded(lease.incarnation)
        await folded.catch_up(self._journal, session_id)
        return folded

    def keep(self, session: Session) -> None:
        if session.unstored:
            self._unstored[session.id] = session.folded.incarnation, session.unstored
        elif not session.write_error:
            self._folded[session.id] = session.folded
            if len(self._folded) > _REMEMBERED_SESSIONS:
                del self._folded[next(iter(self._folded))]

    def has_unstored(self, session_id: str) -> bool:
        return session_id in self._unstored

    def forget(self, session_id: str) -> None:
        self._folded.pop(session_id, None)
        self._unstored.pop(session_id, None)

    def forget_encodings(self) -> None:
        for folded in self._folded.values():
            folded.memo_context = None
