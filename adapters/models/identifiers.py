"""Tool names and call ids that the target accepts. The same history always gives the same ones."""

import hashlib
import re

from ports.messages import ToolCall
from ports.providers import CallIdStyle

_PORTABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_LEGAL_IDS: dict[CallIdStyle, re.Pattern[str]] = {
    "any": re.compile(r"[!-~]{1,40}"),
    "plain": re.compile(r"[A-Za-z0-9_-]{1,40}"),
    "nine": re.compile(r"[A-Za-z0-9]{9}"),
}


def wire_name(name: str) -> str:
    if _PORTABLE_NAME.fullmatch(name):
        return name
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if len(plain) > 54:  # both ends say something: the server, then the tool
        plain = f"{plain[:22]}_{plain[-31:]}"
    return f"{'' if plain[:1].isalpha() else '_'}{plain}_{_digest(name)[:8]}"


class CallIds:
    """The wire ids of one request's calls, assigned in order."""

    def __init__(self, style: CallIdStyle) -> None:
        self._style = style
        self._assigned: dict[str, str] = {}
        self._taken: set[str] = set()

    def assign(self, call: ToolCall) -> str:
        wire_id = call.wire_id
        while wire_id in self._taken or not _LEGAL_IDS[self._style].fullmatch(wire_id):
            digest = _digest(call.id + wire_id)
            wire_id = digest[:9] if self._style == "nine" else f"call_{digest[:24]}"
        self._taken.add(wire_id)
        self._assigned[call.id] = wire_id
        return wire_id

    def __getitem__(self, call_id: str) -> str:
        return self._assigned[call_id]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
