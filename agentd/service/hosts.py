"""What belongs to one host of a cluster is not looked for on another, where its path may be another's."""

from collections.abc import Sequence

from ports.errors import UsageError
from ports.journal import Journal
from ports.scene import Scene
from ports.toolbox import Toolbox
from ports.tools import Tool


class OwnTurnsOnly:
    """The toolbox port. Any host can close a cancelled turn, and must then leave its files alone."""

    def __init__(self, toolbox: Toolbox, journal: Journal, host: str) -> None:
        self._toolbox, self._journal, self._host = toolbox, journal, host

    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        if (host := scene.settings.pinned_to) not in (None, self._host):
            raise UsageError(f"the turn's files are on host {host}, and this is {self._host}")
        await self._warn_of_differences(scene)
        return await self._toolbox.tools_for(scene)

    async def _warn_of_differences(self, scene: Scene) -> None:
        """As that a directory is trusted where the turn was accepted, and not here."""
        if (notices := scene.settings.bounds.notices) and scene.turn_id and not scene.settings.parent:
            known = (await self._journal.settings_of(scene.turn_id)).bounds.notices
            scene.warnings.extend(f"on host {self._host}: {one}" for one in notices if one not in known)


async def host_of_worktrees(journal: Journal, turn_id: str) -> str | None:
    """Where the turn's children have worktrees. It goes on there, to conclude them and say how that went."""
    for kin in await journal.family(turn_id):
        if kin.parent == turn_id:
            settings = await journal.settings_of(kin.turn.turn_id)
            if settings.parent and settings.parent.worktree:
                return settings.pinned_to
    return None
