"""Which unfinished turn, in any process, has a directory as its workspace or as a part of it."""

import os
from collections.abc import AsyncIterator

from ports.journal import Journal, SessionFilter, TurnInfo

_UNFINISHED = ("queued", "running", "waiting", "suspended", "parked")
_PAGE = 100


def overlap(one: str, other: str) -> bool:
    return os.path.commonpath((one, other)) in (one, other)


async def occupant(journal: Journal, cwd: str) -> TurnInfo | None:
    """A killed turn does not count, since it goes on only on request."""
    async for turn in _unfinished(journal):
        theirs = (await journal.settings_of(turn.turn_id)).cwd
        if not turn.killed and overlap(cwd, theirs):
            return turn
    return None


async def _unfinished(journal: Journal) -> AsyncIterator[TurnInfo]:
    """They are among the most recent sessions', as a rule, so the search stops once all are found."""
    counts, seen, before = await journal.counts(), set[str](), None
    while len(seen) < sum(counts[status] for status in _UNFINISHED):
        if not (page := await journal.sessions(before, _PAGE, SessionFilter(recent=True))):
            return
        before = page[-1].session_id
        for session in (one for one in page if one.status in _UNFINISHED):
            for turn in await journal.open_turns(session.session_id):
                seen.update(
                    kin.turn.turn_id for kin in await journal.family(turn.turn_id) if not kin.turn.has_ended
                )
                yield turn
