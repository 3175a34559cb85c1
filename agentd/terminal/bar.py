"""What a chat says of itself: on arriving, around the input, and on leaving."""

import shlex

from rich.console import RenderableType
from rich.rule import Rule
from rich.text import Text

from agentd.terminal.conversation import Conversation
from agentd.terminal.inbox import Inbox
from agentd.terminal.ink import cropped, marked
from agentd.terminal.text import cost, dotted, one_row

NO_DAEMON = (
    "There is no daemon, so the turn runs in this process. /wait leaves once it has ended. "
    "Leaving again suspends it until you attach, and interrupts any command that it is running."
)


def above_input(conversation: Conversation, inbox: Inbox) -> list[RenderableType]:
    rows: list[RenderableType] = []
    if inbox.shown and inbox.aside:
        rows.append(marked("!", inbox.aside, "yellow"))
    if inbox.shown and (others := len(conversation.approvals) - 1) > 0:
        rows.append(cropped((f"{others} more after this", "dim")))
    if inbox.shown and not inbox.has_keys:
        rows.append(cropped(("? Tab turns to that. What you type here is a message.", "yellow")))
    return [*rows, Rule(style="dim")]


def status(conversation: Conversation, columns: int, *, leaves_when_idle: bool) -> RenderableType:
    """On a narrow terminal the hint goes first, and then the start of the model's name."""
    spent = cost(conversation.session["usage"]) if conversation.session else ""
    mode = conversation.in_force("mode")
    rest = Text.assemble(
        (f" · {mode}", "yellow" if mode == "auto" else "dim"), (spent and f" · {spent}", "dim")
    )
    who = one_row(dotted(conversation.setting("agent"), conversation.in_force("model") or "no model"))
    if len(who) > (room := max(columns - 3 - rest.cell_len, 2)):
        who = "…" + who[1 - room :]
    row = cropped("  ", (who, "dim"), rest)
    if not conversation.is_connected:
        return cropped(("  reconnecting…", "yellow"), row)
    hint = (
        "leaves when it ends" if leaves_when_idle else "Esc cancels" if conversation.open_turns else "/help"
    )
    return cropped(row, (f" · {hint}" if row.cell_len + len(hint) + 4 <= columns else "", "dim"))


def farewell(conversation: Conversation) -> list[str]:
    if not conversation.is_stored:
        return []
    attach = f"agentd attach {shlex.quote(conversation.session_id)}"
    if conversation.open_turns and not conversation.backend.to_daemon:
        return [
            "The turn is stored, and suspended unless another process runs it.",
            f"To resume it: {attach}",
        ]
    fate = []
    if conversation.open_turns:
        fate.append("The turn goes on." if conversation.is_connected else "The turn waits for the daemon.")
        if conversation.setting("approver") == "prompt":
            fate.append("While nobody is attached, what needs approval is blocked.")
    return [*fate, f"To come back: {attach}"]
