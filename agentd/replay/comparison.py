"""Holding one replayed turn's events against its recording, as they are stored."""

from dataclasses import dataclass, field
from typing import Literal

from agentd.replay.findings import Divergence, Where, described
from agentd.replay.likeness import Likeness, diff
from agentd.replay.recording import RecordedCall, RecordedTurn
from ports.messages import ToolResult
from ports.policy import Verdict
from ports.turns import Result


@dataclass(slots=True)
class Played:
    """A recorded call, and what has become of it in the replay."""

    recorded: RecordedCall
    step: int
    verdicts: list[Verdict] = field(default_factory=list)
    stood_in: bool = False  # it did not run, so there is no result to compare


@dataclass(frozen=True, slots=True)
class Comparison:
    turn: RecordedTurn
    likeness: Likeness

    def of_verdict(self, call: Played, verdict: Verdict) -> Divergence | None:
        """Only outcomes count, so a rule can be reworded."""
        recorded, place = call.recorded.verdicts, len(call.verdicts)
        call.verdicts.append(verdict)
        if not recorded or (place >= len(recorded) and not call.recorded.ran):
            return None  # the recording was cut short here
        seq, then, _ = recorded[min(place, len(recorded) - 1)]
        if then.outcome == verdict.outcome:
            return None
        return self._found("verdict", self.where(call, seq), described(then), described(verdict))

    def of_start(self, call: Played) -> Divergence | None:
        """The gate may have withdrawn the recorded call's verdict at the last moment."""
        if not call.recorded.verdicts or (last := call.recorded.verdicts[-1]).verdict.outcome == "allowed":
            return None
        now = described(call.verdicts[-1])
        return self._found("verdict", self.where(call, last.seq), described(last.verdict), now)

    def of_result(self, call: Played, result: ToolResult) -> Divergence | None:
        recorded = call.recorded
        is_the_tools = recorded.started or any(verdict.by == "tool" for verdict in call.verdicts)
        if recorded.result is None or not recorded.finished or call.stood_in or not is_the_tools:
            return None
        then, now = _shown(recorded.result), _shown(result)
        if (difference := self.likeness.difference(recorded.request.name, then, now)) is None:
            return None
        return Divergence("result", self.where(call, recorded.result_seq), then, now, difference)

    def of_ending(self, result: Result, steps: int) -> Divergence | None:
        turn, then = self.turn, self.turn.result
        same = then is not None and _cause(then) == _cause(result)
        if steps == len(turn.steps) and (same or turn.ends_from_outside):
            return None
        return self.ending(_ending(result, steps), steps)

    def ending(self, now: str, steps: int) -> Divergence:
        turn = self.turn
        then = _ending(turn.result, len(turn.steps)) if turn.result else f"{len(turn.steps)} steps so far"
        seq = turn.steps[steps].seq if steps < len(turn.steps) else turn.end_seq
        return self._found("status", Where(turn.session_id, turn.id, steps, seq), then, now)

    def where(self, call: Played, seq: int) -> Where:
        request = call.recorded.request
        return Where(self.turn.session_id, self.turn.id, call.step, seq, request.name, request.arguments)

    def _found(self, kind: Literal["verdict", "status"], where: Where, then: str, now: str) -> Divergence:
        return Divergence(kind, where, then, now, diff(then, now))


def _shown(result: ToolResult) -> str:
    images = [f"[an image, {image.media_type}]" for image in result.images]
    return "\n".join([*["[an error]"] * result.is_error, result.text, *images])


def _cause(result: Result) -> tuple[str, str | None]:
    return result.status, result.error.kind if result.error else None


def _ending(result: Result, steps: int) -> str:
    return f"{result.status} after step {steps}" + (f": {result.error.message}" if result.error else "")
