"""From `agentd run`'s flags, input and environment to the parameters of turn/start."""

import fcntl
import json
import math
import os
import sys
import termios
from argparse import ArgumentTypeError, Namespace
from binascii import b2a_base64
from collections.abc import Callable
from typing import Any

from agentd.cli.exits import Exit
from agentd.client._channel import wait_readable
from agentd.client._wire import Json

_LONGEST_PROMPT = 15 << 20  # leaves room in a 16 MiB line
_LARGEST_FILES = 11 << 20


def count(text: str) -> int:
    if not text.isascii() or not text.isdigit() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def amount(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise ArgumentTypeError(f"{text!r} is not a plain number above 0")
    return value


# Variables that have a flag travel as that flag, so that they also hold through a daemon.
_FLAG_VARIABLES: dict[str, tuple[str, Callable[[str], Any]]] = {
    "AGENTD_MODEL": ("model", str),
    "AGENTD_POLICY__MODE": ("mode", str),
    "AGENTD_POLICY__APPROVER": ("approver", str),
    "AGENTD_LIMITS__MAX_STEPS": ("max_steps", count),
    "AGENTD_LIMITS__MAX_TOKENS": ("max_tokens", count),
    "AGENTD_LIMITS__MAX_COST": ("max_cost", amount),
    "AGENTD_LIMITS__TIMEOUT": ("timeout", amount),
}
_LIST_VARIABLES = ("AGENTD_FALLBACK_MODELS", "AGENTD_HOOKS", "AGENTD_REMINDERS")
# What stands for each flag of `agentd run` in a command that lacks it.
_UNASKED: Json = {
    **dict.fromkeys(("session", "turn_id", "agent", "schema")),
    **{name: None for name, _ in _FLAG_VARIABLES.values()},
    **dict.fromkeys(("stdin", "no_tools", "no_issues"), False),
    **dict.fromkeys(("attach", "env"), ()),
    "prompt": "",
    "task": "answer",
}


def start_params(arguments: Namespace) -> Json:
    arguments = Namespace(**_UNASKED | vars(arguments))
    chosen = _flags_and_variables(arguments)
    limits = {name: chosen.pop(name, None) for name in ("max_steps", "max_tokens", "max_cost", "timeout")}
    params = {
        **chosen,
        "cwd": real_path(arguments.cwd, "--cwd"),
        "env": _environment(arguments.env),
        "schema": _schema(arguments.schema) if arguments.schema is not None else None,
        "attachments": _attachments(arguments.attach),
        "task": None if arguments.task == "answer" else arguments.task,
        "session_id": arguments.session,
        "turn_id": arguments.turn_id,
        "agent": arguments.agent,
        "traceparent": os.environ.get("TRACEPARENT", "").encode(errors="replace").decode() or None,
        "limits": {name: value for name, value in limits.items() if value is not None},
        "tools": not arguments.no_tools,
    }
    words, params["prompt"] = _prompt(arguments)
    if "#" in words and not arguments.no_issues:
        from agentd.cli.issues import issues_in

        params["attachments"] += issues_in(words, params, arguments)
    return {**params, "attachments": params["attachments"] or None}


def assumed_settings() -> dict[str, str]:
    """This shell's other settings. A daemon cannot take them on, so it must already have them."""
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith("AGENTD_") and ("__" in name or name in _LIST_VARIABLES)
        if value and name not in _FLAG_VARIABLES and not name.startswith("AGENTD_LOG__")
    }


def read_prompt(argument: str | None) -> str:
    if argument not in (None, "-"):
        return os.fsencode(argument or "").decode(errors="replace")
    if sys.stdin is None or (argument is None and sys.stdin.isatty()):
        raise Exit("there is no prompt; give it as an argument, or on stdin")
    data = bytearray()
    # Not one buffered read, which would hold back a signal until the input ends.
    while wait_readable(sys.stdin.fileno()) and (chunk := os.read(sys.stdin.fileno(), 1 << 16)):
        data += chunk
        if len(data) > _LONGEST_PROMPT:
            raise Exit(f"the prompt is over {_LONGEST_PROMPT >> 20} MiB; put it in a file for the agent")
    return data.decode(
        "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig", errors="replace"
    )


def input_is_waiting() -> bool:
    """Reading stdin unasked would hang where it is an idle pipe, so this only looks."""
    try:
        return not os.isatty(0) and any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    except OSError:
        return False


def identifier(text: str) -> str:
    if not 0 < len(text) <= 200 or not text.isprintable():
        raise ArgumentTypeError("an id has 1 to 200 printable characters")
    return text


def read_file(path: str) -> bytes:
    """`-` is stdin. It must fit a line of the protocol as base64."""
    if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise Exit("there is no input; name a file, or pipe it to stdin")
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(_LARGEST_FILES + 1)
    except OSError as error:
        raise Exit(f"cannot read {path}: {error.strerror}") from None
    if len(data) > _LARGEST_FILES:
        raise Exit(
            f"{path} is over {_LARGEST_FILES >> 20} MiB; leave it in the workspace for the agent to read"
        )
    return data


def _attachments(paths: list[str]) -> list[Json]:
    files = [(path, read_file(path)) for path in paths]
    if sum(len(data) for _, data in files) > _LARGEST_FILES:
        raise Exit(f"the attachments are over {_LARGEST_FILES >> 20} MiB together")
    return [
        {
            "name": "stdin" if path == "-" else os.fsencode(os.path.basename(path)).decode(errors="replace"),
            "data": b2a_base64(data, newline=False).decode(),
        }
        for path, data in files
    ]


def _prompt(arguments: Namespace) -> tuple[str, str]:
    """The user's own words, and those with what `--stdin` adds, which may be a diff or a log."""
    if arguments.prompt == "":  # the task has none, or the service will say that it needs one
        return "", read_prompt("-") if arguments.stdin else ""
    words = read_prompt(arguments.prompt)
    adds_input = arguments.stdin and arguments.prompt not in (None, "-")
    return words, f"{words}\n\n{read_prompt('-')}" if adds_input else words


def _flags_and_variables(arguments: Namespace) -> Json:
    chosen = {}
    for variable, (name, convert) in _FLAG_VARIABLES.items():
        chosen[name] = getattr(arguments, name)
        if chosen[name] is None and (text := os.environ.get(variable)):
            try:
                chosen[name] = convert(text)
            except ArgumentTypeError as error:
                raise Exit(f"{variable}: {error}") from None
    return chosen


def real_path(argument: str, name: str) -> str:
    try:
        return _text(os.path.realpath(argument), f"the path of {name}")
    except OSError:
        raise Exit(f"the current directory no longer exists; change to another, or pass {name}") from None


def _environment(names: list[str]) -> dict[str, str]:
    for name in names:
        if "=" in name:
            raise Exit("--env takes only a name, since arguments are public; export the value first")
        if name not in os.environ:
            raise Exit(f"--env {name}: that variable is not set; export it first")
    return {name: _text(os.environ[name], name) for name in ("PATH", *names) if name in os.environ}


def _schema(path: str) -> Json:
    try:
        with open(path, "rb") as file:
            schema = json.load(file)
        json.dumps(schema, allow_nan=False)
    except OSError as error:
        raise Exit(f"--schema: cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise Exit(f"--schema: {path} is not JSON: {error}") from None
    if not isinstance(schema, dict):
        raise Exit(f'--schema: {path} must hold a JSON Schema object, such as {{"type": "object"}}')
    return schema


def _text(value: str, what: str) -> str:
    try:
        value.encode()
    except UnicodeEncodeError:
        raise Exit(f"{what} is not UTF-8, which agentd needs") from None
    return value
