"""Reading issues through the user's own `gh`."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from agentd.cli.terminal import one_line
from agentd.client._wire import Json

FIELDS = "title,state,url,author,labels,body,comments"
TIMEOUT = 10  # seconds, for all together
_LARGEST_ANSWER = 16 << 20
_UNATTENDED = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
_WOULD_GARBLE = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG")


def is_installed(workspace: str) -> bool:
    return shutil.which("gh", path=_search_path(workspace)) is not None


def view(numbers: Sequence[int], workspace: str) -> dict[int, Json | str]:
    """Each issue, or why there is none. They are fetched side by side."""
    env = {name: value for name, value in os.environ.items() if name not in _WOULD_GARBLE}
    env |= {**_UNATTENDED, "PATH": _search_path(workspace)}
    deadline, running = time.monotonic() + TIMEOUT, {}
    with ExitStack() as stack:
        try:
            for number in numbers:
                out, err = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
                process = subprocess.Popen(
                    ["gh", "issue", "view", str(number), "--json", FIELDS],
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=err,
                    cwd=workspace,
                    env=env,
                    start_new_session=True,
                )
                stack.callback(_end, process)
                running[number] = (process, out, err)
        except OSError as error:
            return dict.fromkeys(numbers, f"cannot run gh: {error.strerror}")
        return {number: _answer(*parts, deadline) for number, parts in running.items()}


def _answer(process: subprocess.Popen[bytes], out: IO[bytes], err: IO[bytes], deadline: float) -> Json | str:
    try:
        code = process.wait(max(0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        return f"gh did not answer within {TIMEOUT:g} s"
    if code:
        complaint = os.pread(err.fileno(), 1000, 0).decode(errors="replace")
        return one_line(complaint, 200) or f"gh exited with {code}"
    with suppress(ValueError, RecursionError):
        issue = json.loads(os.pread(out.fileno(), _LARGEST_ANSWER, 0).decode(errors="replace"))
        if isinstance(issue, dict) and "title" in issue:
            return issue
    return "gh's answer is too large, or is not an issue"


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _search_path(workspace: str) -> str:
    """gh and its git run unconfined, so neither may be a program that an agent could have put there."""
    entries = filter(os.path.isabs, os.get_exec_path())
    if Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(workspace):  # never writable
        return os.pathsep.join(entries)

    def is_outside(entry: str) -> bool:
        steps = (Path(os.path.realpath(step)) for step in (Path(entry), *Path(entry).parents))
        return not any(step.is_relative_to(workspace) for step in steps)

    return os.pathsep.join(filter(is_outside, entries))
