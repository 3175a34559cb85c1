"""A session while this process owns it: its state, and the only way to change that state."""

import math
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any, Literal, TypeAlias

import anyio
from msgspec import Struct, field
from msgspec.structs import replace

from ports.bundle import Ports
from ports.errors import UsageError
from ports.events import Event, Mail, ToolStarted, TurnEnded, Warned
from ports.journal import Journal, Lease
from ports.model import ModelInfo
from ports.model_choice import ModelChoice
from ports.records import Record
from ports.turns import Failure
from ports.values import well_formed
from states import fold
from states.kit import Kit, gather_kit
from states.outcome import result_of
from states.projection import SessionState, Turn
from states.table import State

# What this process does with the turn at the head of the queue: run it, leave it to its own
# runner, or close it because its runner was killed and a newer turn is waiting.
Admission: TypeAlias = Literal["run", "leave", "close"]
Admit: TypeAlias = Callable[[Turn], Awaitable[Admission]]

_MOST_WARNINGS = 50
_LINGER = 0.01  # seconds


class Folded(Struct):
    """What is worth keeping between turns. It can always be rebuilt from the journal."""

    incarnation: int
    state: SessionState = field(default_factory=SessionState)
    memo: dict[str, Any] = field(default_factory=dict)
    memo_context: object = None  # the context that `memo` was filled under

    async def catch_up(self, journal: Journal, session_id: str) -> None:
        while page := await journal.read(session_id, self.state.seq):
            for record in page:
                fold.apply(self.state, record)


class Run(Struct):
    """The current turn's passing state, which a crash may lose."""

    deadline: float = math.inf
    kit: Kit | None = None
    model: ModelInfo | None = None
    memory_is_fresh: bool = False
    warned: set[str] = field(default_factory=set)
    partial_text: list[str] = field(default_factory=list)  # of the reply being streamed
    failure: Failure | None = None  # why the turn is going to Error or Stopped


class Session:
    def __init__(
        self, session_id: str, folded: Folded, lease: Lease, ports: Ports, admit: Admit, runner: str
    ) -> None:
        self.id = session_id
        self.folded = folded
        self.state = folded.state
        self.lease = lease
        self.ports = ports
        self.admit = admit
        self.runner = runner
        self.stored = self.state.seq  # of the last event that subscribers have been sent
        self.phase = State.IDLE
        self.run = Run()
        self.interruptible: anyio.CancelScope | None = None
        self.suspension = anyio.CancelScope()
        self.has_waited = False  # a turn has, for its children, since this took the session
        self._stopping = self._resting = self._draining = False
        self._lingering = anyio.CancelScope()
        # After a failed write the state is ahead of the journal, so nothing more may be written.
        self.write_error: Exception | None = None
        self.unstored: list[Record] = []  # what that write held, for whoever owns the session next
        self._unwritten: list[Record] = []
        self._writing = anyio.Lock(fast_acquire=True)

    @property
    def turn(self) -> Turn:
        assert self.state.turn is not None, f"no turn in {self.phase}"
        return self.state.turn

    @property
    def kit(self) -> Kit:
        assert self.run.kit is not None, f"no kit in {self.phase}"
        return self.run.kit

    @property
    def seconds_left(self) -> float:
        """Of the turn's time."""
        deadline = self.run.deadline
        return deadline if deadline == math.inf else deadline - anyio.current_time()

    async def equip(self) -> Kit:
        """The turn's kit, for the mode and the config as they are now."""
        turn, run = self.turn, self.run
        if run.kit is None or run.kit.ports is not self.ports:  # a reload replaces them
            grants = await self.ports.journal.grants(turn.id) if turn.settings.granted else {}
            run.kit = await gather_kit(self.ports, turn.settings, grants, self.id, turn.id)
            run.model = None
        while run.kit.settings.mode != turn.settings.mode:
            run.kit = await run.kit.in_mode(turn.settings.mode)
        if turn.settings.models and (run.model is None or run.model.choice != turn.model):
            run.model = await self._describe(turn.model)
        return run.kit

    @property
    def model(self) -> ModelInfo:
        assert self.run.model is not None, f"no model in {self.phase}"
        return self.run.model

    async def _describe(self, choice: ModelChoice) -> ModelInfo:
        try:
            return replace(
                await self.ports.model.describe(choice.name, self.turn.settings.cwd), choice=choice
            )
        except UsageError:  # the call will fail with it, and may then fall back
            return ModelInfo(choice, priced=False)

    def warn_of_scene(self) -> None:
        """Pass on what adapters have added to the scene's warnings."""
        self.warn(self.kit.scene.warnings)
        self.kit.scene.warnings.clear()

    def warn(self, warnings: Iterable[str]) -> None:
        for text in warnings:
            if text not in self.run.warned and len(self.run.warned) < _MOST_WARNINGS:
                self.run.warned.add(text)
                self.record(Warned(self.turn.id, well_formed(text)))

    def stop_soon(self) -> None:
        """Suspend the turn at its next safe point."""
        self._stopping = True
        if self._resting:
            self.suspension.cancel()

    @contextmanager
    def resting(self) -> Iterator[None]:
        """Nothing is lost by stopping inside this."""
        if self._stopping:
            self.suspension.cancel()
        self._resting = True
        try:
            yield
        finally:
            self._resting = False

    async def safe_point(self) -> None:
        if self._stopping:
            with self.resting():
                await anyio.lowlevel.checkpoint_if_cancelled()

    def record(self, event: Event) -> None:
        """Apply an event now. Events recorded with no await between them reach the disk together."""
        record = Record.of(self.state.seq + 1, self.ports.clock.now(), event)
        fold.apply(self.state, record)
        self._unwritten.append(record)

    async def commit(self) -> None:
        """Return once everything recorded so far is on disk. A cancel cannot tear the write."""
        if self.stored == self.state.seq and not self.write_error:
            return
        with anyio.CancelScope(shield=True):
            async with self._writing:
                await self._write()

    def commit_soon(self) -> None:
        """With the next commit, unless that takes long. For what no effect depends on."""
        if self._lingering.deadline == math.inf:
            self._lingering.deadline = anyio.current_time() + _LINGER

    async def keep_committing(self) -> None:
        while True:
            with anyio.CancelScope(deadline=self._lingering.deadline) as self._lingering:
                await anyio.sleep_forever()
            self._lingering = anyio.CancelScope()  # keeps a deadline that is set during this commit
            await self.commit()

    async def drain_inbox(self) -> None:
        """Move waiting mail into the journal, and act on the cancels."""
        if not self.lease.may_have_mail and not self._draining:
            return
        with anyio.CancelScope(shield=True):
            async with self._writing:
                self._draining = True
                try:
                    while mail := await self.lease.inbox():
                        for _, event in mail:
                            self.record(event)
                        self.honour_cancels()
                        await self._write(tuple(mail_id for mail_id, _ in mail))
                finally:
                    self._draining = False

    def honour_cancels(self) -> None:
        while queued := next((turn for turn in self.state.queue.values() if turn.cancelled), None):
            why = Failure("host_ended", f"turn {queued.host} was cut short before it took this steer in")
            result = result_of(self.id, queued, "cancelled", why if queued.orphaned else None)
            self.record(TurnEnded(queued.id, result))
        if self.state.turn and self.state.turn.cancelled and self.interruptible:
            self.interruptible.cancel()

    async def _write(self, consumed: tuple[int, ...] = ()) -> None:
        if self.write_error:
            raise self.write_error
        self._lingering.deadline = math.inf
        records, self._unwritten = self._unwritten, []
        if not records:
            return
        try:
            await self.lease.append(records, consumed)
        except Exception as error:
            self.write_error, self.unstored = error, list(takewhile(_has_happened, records))
            raise
        self.stored = records[-1].seq
        for record in records:
            self.ports.feed.publish(self.id, record)


def _has_happened(record: Record) -> bool:
    """A call whose intent was not stored never ran, and mail that was not stored is still in the inbox."""
    return not isinstance(record.event, ToolStarted | Mail)
