"""A session's view: its turns one after another, each with what was asked and how it came out."""

import re

from rich.console import RenderableType
from rich.text import Text

from agentd.client._wire import Json
from agentd.terminal.ink import Hanging, cropped
from agentd.terminal.page import Page
from agentd.terminal.text import clean, one_row
from agentd.terminal.view import View, closing_lines

_ATTACHMENT = re.compile(r'<attachment name="(.*)">\n')
_MOST_ECHOED_LINES = 20
_MOST_QUEUED_ROWS = 3


def spoken(text: str, mark: str = ">") -> RenderableType:
    lines = clean(text).strip("\n").split("\n")
    if len(lines) > _MOST_ECHOED_LINES:
        lines[_MOST_ECHOED_LINES - 1 :] = [f"… and {len(lines) - _MOST_ECHOED_LINES + 1} more lines"]
    return Hanging(Text.assemble((f"{mark} ", "bold cyan")), Text("\n".join(lines), "bold"))


class Story(View):
    def __init__(self, page: Page | None = None) -> None:
        super().__init__(page)
        self.queued: dict[str, str] = {}  # what has been said and not yet delivered, by its turn
        self._chores: dict[str, str] = {}

    def hear(self, item: Json) -> None:
        super().hear(item)
        data = item.get("data", {})
        match item["type"]:
            case "turn.accepted":
                self.queued[data["turn_id"]] = _words(data["prompt"])
                if chore := data["settings"]["chore"]:
                    self._chores[data["turn_id"]] = chore
            case "prompt.delivered":
                words = self.queued.pop(data["accepted_as"], "")
                if self._chores.get(data["accepted_as"]) == "add":
                    self.page.note(f"added to the conversation: {one_row(words, 200)}")
                elif words:
                    self.page.add("block", spoken(words))
            case "turn.ended":
                self._ended(data["result"])

    def live(self, columns: int, room: int) -> list[str]:
        waiting = [cropped((f"↳ {one_row(words)}", "dim")) for words in self.queued.values() if words]
        rows = self.ink.rows(waiting[-_MOST_QUEUED_ROWS:], columns)
        return [*super().live(columns, max(room - len(rows), 3)), *rows]

    def _ended(self, result: Json) -> None:
        unsaid, chore = self.queued.pop(result["turn_id"], ""), self._chores.pop(result["turn_id"], None)
        if unsaid:
            why = result["error"]["message"] if result["error"] else result["status"]
            self.page.warn(f"not delivered ({why}): {one_row(unsaid, 200)}")
        elif "joined" not in result and (chore, result["status"]) != ("add", "completed"):
            self.page.add("block", *closing_lines(result, self.seconds))


def _words(prompt: Json) -> str:
    """With each attachment as its name."""
    said = []
    for part in prompt["parts"]:
        named = _ATTACHMENT.match(part.get("text", "")) if part.get("quoted") else None
        said.append(f"[{named[1]}]" if named else part.get("text", "[image]"))
    return "\n".join(said)
