"""The operator's program, with the message on its stdin and nowhere else."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from adapters.common.process import Launch, run_process
from adapters.notifications.sending import Failure
from ports.masks import Masker

# Not agentd's own, which may lead through a workspace where an agent can plant a program.
SEARCH_PATH = "/usr/local/bin:/usr/bin:/bin"
_KEPT_BYTES = 1 << 16
_LOGGED = 300


@dataclass(frozen=True, slots=True)
class Command:
    argv: Sequence[str]
    granted: Mapping[str, str] = field(repr=False)
    timeout: float

    async def send(self, message_id: str, body: bytes, now: float) -> Failure | None:
        env, output = self._environment(), bytearray()

        def keep(chunk: bytes) -> None:
            output.extend(chunk)
            del output[:-_KEPT_BYTES]

        try:
            ended = await run_process(Launch(self.argv, env, stdin=body + b"\n"), self.timeout, keep)
        except OSError as error:
            return Failure(f"cannot start {self.argv[0]}: {error.strerror}")
        if ended.timed_out:
            return Failure(f"still running after {self.timeout:g} s")
        return Failure(f"exit code {ended.code}: {self._last_words(output)}") if ended.code else None

    def _environment(self) -> dict[str, str]:
        return {"PATH": SEARCH_PATH, "HOME": os.path.expanduser("~"), "LANG": "C.UTF-8", **self.granted}

    def _last_words(self, output: bytearray) -> str:
        hide = Masker({value: f"${name}" for name, value in self.granted.items()})
        return " ".join(hide(output.decode(errors="replace")).split())[-_LOGGED:] or "no output"
