"""Telling the turn that crashes the process from its neighbours."""

import anyio

from states.projection import Turn

_SUSPECT_FROM = 3  # crashes in a row
_PROBATION_CHECK = 0.05


class Probation:
    """Turns that keep being there at a crash take a step one at a time, so that only the cause is failed."""

    def __init__(self, runner: str) -> None:
        self._runner = runner
        self._on_trial: tuple[str, Turn] | None = None
        self._turned_away: set[str] = set()
        self._line = anyio.Lock()

    def admits(self, session_id: str, turn: Turn) -> bool:
        if turn.strikes + turn.crashed_before(self._runner) < _SUSPECT_FROM:
            return True
        if self._is_taken():
            self._turned_away.add(session_id)
            return False
        self._on_trial = session_id, turn
        return True

    async def leave(self, session_id: str) -> None:
        """After the session has been let go. If it was turned away, this waits until it may try again."""
        if self._on_trial and self._on_trial[0] == session_id:
            self._on_trial = None
        if session_id in self._turned_away:
            self._turned_away.remove(session_id)
            async with self._line:
                await anyio.sleep(_PROBATION_CHECK)  # for whoever was ahead to take the place
                while self._is_taken():  # noqa: ASYNC110 (the fold sets no event)
                    await anyio.sleep(_PROBATION_CHECK)

    def _is_taken(self) -> bool:
        return self._on_trial is not None and self._on_trial[1].strikes > 0
