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


def opens_a_turn(event: Json) -> bool:
    return bool(event["type"] == "turn.accepted" and not event["data"]["steers"])


def settings_in(event: Json) -> Json:
    if event["type"] == "mode.changed":
        return {"mode": event["data"]["mode"]}
    if not opens_a_turn(event) or (settings := event["data"]["settings"])["chore"]:
        return {}
    model = settings["models"][0]
    return {"model": "/".join(filter(None, (model["name"], model["effort"]))), "mode": settings["mode"]}


class Story(View):
    def __init__(self, page: Page | None = None) -> None:
        super().__init__(page)
        self.queued: dict[str, str] = {}  # what has been said and not yet delivered, by its turn
        self.settings: dict[str, Json] = {}  # of each unfinished turn: its model, mode and chore

    def hear(self, item: Json) -> None:
        super().hear(item)
        data = item.get("data", {})
        match item["type"]:
            case "turn.accepted":
                self.queued[data["turn_id"]] = _words(data["prompt"])
                self.settings[data["turn_id"]] = settings_in(item) | {"chore": data["settings"]["chore"]}
            case "mode.changed":
                for turn_id, settings in self.settings.items():
                    settings |= settings_in(item) if data["turn_id"] in ("", turn_id) else {}
            case "prompt.delivered":
                words = self.queued.pop(data["accepted_as"], "")
                if self.settings.get(data["accepted_as"], {}).get("chore") == "add":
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
        unsaid = self.queued.pop(result["turn_id"], "")
        chore = self.settings.pop(result["turn_id"], {}).get("chore")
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
