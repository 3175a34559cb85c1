"""Where a turn's time went. Each gap between two of its events is put down to one thing."""

from collections import defaultdict

from agentd.service.traces.shapes import TimeSplit
from ports import events

_FROM_A_MODEL = (
    events.ModelReplied,
    events.ModelReported,
    events.ModelFailed,
    events.ModelInterrupted,
    events.HistoryCompacted,
    events.CompactionFailed,
)


class Stopwatch:
    def __init__(self, start: float) -> None:
        self.start = self._last = start
        self.spent: defaultdict[str, float] = defaultdict(float)
        self._resting = True
        self._retry_in = 0.0
        self._running: set[str] = set()

    def enter(self, event: events.Event, at: float) -> None:
        if isinstance(event, events.Mail):  # it arrives in the middle of anything
            return
        self._resting |= isinstance(event, events.TurnResumed)  # a crash leaves no event
        self._charge(at, "model" if _ends_model_call(event) else "other")
        match event:
            case events.TurnStarted() | events.TurnResumed():
                self._resting = False
            case events.TurnParked() | events.TurnWaiting() | events.TurnSuspended():
                self._resting = True
            case events.ModelFailed():
                self._retry_in = event.wait
            case events.ToolStarted():
                self._running.add(event.call_id)
            case events.ToolFinished():
                self._running.discard(event.result.call_id)

    def run_on(self, now: float, *, is_running: bool) -> None:
        """For a turn that has not ended."""
        self._resting |= not is_running
        self._charge(now, "model")

    @property
    def split(self) -> TimeSplit:
        return TimeSplit(**{kind: round(seconds, 6) for kind, seconds in self.spent.items()})

    @property
    def seconds(self) -> float:
        return round(self._last - self.start, 6)

    def _charge(self, at: float, otherwise: str) -> None:
        gap = max(0.0, at - self._last)  # the clock can be put back
        paused = min(gap, self._retry_in)
        self._last, self._retry_in = self._last + gap, self._retry_in - paused
        self.spent["waiting"] += paused
        self.spent["waiting" if self._resting else "tools" if self._running else otherwise] += gap - paused


def _ends_model_call(event: events.Event) -> bool:
    """The judge's and the vision model's count, and so does one that a cancel or a limit cut short."""
    is_cut_short = isinstance(event, events.NoteAdded) and event.source == "ending"
    return isinstance(event, _FROM_A_MODEL) or is_cut_short or getattr(event, "usage", None) is not None
