"""What waits for a person: showing it exactly, and the commands that list and decide it."""

import json
import os
import re
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from agentd.cli import exits, terminal
from agentd.cli.link import Link, open_link
from agentd.client._wire import Json

# Python counts these as printable, yet they leave no mark: fillers, selectors and the blank Braille cell.
INVISIBLE = "\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef"
_WIDEST_GAP = 40  # columns
_MOST_BLANK_LINES = 2
_ID_PREFIX, _ID_DIGITS = "approval_", 20
# The one that was meant may have lapsed. Its first digits then fit any other once in four billion times.
_FEWEST_DIGITS = 8


def describe(approval: Json) -> list[str]:
    """Whole, and with every line of the model's behind a bar, so that none can pass for ours."""
    arguments, label = dict(approval["arguments"]), approval.get("label")
    who = f"[{_spelt_out(terminal.one_line(label, 60))}] " if label else ""
    if approval["kind"] == "question":
        options = (f"{number}. {option}" for number, option in enumerate(options_of(approval), 1))
        return [f"{who}The agent asks:", *_quoted("\n".join((str(arguments["question"]), *options)))]
    if approval["kind"] == "plan":
        return [f"{who}The agent proposes this plan:", *_quoted(arguments["plan"])]
    heading = who + _spelt_out(f"{approval['tool']} in {approval['cwd']}: {approval['reason']}")
    if approval["diff"] is not None:
        return [heading, *_quoted(approval["diff"].removesuffix("\n"))]
    command = arguments.pop("command") if isinstance(arguments.get("command"), str) else None
    rest = [json.dumps(arguments, ensure_ascii=False)] if arguments or command is None else []
    return [
        heading,
        *([] if command is None else _quoted(command)),
        *(f"  {_spelt_out(line)}" for line in rest),
    ]


def is_only_a_command(request: Json, shown: str) -> bool:
    """Whether one line that shows the tool and its command leaves nothing of the request out."""
    command = request["arguments"].get("command")
    return request["arguments"] == {"command": command} and (
        shown == _spelt_out(shown) == f"{request['tool']} {command}"
    )


def fitted(lines: list[str], descriptor: int, indent: str = "") -> list[str]:
    """For plain output. A row that the terminal folded would have no bar, and could pass for ours."""
    try:
        columns, most = os.get_terminal_size(descriptor)
    except OSError:
        columns = most = 0
    if not (columns and most):
        return [indent + line for line in lines]
    rows = [indent + row for line in lines for row in _folded(line, columns - len(indent) - 1)]
    return [*rows, overflow_warning(len(rows))] if len(rows) > most - 2 else rows


def _folded(line: str, columns: int) -> Iterator[str]:
    from unicodedata import east_asian_width

    row, used = "", 0
    for character in line.expandtabs(4):
        width = 2 if east_asian_width(character) in ("W", "F") else 1
        if used + width > columns:
            yield row
            row, used = ": ", 2
        row, used = row + character, used + width
    yield row


def overflow_warning(height: int) -> str:
    return f"That is {height} rows, more than fit here. Scroll up, or read `agentd approvals | less`."


def options_of(question: Json) -> list[str]:
    options = question["arguments"].get("options")
    return [str(option) for option in options] if isinstance(options, list) else []


def answer_to(question: Json, typed: str) -> str:
    """A number stands for that option."""
    options = options_of(question)
    numbered = {str(number): option for number, option in enumerate(options, 1)}
    return typed if typed in options else numbered.get(typed, typed)


def listing(arguments: Namespace) -> int:
    with open_link() as link:
        listed = link.call("approval/list", session_id=arguments.session)
    if arguments.output == "json":
        terminal.show_json(listed)
        return 0
    for approval in listed["approvals"]:
        expiry = f"  expires {approval['expires_at'][:19]} UTC" if approval["expires_at"] else ""
        ids = f"{approval['approval_id']}  session {approval['session_id']}  turn {approval['turn_id']}"
        if approval["root_session"]:
            ids += f"  for session {approval['root_session']}"
        terminal.show("\n".join((ids + expiry, *fitted(describe(approval), 1, "  "))))
    if not listed["approvals"]:
        terminal.progress("Nothing is waiting for approval.")
    return 0


def completed_id(typed: str, waiting: Callable[[], Iterable[str]]) -> str:
    """The id that `typed` is the start of, with or without `approval_`."""
    digits = typed.removeprefix(_ID_PREFIX)
    if not re.fullmatch(f"[0-9a-f]{{0,{_ID_DIGITS}}}", digits):
        return typed  # for the service to refuse
    if len(digits) == _ID_DIGITS:
        return _ID_PREFIX + digits
    if len(digits) < _FEWEST_DIGITS:
        raise exits.Exit(
            f"{typed!r} is too short: give at least {_FEWEST_DIGITS} digits of an id from `agentd approvals`"
        )
    fitting = [one for one in waiting() if one.startswith(_ID_PREFIX + digits)]
    if not fitting:
        raise exits.Exit(f"no waiting approval's id starts with {typed!r}; `agentd approvals` lists them")
    if len(fitting) > 1:
        raise exits.Exit(f"{typed!r} could be any of {', '.join(fitting)}; give more of the id")
    return fitting[0]


def _named(link: Link, arguments: Namespace) -> str:
    return completed_id(
        arguments.approval_id, lambda: (one["approval_id"] for one in link.call("approval/list")["approvals"])
    )


def approve(arguments: Namespace) -> int:
    scope = "session" if arguments.for_session else None
    return _decide(arguments, "allow", message=arguments.message, scope=scope, mode=arguments.mode)


def deny(arguments: Namespace) -> int:
    return _decide(arguments, "deny", message=arguments.message)


def answer(arguments: Namespace) -> int:
    with open_link() as link:
        arguments.approval_id = _named(link, arguments)
        waiting = link.call("approval/get", approval_id=arguments.approval_id)
    if waiting["kind"] != "question":
        raise exits.Exit(f"{arguments.approval_id} is not a question; use `agentd approve` or `agentd deny`")
    return _decide(arguments, "allow", message=answer_to(waiting, arguments.text))


def overruled(standing: Json, decision: Json) -> str | None:
    """What to say if an earlier decision stands in the place of this one."""
    if standing["lapsed"]:
        return f"too late: {standing['message']}"
    if all(value in (None, "", standing[key]) for key, value in decision.items()):
        return None
    return f"{standing['by']} had already decided to {standing['decision']} it, and that stands"


def _decide(arguments: Namespace, decision: str, **details: str | None) -> int:
    with open_link() as link:
        approval_id = _named(link, arguments)
        standing = link.call("approval/decide", approval_id=approval_id, decision=decision, **details)
        turn_id = _turn_to_follow(link, standing)
        verb = "follows" if link.to_daemon else "resumes"
    if complaint := overruled(standing, {"decision": decision, **details}):
        raise exits.Exit(complaint, exits.FAILED)
    return terminal.confirm(arguments.output, standing, f"recorded; `agentd wait {turn_id}` {verb} the turn")


def _turn_to_follow(link: Link, standing: Json) -> str:
    """For a child's approval, the turn that a client started, whose answer is the one that is wanted."""
    if root := link.call("approval/get", approval_id=standing["approval_id"])["root_session"]:
        for turn in link.call("session/get", session_id=root)["open_turns"]:
            return str(turn["turn_id"])
    return str(standing["turn_id"])


def _quoted(text: str) -> list[str]:
    """Blank space that could push something out of sight is counted instead."""
    quoted = []
    for is_blank, run in groupby(text.split("\n"), lambda line: not line.strip(" \t")):
        lines = [f"| {_spelt_out(line)}" for line in run]
        quoted += [f"({len(lines)} blank lines)"] if is_blank and len(lines) > _MOST_BLANK_LINES else lines
    return quoted


def _spelt_out(line: str) -> str:
    shown = re.sub(f"[{INVISIBLE}]", lambda found: ascii(found[0]).strip("'"), terminal.exact(line))
    return re.sub(r"[ \t]{5,}", _gap, shown)


def _gap(found: re.Match[str]) -> str:
    return found[0] if len(found[0].expandtabs(4)) <= _WIDEST_GAP else f" <{len(found[0])} blanks> "
