"""Waiting for a workspace that another turn holds. A turn does so on disk, and owns no session."""

import itertools
import math
import os
from collections.abc import Awaitable, Callable

import structlog

from ports.bell import Bell
from ports.journal import Journal, TurnInfo

log = structlog.get_logger()

_ELSEWHERE = 0.25  # seconds between looks at what other processes hold


class WorkspaceQueue:
    """This process's turns get a directory in order of arrival. Only one that is next asks the journal."""

    def __init__(self, journal: Journal, *, as_daemon: bool) -> None:
        self._journal, self._as_daemon, self._enabled = journal, as_daemon, False
        self._lines: dict[str, dict[int, Bell]] = {}  # by directory, and then by arrival
        self._arrivals = itertools.count()

    def enable(self, enabled: bool) -> None:
        self._enabled = enabled
        self.may_be_free()

    async def reserve(self, turn: TurnInfo, changes: Bell, meanwhile: Callable[[], Awaitable[None]]) -> bool:
        """True once it has its workspace, or no longer needs it. `changes` is its session's."""
        cwd = await self._wanted_by(turn)
        if cwd is None:
            return True
        place, told = next(self._arrivals), False
        self._lines.setdefault(cwd, {})[place] = changes
        try:
            while not (
                (is_next := self._is_next(cwd, place)) and await self._journal.reserve_workspace(turn.turn_id)
            ):
                if is_next and not told:
                    log.warning(
                        "waiting for another turn to leave the workspace", turn_id=turn.turn_id, cwd=cwd
                    )
                    told = True
                await meanwhile()
                await changes.wait(_ELSEWHERE if is_next else math.inf)
                now = await self._journal.turn(turn.turn_id)
                if now and await self._is_in_vain(now):
                    return False
                if now is None or await self._wanted_by(now) is None:
                    break
        finally:
            del self._lines[cwd][place]
            if not self._lines[cwd]:
                del self._lines[cwd]
            self.may_be_free()
        return True

    async def try_reserve(self, turn: TurnInfo) -> bool:
        """Without waiting, and so in no order."""
        return await self._wanted_by(turn) is None or await self._journal.reserve_workspace(turn.turn_id)

    def may_be_free(self) -> None:
        for line in self._lines.values():
            next(iter(line.values())).ring()

    async def _is_in_vain(self, turn: TurnInfo) -> bool:
        """The holder may be a parked child, or a parked sibling, at which a standalone run must end."""
        if turn.status == "parked":
            return True
        root = None if self._as_daemon or not turn.root else await self._journal.turn(turn.root)
        return root is not None and root.status == "parked" and root.result is not None

    async def _wanted_by(self, turn: TurnInfo) -> str | None:
        if not self._enabled or turn.holds_workspace or turn.result or turn.status == "waiting":
            return None
        settings = await self._journal.settings_of(turn.turn_id)
        return settings.cwd if settings.use_tools and settings.mode != "readonly" else None

    def _is_next(self, cwd: str, place: int) -> bool:
        rivals = (
            line for other, line in self._lines.items() if os.path.commonpath((cwd, other)) in (cwd, other)
        )
        return all(next(iter(line)) >= place for line in rivals)
