"""`!command`: the user's own command, in their own shell, with no sandbox and no policy."""

import base64
import codecs
import os
import re
import signal
import subprocess
import time
from contextlib import suppress

import anyio
from anyio.abc import ByteReceiveStream
from rich.console import RenderableType
from rich.text import Text

from agentd.client._wire import Json
from agentd.terminal.calls import Call
from agentd.terminal.ink import Hanging
from agentd.terminal.text import one_row, output_lines

_KEPT_END = 16_000  # characters, at each end of the output
_LAST_WORDS = 0.2  # seconds; what it left in the background can hold the pipe for ever
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
_SHORTEST_SECRET = 8


class ShellCommand:
    def __init__(self, command: str) -> None:
        self.command, self.outcome = command, "stopped"
        self._call, self._running = Call("!", {"command": command}), anyio.CancelScope()
        self._head = self._tail = ""
        self._left_out = 0

    async def run(self, cwd: str) -> bool:
        """False if it was stopped. Raises OSError."""
        self._call.started = time.time()
        process = await anyio.open_process(
            [os.environ.get("SHELL") or "/bin/sh", "-c", self.command],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # so that it cannot read the keys that the chat reads
        )
        assert process.stdout is not None
        try:
            with self._running:
                async with anyio.create_task_group() as reading:
                    reading.start_soon(self._read, process.stdout)
                    while process.returncode is None:  # noqa: ASYNC110 (wait() also waits for the pipe)
                        await anyio.sleep(0.02)
                    reading.cancel_scope.deadline = anyio.current_time() + _LAST_WORDS
                self.outcome = f"exit code {process.returncode}"
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            with anyio.move_on_after(_LAST_WORDS, shield=True):
                await process.aclose()
        return not self._running.cancel_called

    def stop(self) -> None:
        self._running.cancel()

    def progress(self) -> list[RenderableType]:
        return self._call.progress(time.time())

    def shown(self) -> list[RenderableType]:
        lines = [*self._lines(), *([] if self.outcome == "exit code 0" else [f"[{self.outcome}]"])]
        return [Hanging(Text.assemble(("│ ", "dim")), Text("\n".join(lines)), repeats=True)] if lines else []

    def attachment(self) -> Json:
        """An attachment is quoted to the model, and the judge never takes it for the user's wish."""
        text = "\n".join(
            ("The user ran this themselves:", f"$ {self.command}", *self._lines(), f"[{self.outcome}]")
        )
        data = base64.b64encode(_without_secrets(text).encode(errors="replace")).decode()
        name = one_row(_without_secrets(f"$ {self.command}"), 60)
        return {"name": name, "media_type": "text/plain", "data": data}

    def _lines(self) -> list[str]:
        gap = f"\n[{self._left_out} characters left out]\n" if self._left_out else ""
        return output_lines(self._head + gap + self._tail)

    async def _read(self, output: ByteReceiveStream) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        async for chunk in output:
            self._call.hear(text := decoder.decode(chunk))
            room = _KEPT_END - len(self._head)
            self._head, tail = self._head + text[:room], self._tail + text[room:]
            self._tail, self._left_out = tail[-_KEPT_END:], self._left_out + max(len(tail) - _KEPT_END, 0)


def _without_secrets(text: str) -> str:
    """`!env` must not put this shell's keys in the journal."""
    for name, value in sorted(os.environ.items(), key=lambda variable: -len(variable[1])):
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET and not value.startswith("/"):
            text = text.replace(value, f"[${name}]")
    return text
