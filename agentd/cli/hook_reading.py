"""`agentd hook`. A hook's stdout can enter the CLI's context, and its exit code 2 blocks the CLI."""

import os
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from agentd.cli import terminal
from agentd.cli.exits import FAILED, Exit
from agentd.vendor_hooks import Unusable
from agentd.vendor_hooks.entries import Entry
from agentd.vendor_hooks.files import open_regular
from agentd.vendor_hooks.payload import Payload, read_payload
from agentd.vendor_hooks.slash import slash_command
from agentd.vendor_hooks.summary import describe_call, safe_line, summarise
from agentd.vendor_hooks.transcript import Transcript, Turn

_MOST_WARNINGS = 5


def read(arguments: Namespace) -> int:
    if arguments.transcript:
        if arguments.log:
            raise Exit("--log records a payload, and with --transcript none is read", FAILED)
        return _show_last(arguments, arguments.transcript)
    if sys.stdin is None or sys.stdin.isatty():
        raise Exit("give a hook's payload on stdin, or name a --transcript", FAILED)
    with _about("stdin"):
        payload = read_payload(sys.stdin.buffer)
    summary = summarise(payload)
    if arguments.log:
        _log(os.path.expanduser(arguments.log), payload, summary)
    if arguments.last == "answer" and payload.answer:  # the transcript may not have it yet
        _show_answer(arguments, payload.answer)
    elif arguments.last:
        if not payload.transcript_path:
            raise Exit("the payload names no transcript; pass --transcript", FAILED)
        _show_last(arguments, os.path.join(payload.cwd or "", os.path.expanduser(payload.transcript_path)))
    elif arguments.output:
        command = payload.slash_command and payload.slash_command._asdict()
        fields = payload._asdict() | {"slash_command": command, "summary": summary}
        terminal.confirm(arguments.output, fields, summary)
    elif not arguments.log:
        terminal.progress(summary)
    return 0


def _log(path: str, payload: Payload, summary: str) -> None:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    line = f"{now} {safe_line(payload.session_id or '-', 64)} {summary}\n"
    with _about(path):
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o600)
        with open(descriptor, "wb") as file:
            file.write(line.encode())  # in one piece, as hooks run side by side


def _show_last(arguments: Namespace, path: str) -> int:
    warnings: list[str] = []

    def warn(text: str) -> None:
        if len(warnings) < _MOST_WARNINGS and text not in warnings:
            warnings.append(text)
            terminal.progress(f"agentd: warning: {path}: {text}")

    with _about(path), open_regular(path) as file:
        transcript = Transcript(file, warn)
        if arguments.last == "turn" and (turn := transcript.last_turn()):
            _show_turn(arguments, turn)
        elif arguments.last != "turn" and (answer := transcript.last_answer()):
            _show_answer(arguments, answer)
        else:
            raise Unusable(f"it holds no {arguments.last or 'answer'} in Claude Code's or Codex's format")
    return 0


def _show_answer(arguments: Namespace, answer: str) -> None:
    if arguments.output == "json":
        terminal.show_json({"answer": answer})
    else:
        terminal.answer(answer)


def _show_turn(arguments: Namespace, turn: Turn) -> None:
    if arguments.output == "json":
        command = slash_command(turn.prompt or "")
        entries = list(map(_entry_fields, turn.entries))
        terminal.show_json(
            turn._asdict() | {"entries": entries, "slash_command": command and command._asdict()}
        )
        return
    for entry in turn.entries if turn.prompt is None else (Entry("prompt", turn.prompt), *turn.entries):
        text = describe_call(entry.text, entry.arguments) if entry.kind == "call" else entry.text
        shown = safe_line(text) if entry.kind in ("call", "result") else text.replace("\n", "\n  ")
        terminal.show(f"{entry.kind}: {shown}")


def _entry_fields(entry: Entry) -> dict[str, object]:
    if entry.kind == "call":
        return {"type": "call", "tool": entry.text, "input": entry.arguments}
    return {"type": entry.kind, "text": entry.text}


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Exit(f"{name}: {error.strerror}", FAILED) from None
    except RecursionError:
        raise Exit(f"{name}: it is nested too deeply", FAILED) from None
    except (Unusable, ValueError) as error:
        raise Exit(f"{name}: {error}", FAILED) from None
