"""A message in a few lines, for a chat. Only agentd's own words are markup there."""

import html
import re

import msgspec

from ports.schedules import RefusedFiring
from ports.values import JsonObject

_SHOWN_APPROVALS = 3
_OUTCOMES = {"parked": "waits for a person", "limit": "reached a limit", "blocked": "was blocked"}
# Some chats find mentions and links even in code, and fetch the links. A zero-width space hides them.
_LIVE = re.compile(r"@|:(?=//)|\bwww(?=\.)", re.IGNORECASE)


def chat_text(data: JsonObject) -> str:
    session = _code(data["root_session_id"], 80)
    who = f"agent {_code(data['agent'], 80)}" if data["agent"] else "a turn"
    if data["label"] is not None:
        who = f"the child {_code(data['label'], 80)}"
    if data["schedule"]:
        who += f" of schedule {_code(data['schedule'], 80)}"
    lines = [f"agentd: {who} in session {session} {_OUTCOMES.get(data['status'], data['status'])}"]
    for approval in data["approvals"][:_SHOWN_APPROVALS]:
        lines += _approval(approval)
    if (more := data["approvals_waiting"] - _SHOWN_APPROVALS) > 0:
        lines.append(f"and {more} more in `agentd approvals`")
    if data["error"]:
        lines.append(_code(data["error"]["message"], 400))
    elif data["text"].strip() and not data["approvals"]:
        lines.append(_code(" ".join(data["text"].split()), 600))
    return "\n".join(lines)


def firing_text(firing: RefusedFiring) -> str:
    whose = f" for agent {_code(firing.agent, 80)}" if firing.agent else ""
    headline = f"agentd: schedule {_code(firing.schedule, 80)} could not start a turn{whose}"
    return f"{headline}\n{_code(firing.reason, 400)}"


def _approval(approval: JsonObject) -> list[str]:
    arguments, width = approval["arguments"], 500
    only = next(iter(arguments.values())) if len(arguments) == 1 else None
    asked = only if isinstance(only, str) else msgspec.json.encode(arguments).decode()
    lines = [f"{_code(approval['tool'], 80)} {_code(asked, width)}"]
    if approval["reason"]:
        lines.append(f"because {_code(approval['reason'], 200)}")
    if approval["truncated"] or len(_visible(asked)) > width:
        lines.append("That is only a part. Read it all in `agentd approvals` first.")
    return [*lines, f"`{approval['approve']}` or `{approval['deny']}`"]


def _code(text: str, width: int) -> str:
    """One line of code, which the text cannot end."""
    line = _visible(text)
    line = line if len(line) <= width else f"{line[:width]}..."
    return "`" + html.escape(_LIVE.sub("\\g<0>\u200b", line), quote=False) + "`" if line else "``"


def _visible(text: str) -> str:
    spelt = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return spelt.replace("`", "\N{MODIFIER LETTER GRAVE ACCENT}")
