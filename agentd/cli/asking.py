"""Putting a turn's approvals to the person at this terminal."""

import os
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agentd.cli.approvals import answer_to, overruled
from agentd.cli.display import Display
from agentd.client import RpcError
from agentd.client._channel import Channel
from agentd.client._wire import Json

CHOICES = {
    "call": "Allow? y: once, s: for this session, n [message]: no > ",
    "plan": "Go ahead? y: yes, a: yes, in mode auto, n [message]: no > ",
    "question": "Your answer (n: none) > ",
}
_DECISIONS: dict[tuple[str, str], Json] = {
    ("call", "y"): {"decision": "allow"},
    ("call", "s"): {"decision": "allow", "scope": "session"},
    ("plan", "y"): {"decision": "allow"},
    ("plan", "a"): {"decision": "allow", "mode": "auto"},
    ("call", "n"): {"decision": "deny"},
    ("plan", "n"): {"decision": "deny"},
}
_SPELT_OUT = {"yes": "y", "no": "n", "session": "s", "auto": "a"}


def decision_of(approval: Json, typed: str) -> Json | None:
    """None if it is no answer."""
    if approval["kind"] == "question":
        if typed == "n":
            return {"decision": "deny"}
        return {"decision": "allow", "message": answer_to(approval, typed)} if typed else None
    word, _, message = typed.partition(" ")
    word = word.lower().rstrip(",.:")
    decision = _DECISIONS.get((approval["kind"], _SPELT_OUT.get(word, word)))
    if decision is None or (message and decision["decision"] == "allow"):  # "a bit risky" is no yes
        return None
    return {**decision, "message": message.strip()}


@contextmanager
def keyboard(*, stdin_is_prompt: bool) -> Iterator[int | None]:
    """The terminal to read answers from, if a person is watching one with this command in front."""
    descriptor = None
    with suppress(OSError):
        if os.isatty(2) and (os.isatty(0) or stdin_is_prompt):
            descriptor = os.dup(0) if os.isatty(0) else os.open("/dev/tty", os.O_RDONLY)
    try:
        yield None if descriptor is None or _in_background(descriptor) else descriptor
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _in_background(descriptor: int) -> bool:
    try:
        return os.tcgetpgrp(descriptor) != os.getpgrp()
    except OSError:  # it is not the controlling terminal, so reading it stops nothing
        return False


class Waiting:
    """The attended approvals of a turn and its descendants, oldest first."""

    def __init__(self) -> None:
        self._is_own: dict[str, bool] = {}
        self._parked = False

    def __contains__(self, approval_id: str) -> bool:
        return approval_id in self._is_own

    @property
    def next(self) -> str | None:
        """The turn's own are put only once it has parked. A child's are put whatever the turn is doing."""
        return next((key for key, is_own in self._is_own.items() if self._parked or not is_own), None)

    def hear(self, item: Json) -> None:
        data = item.get("data", {})
        match item["type"]:
            case "approval.requested" if data["attended"]:
                self._is_own[data["approval_id"]] = True
            case "child.asked" if data["request"]["attended"]:
                self._is_own[data["request"]["approval_id"]] = False
            case "approval.decided" | "child.answered":
                self.drop(data["approval_id"])
            case "turn.cancel_requested" | "turn.ended":
                self._is_own.clear()
            case "turn.parked" | "turn.resumed":
                self._parked = item["type"] == "turn.parked"

    def drop(self, approval_id: str) -> None:
        self._is_own.pop(approval_id, None)

    def decided(self, approval_id: str) -> None:
        if self._is_own.pop(approval_id, False):
            self._parked = False  # the turn parks anew if it has more to ask


class Asker:
    """It waits for keys only while the daemon is silent, so a cancel or another's decision gets through."""

    def __init__(self, keys: int, display: Display) -> None:
        self._keys, self._display = keys, display
        self._waiting = Waiting()
        self._shown: Json | None = None
        self._typed: Json | None = None  # a decision on it that no daemon has confirmed

    @property
    def is_prompting(self) -> bool:
        return self._shown is not None and self._typed is None

    def take_up(self, channel: Channel) -> None:
        """Go on where the last connection broke off. What was typed meanwhile still answers the prompt."""
        if self._shown and not self._typed:
            self._display.show(self._shown)
            self._prompt(self._shown)
        self.ask(channel)

    def hear(self, item: Json) -> None:
        self._waiting.hear(item)
        if self._shown and self._shown["approval_id"] not in self._waiting:
            self._shown = self._typed = None
            self._display.say("(no longer needed)")
            self._display.answered()

    def ask(self, channel: Channel) -> None:
        """Returns when there is nothing to ask, or news to hear first."""
        while approval_id := self._waiting.next:
            approval = self._shown or self._show_next(channel, approval_id)
            if approval is None:
                continue
            if not self._typed and channel.has_news_before(self._keys):
                return
            self._typed = self._typed or self._read(approval)
            settled = self._typed and self._send(channel, approval, self._typed)
            self._typed = None
            if settled:
                self._waiting.decided(approval["approval_id"])
                self._shown = None
                self._display.answered()
            else:
                self._prompt(approval)

    def _show_next(self, channel: Channel, approval_id: str) -> Json | None:
        approval = channel.call("approval/get", {"approval_id": approval_id})
        if not approval["open"]:  # this is the turn's history being told
            self._waiting.drop(approval_id)
            return None
        self._display.show(approval)
        with suppress(termios.error):
            termios.tcflush(self._keys, termios.TCIFLUSH)  # what was typed before it showed is no answer
        self._prompt(approval)
        self._shown = approval
        return approval

    def _read(self, approval: Json) -> Json | None:
        try:
            line = os.read(self._keys, 4096)
        except OSError:
            line = b""
        if not line:
            self._display.say("")
            return {"decision": "deny"}
        return decision_of(approval, line.decode(errors="replace").strip())

    def _send(self, channel: Channel, approval: Json, decision: Json) -> bool:
        try:
            standing = channel.call("approval/decide", {"approval_id": approval["approval_id"], **decision})
        except RpcError as error:
            self._display.say(f"agentd: {error}")
            return error.kind in ("conflict", "forbidden")
        if complaint := overruled(standing, decision):
            self._display.say(f"agentd: {complaint}")
        return True

    def _prompt(self, approval: Json) -> None:
        self._display.prompt(CHOICES[approval["kind"]])
