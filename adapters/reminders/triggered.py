"""A reminder made from a spec."""

import re
from collections.abc import Sequence

from adapters.reminders.recent import reply_has_calls
from adapters.reminders.todos import TODO_TOOL, all_todos, open_todos
from adapters.reminders.triggers import TRIGGERS, Facts, Occasion
from ports.bounds import ReminderSpec
from ports.hooks import Moment
from ports.messages import Message
from ports.modes import Mode
from ports.reminders import Said

MAX_FORCED_STEPS = 3  # for each reminder, in a turn

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_ANSWER_IN_FULL = "Only your last reply reaches the user, so make it a complete answer."


class TriggeredReminder:
    def __init__(self, spec: ReminderSpec) -> None:
        self.name = spec.name
        self.trigger = spec.trigger or "always"
        trigger = TRIGGERS[self.trigger]
        self.point = spec.point or trigger.points[0]
        self._spec, self._fires = spec, trigger.fires
        self._threshold = (trigger.threshold or 0) if spec.threshold is None else spec.threshold

    async def due(self, moment: Moment, history: Sequence[Message], last: Said | None) -> str | None:
        now = Occasion(moment, history, last, self._spec.interval or 0, self._threshold)
        retrying = now.times_in_turn and not now.steps_since_said
        if moment.point != self.point or retrying or now.steps_left <= 0 or not self._applies(moment):
            return None
        forces_step = self.point in ("post_stream", "post_session")
        if forces_step and not self._may_force_step(now):
            return None
        if not (found := self._fires(now)):
            return None
        text = _filled(self._spec.text or "", moment, found if isinstance(found, dict) else {})
        return f"{text}\n{_ANSWER_IN_FULL}" if forces_step else text

    def after_mode_change(self, moment: Moment, previous: Mode) -> str | None:
        if not self._applies(moment):
            return None
        parts = (self._spec.text, self._spec.guidance.get(moment.settings.mode))
        return _filled(" ".join(filter(None, parts)), moment, {"previous_mode": previous})

    def _applies(self, moment: Moment) -> bool:
        match self._spec.when:
            case "todos_empty":
                return not all_todos(moment) and moment.settings.has_tool(TODO_TOOL)
            case "todos_open":
                return bool(open_todos(moment))
            case None:
                return True

    def _may_force_step(self, now: Occasion) -> bool:
        if reply_has_calls(now.history):
            return False
        if self.trigger == "on_truncation":  # its threshold is its bound
            return True
        # Another step would hide that the reply was refused or cut off.
        return now.moment.stop == "end" and now.times_in_turn < MAX_FORCED_STEPS


def _filled(text: str, moment: Moment, found: Facts) -> str:
    """Braces around anything else are text."""
    facts: Facts = {
        "mode": moment.settings.mode,
        "steps": moment.steps,
        "steps_left": moment.settings.limits.max_steps - moment.steps,
        "todos": "\n".join(f"- {content}" for content in open_todos(moment)),
        **found,
    }
    return _PLACEHOLDER.sub(lambda match: str(facts.get(match[1], match[0])), text)
