"""`agentd replay`. It always runs in this process, under the local config."""

import json
import os
import re
import signal
from argparse import ArgumentTypeError, Namespace
from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from agentd import places
from agentd.cli import terminal
from agentd.cli.commands import TWO_OUTPUTS, Commands
from agentd.cli.exits import FAILED, Exit, in_this_process
from agentd.cli.flags import MODES
from agentd.cli.request import identifier, real_path
from agentd.cli.storage import counted, opened

if TYPE_CHECKING:
    from agentd.replay.findings import Rechecked, Replayed, Where
    from agentd.replay.recording import RecordedTurn

T = TypeVar("T")

_EXAMPLE = """nightly.jsonl --cwd /tmp/fresh-checkout

exit codes:
  0 all as recorded    1 a divergence, or a call decided differently    2 it cannot be replayed"""


def register(commands: Commands) -> None:
    summary = "rerun an export's replies against today's tools and policy"
    flag = commands.add("replay", replay, summary, _EXAMPLE, TWO_OUTPUTS).add_argument
    flag("file", metavar="FILE", help="from `agentd export`, or - for stdin")
    flag("--cwd", metavar="DIR", help="the workspace, which is changed; default: here, but only to read")
    flag("--session", type=identifier, metavar="ID", help="only this one of the file's sessions")
    flag(
        "--ignore",
        type=_pattern,
        action="append",
        default=[],
        metavar="REGEX",
        help="leave its matches out when results are compared; repeatable",
    )
    flag("--env", action="append", default=[], metavar="NAME", help="pass this to commands; repeatable")
    flag("--trust", action="store_true", help="let recorded approvals reach beyond the workspace")
    flag("--policy-only", action="store_true", help="run nothing; list the calls now decided differently")
    flag("--mode", help=f"with --policy-only, in place of the recorded one: {MODES}")


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def replay(arguments: Namespace) -> int:
    import msgspec

    from agentd.config import load_settings
    from agentd.container import replay as container
    from agentd.logs import configure_logs
    from agentd.replay.terms import Terms

    if arguments.mode and not arguments.policy_only:
        raise Exit("--mode goes with --policy-only; a replay runs in the recorded modes")
    cwd = real_path(arguments.cwd or ".", "--cwd")
    if not os.path.isdir(cwd):
        raise Exit(f"--cwd: {cwd} is not a directory; create it, with the files that the session began with")
    if unset := next((name for name in arguments.env if name not in os.environ), None):
        raise Exit(f"--env takes the name of a variable that is set, which {unset.partition('=')[0]} is not")
    found: Replayed | Rechecked
    with in_this_process():
        turns, settings, home = _turns(arguments), load_settings(), Path(places.home())
        configure_logs("warning")
        if arguments.policy_only:
            found = _run(
                container.replay_policy(settings, home, turns, arguments.cwd and cwd, arguments.mode)
            )
            lines, same = _changes(found), not found.changes
        else:
            env = {name: os.environ[name] for name in arguments.env}
            terms = Terms(cwd, bool(arguments.cwd) or _is_empty(cwd), arguments.trust, env, arguments.ignore)
            found = _run(container.replay(settings, home, turns, terms, terminal.progress))
            lines, same = _outcome(found), found.divergence is None
    if arguments.output == "json":
        terminal.show_json({"same": same, **msgspec.to_builtins(found)})
    else:
        for note in found.notes:
            terminal.progress(f"note: {terminal.exact(note)}")
        terminal.show("\n".join(map(terminal.exact, lines)))
    return 0 if same else FAILED


def _run(work: Coroutine[None, None, T]) -> T:
    """SIGTERM, like Ctrl-C, ends the replay's commands and removes its home."""
    import anyio

    from ports.errors import root_cause

    async def until_terminated() -> T:
        async def cancel() -> None:
            await anext(signals)
            tasks.cancel_scope.cancel()

        with anyio.open_signal_receiver(signal.SIGTERM) as signals:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(cancel)
                found = await work
                tasks.cancel_scope.cancel()
                return found
        raise Exit("the replay was terminated", 128 + signal.SIGTERM)

    try:
        return anyio.run(until_terminated)
    except ExceptionGroup as group:
        raise root_cause(group) from None


def _turns(arguments: Namespace) -> list["RecordedTurn"]:
    from agentd.container.replay import read_turns

    name = "stdin" if arguments.file == "-" else arguments.file
    try:
        with opened(arguments.file) as source:
            sessions = read_turns(source, name)
    except OSError as error:
        raise Exit(f"cannot read {name}: {error.strerror}") from None
    if arguments.session and arguments.session not in sessions:
        raise Exit(f"{name} has no session {arguments.session!r}; it has: {', '.join([*sessions][:20])}")
    turns = [
        turn
        for session_id, its_turns in sessions.items()
        for turn in its_turns
        if arguments.session in (None, session_id, turn.settings.parent and turn.settings.parent.root_session)
    ]
    if not any(turn.steps for turn in turns):
        raise Exit(f"{name} holds no reply of a model, so there is nothing to replay")
    return turns


def _is_empty(directory: str) -> bool:
    return os.access(directory, os.R_OK) and not os.listdir(directory)


def _outcome(found: "Replayed") -> list[str]:
    if (divergence := found.divergence) is None:
        counts = (counted(found.turns, "turn"), counted(found.steps, "step"), counted(found.calls, "call"))
        return [f"as recorded: {', '.join(counts)}"]
    return [f"the {divergence.kind} diverges", *_place(divergence.where), *divergence.diff.split("\n")]


def _changes(found: "Rechecked") -> list[str]:
    from agentd.replay.findings import described

    lines = []
    for change in found.changes:
        was, now = described(change.recorded), described(change.now)
        lines += [*_place(change.where), f"  was: {was}", f"  now: {now}", ""]
    verdict = f"{len(found.changes):,}" if found.changes else "none"
    return [*lines, f"{verdict} of {counted(found.calls, 'call')} would be decided differently"]


def _place(where: "Where") -> list[str]:
    lines = [f"session {where.session_id}, turn {where.turn_id}, step {where.step}, seq {where.seq}"]
    if where.tool:
        call = f"{where.tool} {json.dumps(where.arguments, ensure_ascii=False)}"
        lines.append(f"  {terminal.one_line(call, 300)}")
    return lines
