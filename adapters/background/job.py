"""One background command, from its start until the model knows how it ended."""

import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import anyio
import structlog
from msgspec.structs import replace

from adapters.background.ring import Ring
from ports.errors import root_cause
from ports.sandbox import Command, Sandbox
from ports.values import well_formed

log = structlog.get_logger()

_LABEL_CHARACTERS = 80


def new_job_id() -> str:
    """Not a counter, which a crash could set back."""
    return f"job_{secrets.token_hex(5)}"


class Job:
    def __init__(self, session_id: str, turn_id: str, line: str, *, writes: bool) -> None:
        self.id = new_job_id()
        self.session_id, self.turn_id, self.writes = session_id, turn_id, writes
        shortened = line if len(line) <= _LABEL_CHARACTERS else f"{line[:_LABEL_CHARACTERS]}..."
        self.label = json.dumps(shortened, ensure_ascii=False)
        self.output = Ring()
        self.started_at = anyio.current_time()
        self.listening = False
        self.outcome: str | None = None  # once no process is left: the rest of a sentence about the job
        self.failed = False
        self.told = False  # the model needs no notice
        self.settled = False  # it has ended, and the model has the outcome or a notice on its way
        self.held = True  # its session is in mid-step, and the model may be about to read the outcome
        self.seen = 0  # the seq up to which its session's events have been applied to it
        self._attendants = 0
        self._killed_as: str | None = None
        self._scope = anyio.CancelScope()
        self._changed: anyio.Event | None = None

    @property
    def ended(self) -> bool:
        return self.outcome is not None

    @property
    def is_leaving(self) -> bool:
        return not self.settled and (self.ended or self._killed_as is not None)

    @property
    def state(self) -> str:
        listening = ", and listens on a socket" if self.listening else ""
        return (
            self.outcome or f"has been running for {anyio.current_time() - self.started_at:.0f} s{listening}"
        )

    async def run(self, command: Command, sandbox: Sandbox) -> None:
        command = replace(command, background=True, on_listening=self._note_listening)
        outcome = None
        with self._scope:
            try:
                ended = await sandbox.run(command, self._feed)
            except OSError as error:
                outcome, self.failed = f"could not start: {error.strerror or error}", True
            except Exception as error:  # one job must not take the others, and the daemon, with it
                log.error("job failed", session_id=self.session_id, job=self.id, exc_info=error)
                outcome, self.failed = f"failed unexpectedly: {root_cause(error)!r}", True
            else:
                timed_out = f"timed out after {command.timeout:g} seconds and was killed"
                outcome = timed_out if ended.timed_out else f"ended with exit code {ended.code}"
                self.failed = ended.timed_out or ended.code != 0
        self.outcome = well_formed(outcome or self._killed_as or "was killed")
        self._announce()

    def kill(self, outcome: str) -> None:
        self._killed_as = self._killed_as or outcome
        self._scope.cancel()

    def discard(self) -> None:
        """Kill it, with no notice."""
        self.told = True
        self.kill("was killed")
        self._announce()

    def hold(self, held: bool) -> None:
        self.held = held
        self._announce()

    def settle(self) -> None:
        self.settled = True
        self._announce()

    @contextmanager
    def attended(self) -> Iterator[None]:
        """Holds the notice back while a call may yet return the outcome."""
        self._attendants += 1
        try:
            yield
        finally:
            self._attendants -= 1
            self._announce()

    async def until_unattended(self) -> None:
        await self.until(lambda: not self._attendants)

    async def until_settled(self) -> None:
        await self.until(lambda: self.settled)

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed = self._changed or anyio.Event()
            await self._changed.wait()

    async def until_printed(self, text: bytes) -> bool:
        """False if the job ends first. Each byte is searched once."""
        searched = self.output.read_to

        def has_news() -> bool:
            return self.ended or self.output.end > searched

        while not self.output.holds(text, searched):
            if self.ended:
                return False
            searched = self.output.end
            await self.until(has_news)
        return True

    def _feed(self, chunk: bytes) -> None:
        self.output.feed(chunk)
        self._announce()

    def _note_listening(self) -> None:
        self.listening = True
        self._announce()

    def _announce(self) -> None:
        if self._changed:
            self._changed.set()
            self._changed = None
