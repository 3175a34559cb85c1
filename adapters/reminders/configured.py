"""The reminders of a turn: agentd's own, those of its layers, then an embedding program's."""

from collections.abc import Sequence
from typing import get_args

from adapters.reminders.answer_format import AnswerFormat
from adapters.reminders.specs import specs_in_force
from adapters.reminders.surroundings import Surroundings
from adapters.reminders.triggered import TriggeredReminder
from ports.bounds import Bounds, Point
from ports.clock import Clock
from ports.hooks import Moment
from ports.reminders import Reminder


def check(bounds: Bounds) -> None:
    """Raises UsageError for a reminder that could never work."""
    specs_in_force(bounds)


class ConfiguredReminders:
    def __init__(self, clock: Clock, extra: Sequence[Reminder]) -> None:
        self._clock, self._extra = clock, extra
        self._shipped = {point: self._at(point, Bounds()) for point in get_args(Point)}

    def at(self, moment: Moment) -> Sequence[Reminder]:
        bounds = moment.settings.bounds
        has_own = any(layer.reminders for layer in bounds.layers)
        return self._at(moment.point, bounds) if has_own else self._shipped[moment.point]

    def _at(self, point: Point, bounds: Bounds) -> Sequence[Reminder]:
        triggered = [TriggeredReminder(spec) for spec in specs_in_force(bounds)]
        on_mode_change = [each for each in triggered if each.trigger == "on_mode_change"]
        here = [each for each in triggered if each.point == point and each not in on_mode_change]
        return [Surroundings(self._clock, on_mode_change), AnswerFormat(), *here, *self._extra]
