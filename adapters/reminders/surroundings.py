"""Where, when and in which mode the turn runs. Said when it has changed, or has been compacted away."""

import datetime
from collections.abc import Sequence
from pathlib import Path

from anyio import to_thread

from adapters.common.repository import current_branch, repository_root
from adapters.reminders.todos import open_todos
from adapters.reminders.triggered import TriggeredReminder
from ports.clock import Clock
from ports.hooks import Moment
from ports.messages import Message
from ports.modes import Mode
from ports.reminders import Said

_MODES: dict[Mode, str] = {
    "readonly": "nothing can be changed",
    "plan": (
        "you can only read. Your final reply is your plan, which is put to a person. "
        "If they approve it, the mode changes and you go on to carry it out"
    ),
    "standard": "changes may need approval",
    "auto": "most calls run without approval",
    "auto-with-judge": "another model approves changes, if they fit the user's request",
}


class Surroundings:
    """It speaks at every change of mode, so only it knows the mode that the model last heard of.

    That is why the on_mode_change reminders are part of its note.
    """

    name = "surroundings"

    def __init__(self, clock: Clock, on_mode_change: Sequence[TriggeredReminder] = ()) -> None:
        self._clock = clock
        self._on_mode_change = on_mode_change

    async def due(self, moment: Moment, history: Sequence[Message], last: Said | None) -> str | None:
        if moment.point not in ("pre_session", "pre_stream"):
            return None
        if last and (heard := _mode_in(last)) != moment.settings.mode:
            remarks = [reminder.after_mode_change(moment, heard) for reminder in self._on_mode_change]
            return "\n\n".join([await self._describe(moment), *filter(None, remarks)])
        if last and last.forgotten:
            todos = "".join(f"\n- {content}" for content in open_todos(moment))
            return await self._describe(moment) + (todos and f"\n\nOpen items of your todo list:{todos}")
        if moment.point != "pre_session":
            return None
        text = await self._describe(moment)
        return None if last and f"{last.text}\n\n".startswith(f"{text}\n\n") else text

    async def _describe(self, moment: Moment) -> str:
        settings = moment.settings
        lines = [
            f"Date: {datetime.date.fromtimestamp(self._clock.now())}",
            f"Workspace: {settings.cwd}",
            _mode_line(settings.mode),
        ]
        if settings.bounds.sandbox != "off" and (network := settings.bounds.profile.network):
            reach = "every host" if network is True else f"only {', '.join(network)}, through $HTTPS_PROXY"
            lines.append(f"Network: without asking for it, commands reach {reach}")
        if branch := await to_thread.run_sync(_branch, Path(settings.cwd)):
            lines.append(f"Git branch: {branch}")
        return "\n".join(lines)


def _mode_line(mode: Mode) -> str:
    return f"Mode: {mode} ({_MODES[mode]})"


def _mode_in(note: Said) -> Mode:
    """By its text, since the mode may have changed while the note was being written."""
    return next((mode for mode in _MODES if _mode_line(mode) in note.text), note.mode)


def _branch(cwd: Path) -> str | None:
    root = repository_root(cwd)
    return current_branch(root) if root else None
