"""Which of a run's activities are journalled, and when."""

import json

from msgspec.structs import replace

from adapters.vendors.bookmark import Bookmark
from adapters.vendors.cli import Cli
from adapters.vendors.reader import Delta
from ports.activity import Activity
from ports.model import ModelRequest

_MOST_HELD_TEXTS = 64
_MOST_RECALLED = 500  # characters of a call's arguments, which tell whose result it is


class Reporter:
    def __init__(self, cli: Cli) -> None:
        self._cli = cli
        self.was_refused = False
        self._texts: list[str] = []  # which may yet turn out to belong to a reply
        self._calls: dict[str | None, Activity] = {}  # those that have no result yet
        self._separator = ""

    async def keep(self, request: ModelRequest, mark: Bookmark) -> None:
        if request.report and mark.session:
            await request.report(Activity("session", mark.session), mark.kept())

    async def tell(self, request: ModelRequest, activity: Activity) -> None:
        if activity.kind == "text" and not activity.subagent:
            if len(self._texts) >= _MOST_HELD_TEXTS:
                await self.tell_text(request)
            self._texts.append(activity.text)
            self._separator = "\n\n"
            return
        if activity.kind == "tool_call":
            self._calls[activity.call_id] = _shortened(activity)
        elif activity.kind == "tool_result":
            call = self._calls.pop(activity.call_id, activity)
            activity = replace(activity, tool=call.tool, arguments=call.arguments)
        if activity.kind in ("tool_call", "tool_result"):
            if self._cli.is_lent(activity.tool):  # the loop has its own events for these
                return
            await self.tell_text(request)
        self.was_refused |= activity.kind == "refusal"
        if request.report:
            await request.report(activity, None)

    async def tell_text(self, request: ModelRequest, but: str = "") -> None:
        """`but` is the answer."""
        texts, self._texts = self._texts, []
        for text in texts:
            if request.report and text.strip() not in but:
                await request.report(Activity("text", text), None)

    def take_text(self) -> str:
        texts, self._texts, self._separator = self._texts, [], ""
        return "\n\n".join(texts)

    def separated(self, delta: Delta) -> str:
        """One step can hold several of the model's messages."""
        if delta.kind != "text":
            return delta.text
        separator, self._separator = self._separator, ""
        return separator + delta.text


def _shortened(call: Activity) -> Activity:
    text = json.dumps(call.arguments, ensure_ascii=False)
    return (
        call if len(text) <= _MOST_RECALLED else replace(call, arguments={"beginning": text[:_MOST_RECALLED]})
    )
