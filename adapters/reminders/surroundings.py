"""Where and when the turn runs. Said at the start of a turn, and only if it has changed."""

import datetime
from collections.abc import Sequence
from pathlib import Path

from anyio import to_thread

from adapters.common.repository import current_branch, repository_root
from ports.clock import Clock
from ports.hooks import Moment
from ports.messages import Message
from ports.turns import Mode

_MODES: dict[Mode, str] = {
    "readonly": "readonly (nothing can be changed)",
    "standard": "standard (changes may need approval)",
    "auto": "auto",
}


class Surroundings:
    name = "surroundings"

    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    async def due(self, moment: Moment, history: Sequence[Message], last_said: str | None) -> str | None:
        if moment.point != "pre_session":
            return None
        settings = moment.settings
        lines = [
            f"Date: {datetime.date.fromtimestamp(self._clock.now())}",
            f"Workspace: {settings.cwd}",
            f"Mode: {_MODES[settings.mode]}",
        ]
        if branch := await to_thread.run_sync(_branch, Path(settings.cwd)):
            lines.append(f"Git branch: {branch}")
        text = "\n".join(lines)
        return None if text == last_said else text


def _branch(cwd: Path) -> str | None:
    root = repository_root(cwd)
    return current_branch(root) if root else None
