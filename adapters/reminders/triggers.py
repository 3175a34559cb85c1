"""When each trigger fires, and what it can be given."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple, TypeAlias

from msgspec import Struct

from adapters.reminders.recent import Batch, recent_batches
from adapters.reminders.todos import TODO_TOOL, open_todos
from ports.bounds import Point, ReminderTrigger
from ports.hooks import Moment
from ports.messages import Message, ToolCall
from ports.modes import READING_MODES
from ports.reminders import Said

_REPEAT_WINDOW = 50  # steps

Facts: TypeAlias = dict[str, object]  # for the placeholders in a text


class Occasion(NamedTuple):
    moment: Moment
    history: Sequence[Message]
    last: Said | None
    interval: int
    threshold: int

    @property
    def steps_left(self) -> int:
        return self.moment.settings.limits.max_steps - self.moment.steps

    @property
    def steps_since_said(self) -> int:
        return self.moment.session_steps - (self.last.session_steps if self.last else 0)

    @property
    def times_in_turn(self) -> int:
        return self.last.times_in_turn if self.last and self.last.turn_id == self.moment.turn_id else 0

    def batches(self) -> Iterator[Batch]:
        return recent_batches(self.moment, self.history)


def _always(now: Occasion) -> bool:
    return True


def _once(now: Occasion) -> bool:
    return now.last is None


def _interval(now: Occasion) -> bool:
    return now.steps_since_said >= now.interval and now.moment.steps >= now.threshold


def _once_after(now: Occasion) -> bool:
    return now.moment.steps >= now.threshold and not now.times_in_turn


def _before_max(now: Occasion) -> bool:
    return now.steps_left <= now.threshold and not now.times_in_turn


def _failure(now: Occasion) -> Facts | bool:
    failed = _failed(next(now.batches(), []))
    return bool(failed) and {"tool": failed[0].name}


def _repeated_failure(now: Occasion) -> Facts | bool:
    for call in _failed(next(now.batches(), [])):
        ages = list(_failures_of(call, now))
        reached = sum(age > 0 for age in ages) < now.threshold <= len(ages)
        kept_on = sum(age < now.steps_since_said for age in ages) >= now.threshold
        if reached or kept_on:
            return {"tool": call.name, "count": len(ages)}
    return False


def _failed(batch: Batch) -> list[ToolCall]:
    return [call for call, result in batch if result.is_error]


def _failures_of(call: ToolCall, now: Occasion) -> Iterator[int]:
    """How many steps ago it failed, each time since it last worked."""
    for age, batch in enumerate(islice(now.batches(), _REPEAT_WINDOW)):
        for other, result in reversed(batch):
            if other.name == call.name and other.arguments == call.arguments:
                if not result.is_error:
                    return
                yield age


def _truncation(now: Occasion) -> bool:
    return now.moment.stop == "length" and now.times_in_turn < now.threshold


def _stalled_todos(now: Occasion) -> bool:
    # After a refusal, urging the agent on would urge it to find a way around.
    if now.moment.settings.mode in READING_MODES or now.moment.refused or not open_todos(now.moment):
        return False
    batches = list(now.batches())
    results = [result for batch in batches for _, result in batch]
    of_this_turn = any(result.name == TODO_TOOL and not result.is_error for result in results)
    idle_replies = len(list(takewhile(lambda batch: not batch, batches)))
    return of_this_turn and idle_replies < now.threshold


class Trigger(Struct, frozen=True):
    fires: Callable[[Occasion], Facts | bool]
    points: tuple[Point, ...]  # where it can fire, the default first
    threshold: int | None = None  # the default, if it takes one
    least_threshold: int = 1


_LATER: tuple[Point, ...] = (
    *("pre_stream", "post_stream", "post_tool", "post_session"),
    *("pre_queue_drain", "post_queue_drain"),
)
_ANY: tuple[Point, ...] = (*_LATER, "pre_session")

TRIGGERS: dict[ReminderTrigger, Trigger] = {
    "always": Trigger(_always, _ANY),
    "once": Trigger(_once, _ANY),
    "interval": Trigger(_interval, _ANY, threshold=0, least_threshold=0),
    "once_after": Trigger(_once_after, _LATER, threshold=3),
    "turns_before_max": Trigger(_before_max, _ANY, threshold=3),
    "on_failure": Trigger(_failure, ("post_tool", "pre_stream")),
    "on_repeated_failure": Trigger(_repeated_failure, ("post_tool", "pre_stream"), threshold=3),
    "on_mode_change": Trigger(_always, ("pre_stream",)),  # Surroundings says when
    "on_truncation": Trigger(_truncation, ("post_stream",), threshold=2),
    "on_stalled_todos": Trigger(
        _stalled_todos, ("post_stream", "post_session"), threshold=3, least_threshold=2
    ),
}
