"""What a turn may have to wait for before it runs, besides a slot. It waits on disk, and owns no session."""

from weakref import WeakValueDictionary

import anyio

from ports.bell import Bell
from ports.journal import Journal, TurnInfo
from states.projection import Turn

_ELSEWHERE = 0.25  # seconds between looks at what other processes hold
_SUSPECT_FROM = 3  # crashes in a row
_PROBATION_CHECK = 0.05


class Workspaces:
    """Of this process's turns that want one directory, only the first in line asks the journal."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._lines: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        self._first_in_line: set[Bell] = set()

    async def reserve(self, turn: TurnInfo) -> None:
        if turn.holds_workspace:
            return
        settings = await self._journal.settings_of(turn.turn_id)
        if settings.mode == "readonly" or not settings.use_tools:
            return
        line, bell = self._lines.setdefault(settings.cwd, anyio.Lock()), Bell()
        async with line:
            self._first_in_line.add(bell)
            try:
                while not await self._journal.reserve_workspace(turn.turn_id):
                    await bell.wait(_ELSEWHERE)
            finally:
                self._first_in_line.remove(bell)

    def may_be_free(self) -> None:
        for bell in self._first_in_line:
            bell.ring()


class Probation:
    """Turns that keep being there at a crash take a step one at a time, so that only the cause is failed."""

    def __init__(self, runner: str) -> None:
        self._runner = runner
        self._on_trial: tuple[str, Turn] | None = None
        self._turned_away: set[str] = set()
        self._line = anyio.Lock()

    def admits(self, session_id: str, turn: Turn) -> bool:
        after_crash = turn.runner not in ("", self._runner)
        if turn.strikes + after_crash < _SUSPECT_FROM:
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
