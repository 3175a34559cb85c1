"""The reminders of a turn: agentd's own, those of its layers, then an embedding program's."""

from collections.abc import Sequence

from adapters.reminders.answer_format import AnswerFormat
from adapters.reminders.specs import specs_in_force
from adapters.reminders.surroundings import Surroundings
from adapters.reminders.triggered import TriggeredReminder
from ports.bounds import Bounds
from ports.clock import Clock
from ports.hooks import Moment
from ports.reminders import Reminder


def check(bounds: Bounds) -> None:
    """Raises UsageError for a reminder that could never work."""
    specs_in_force(bounds)


class ConfiguredReminders:
    def __init__(self, clock: Clock, extra: Sequence[Reminder]) -> None:
        self._clock, self._extra = clock, extra
        self._shipped = _triggered(Bounds())

    def at(self, moment: Moment) -> Sequence[Reminder]:
        bounds = moment.settings.bounds
        triggered = _triggered(bounds) if any(layer.reminders for layer in bounds.layers) else self._shipped
        on_mode_change = [each for each in triggered if each.trigger == "on_mode_change"]
        here = [each for each in triggered if each.point == moment.point and each not in on_mode_change]
        return [Surroundings(self._clock, on_mode_change), AnswerFormat(), *here, *self._extra]


def _triggered(bounds: Bounds) -> list[TriggeredReminder]:
    return [TriggeredReminder(spec) for spec in specs_in_force(bounds)]
