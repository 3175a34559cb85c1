"""Events and deltas as a picture: a page of what is finished, and a few live rows below it."""

import time
from datetime import datetime

from rich.console import RenderableType
from rich.text import Text

from agentd.cli.render import Narrator, text_of
from agentd.client._wire import Json
from agentd.terminal.calls import DONE, FAILED, REFUSED, Call, Child, Row, spinner
from agentd.terminal.ink import Hanging, Ink, cropped, marked
from agentd.terminal.page import Page
from agentd.terminal.speech import Speech
from agentd.terminal.text import cost, counted, dotted, duration, one_row, tokens

_MARKS = {"*": "·", "+": "·", "x": REFUSED[0]}
_NARRATED = {"!": "yellow", "?": "yellow", "x": "yellow"}
_WAITING_FOR_A_PERSON = "waiting for a decision"
_DOING = {
    "turn.suspended": "suspended",
    "turn.waiting": "waiting for children",
    "turn.cancel_requested": "cancelling",
}


def closing_lines(result: Json, seconds: float) -> list[RenderableType]:
    usage, steps, refused = result["usage"], result["steps"], len(result["denials"])
    facts = dotted(
        result["status"],
        duration(seconds) if seconds else "",
        counted(steps, "step") if steps else "",
        tokens(usage),
        cost(usage),
        f"{refused} refused" if refused else "",
    )
    mark = {"completed": DONE, "failed": FAILED}.get(result["status"], REFUSED)
    error = [marked(" ", result["error"]["message"], mark[1])] if result["error"] else []
    return [Hanging(Text.assemble(mark, " "), Text(facts, "dim")), *error]


class View:
    def __init__(self, page: Page | None = None, *, shows_answer: bool = True) -> None:
        self.page, self.ink = Page() if page is None else page, Ink()
        self.listening_since = time.time()  # a reply that began earlier has not been heard whole
        self.last_said = ""
        self.seconds = 0.0  # of the last turn that ended or parked
        self._shows_answer, self._has_schema = shows_answer, False
        self._speech, self._narrator = Speech(self.page, self.ink), Narrator()
        self._calls: dict[str, Call] = {}
        self._children: dict[str, Child] = {}
        self._turn: str | None = None
        self._reported = ""  # what a CLI last said, which its reply then repeats
        self._began: float | None = None
        self._at = self._retry_at = 0.0
        self._doing, self._thought = "working", ""

    def hear(self, item: Json) -> None:
        if item["type"] == "delta":
            self._hear_delta(item)
            return
        self._at = datetime.fromisoformat(item["at"]).timestamp()
        narration = self._narrator.lines(item)
        self._keep_time(item["type"], item["data"])
        if not (self._hear_model(item["type"], item["data"]) or self._hear_call(item["type"], item["data"])):
            self._narrate(narration)

    @property
    def is_running(self) -> bool:
        return self._began is not None

    def take_as_running(self) -> None:
        """For a turn whose start lies before the events that were heard."""
        self._began = self._began or self._at

    def rejoin(self) -> None:
        """Deltas were missed, so the reply in progress waits for its stored text."""
        self.listening_since = time.time()
        self._speech.lose_track()

    def live(self, columns: int, room: int) -> list[str]:
        """At most `room` rows. Call it before printing the page, to which it may add."""
        if self._began is None:
            return []
        now = time.time()
        busy = [row for call in self._calls.values() for row in call.progress(now)]
        busy += [child.progress(now) for child in self._children.values()]
        if len(busy) > (most := max(room // 2 if self._speech.is_streaming else room - 3, 2)):
            busy[most - 1 :] = [cropped((f"  and {len(busy) - most + 1} more rows", "dim"))]
        said = self._speech.rows(columns, max(room - len(busy) - 2, 2))
        gap: list[RenderableType] = [""] if said else self.page.gap_before("row")
        below = [*gap, *busy, *[""] * bool(busy), self._status(now, now - self._began)]
        return [*said, *self.ink.rows(below, columns)][-room:]

    def _status(self, now: float, seconds: float) -> RenderableType:
        doing = f"retrying in {duration(self._retry_at - now)}" if self._retry_at > now else self._doing
        mark = ("?", "yellow") if doing == _WAITING_FOR_A_PERSON else spinner(now)
        thought = self._thought.rstrip().rpartition("\n")[2] if doing == "thinking" else ""
        return Row(mark, "", doing, thought, duration(seconds))

    def _hear_delta(self, delta: Json) -> None:
        if delta["kind"] == "text":
            may_keep = self._at >= self.listening_since and self._shows_answer and not self._has_schema
            self._speech.hear(delta["text"], may_keep=may_keep)
            self._doing = "writing"
        elif delta["kind"] == "reasoning":
            self._doing, self._thought = "thinking", (self._thought + delta["text"])[-400:]
        elif call := self._calls.get(delta.get("call_id", "")):
            call.hear(delta["text"])

    def _keep_time(self, kind: str, data: Json) -> None:
        match kind:
            case "turn.accepted" if data["steers"] is None:
                self._has_schema = data["settings"]["schema"] is not None
            case "turn.started":
                self._began, self._doing, self._turn, self.last_said = (
                    self._at,
                    "working",
                    data["turn_id"],
                    "",
                )
            case "turn.resumed":
                self._speech.discard()
                self._began, self._doing = self._began or self._at, "working"
            case "turn.suspended" | "turn.waiting" | "turn.cancel_requested":
                self._doing = _DOING[kind]
            case "turn.parked":
                self.seconds, self._doing = self._at - (self._began or self._at), _WAITING_FOR_A_PERSON
            case "turn.ended" if self._turn in (None, data["turn_id"]):  # and not one that was queued
                self._speech.discard()
                self.seconds, self._began = self._at - (self._began or self._at), None
                self._retry_at = 0
                self._calls.clear()
                self._children.clear()

    def _hear_model(self, kind: str, data: Json) -> bool:
        match kind:
            case "model.replied":
                calls = [part for part in data["message"]["parts"] if part["type"] == "tool_call"]
                self._calls = {call["id"]: Call(call["name"], call["arguments"]) for call in calls}
                self._say(text_of(data["message"]), is_answer=not calls)
                self._reported = ""
            case "model.interrupted":
                self._say(data["text"], is_answer=True)
            case "model.failed":
                self._speech.discard()
                self._retry_at, self._doing, self._thought = self._at + data["wait"], "working", ""
                return False
            case "model.reported":
                return self._hear_activity(data["activity"])
            case _:
                return False
        return True

    def _say(self, text: str, *, is_answer: bool) -> None:
        self._doing, self._thought = "working", ""
        if is_answer and (self._has_schema or not self._shows_answer):
            self._speech.settle("")
            return
        self._speech.settle("" if text.strip() == self._reported else text)
        self.last_said = text

    def _hear_activity(self, activity: Json) -> bool:
        """A vendor's CLI runs its own tools, and says things between them."""
        call_id, text = activity.get("call_id") or "", activity.get("text", "")
        match activity["kind"]:
            case "text" if not activity.get("subagent") and self._shows_answer and not self._has_schema:
                self._speech.settle(text)
                self._reported = text.strip()
            case "tool_call":
                self._speech.settle()
                self._calls[call_id] = Call(activity.get("tool") or "call", activity.get("arguments") or {})
                self._calls[call_id].started, self._doing = self._at, "working"
            case "tool_result" if call := self._calls.pop(call_id, None):
                self.page.add("row", *call.finished(text, self._at, failed=activity.get("is_error", False)))
            case _:
                return False
        return True

    def _hear_call(self, kind: str, data: Json) -> bool:
        match kind:
            case "tool.started" if call := self._calls.get(data["call_id"]):
                call.started = call.started or self._at
            case "tool.decided" if data["verdict"]["outcome"] not in ("allowed", "ask"):
                verdict, call = data["verdict"], self._calls.pop(data["call_id"], Call("plan", {}))
                self.page.add("row", *call.refused(verdict["outcome"], verdict["reason"] or verdict["by"]))
            case "tool.finished":
                result = data["result"]
                if call := self._calls.pop(result["call_id"], None):
                    self.page.add("row", *call.finished(result["text"], self._at, failed=result["is_error"]))
            case "child.started":
                self._children[data["child_turn"]] = Child(data["label"], self._at)
            case "child.ended" if child := self._children.pop(data["result"]["turn_id"], None):
                self.page.add("row", *child.finished(data["result"], self._at))
            case _:
                return False
        return True

    def _narrate(self, lines: list[str]) -> None:
        for line in lines:
            mark, text = (line[0], line[2:]) if line[1:2] == " " else ("·", line)
            self.page.note(one_row(text, 600), _NARRATED.get(mark, "dim"), _MARKS.get(mark, mark))
