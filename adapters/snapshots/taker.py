"""The hook that takes a turn's snapshot, just before the first thing that could write."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import anyio
import structlog

from adapters.snapshots import writers
from adapters.snapshots.store import Store
from ports.errors import StorageError
from ports.hooks import Hook, HookOutcome, HookReport, Moment
from ports.journal import Journal
from ports.snapshots import KEPT_ON
from ports.values import well_formed

log = structlog.get_logger()

_REMEMBERED_TURNS = 4096  # one that is forgotten only costs a look at the disk
_TOO_LATE = "snapshots were switched on only after the turn had begun to write"


@dataclass(slots=True)
class Taker:
    journal: Journal
    store: Store
    unasking: Collection[str]  # the CLIs that may act without a call to the gate
    host: str | None = None  # in a cluster
    name: str = "snapshot"
    # By turn: whether its snapshot is settled. Until then, only turns that were watched from their start.
    _turns: dict[str, bool] = field(default_factory=dict)

    def hooks_at(self, moment: Moment) -> Sequence[Hook]:
        turn_id, _ = _owner(moment)
        if moment.point == "pre_session" and moment.settings.parent is None:
            self._remember(turn_id, settled=self._turns.get(turn_id, False))
        # What a child does in a worktree ends up on a branch.
        if self._turns.get(turn_id) or moment.settings.bounds.origin or not moment.rules.workspace.writable:
            return ()
        is_call = moment.point == "pre_tool" and writers.may_write(moment.action)
        return (self,) if is_call or writers.is_unseen_writer_next(moment, self.unasking) else ()

    def forget(self, turn_id: str) -> None:
        self._turns.pop(turn_id, None)

    async def fire(self, moment: Moment) -> HookOutcome | None:
        is_unseen = writers.is_unseen_writer_next(moment, self.unasking)
        if not (is_unseen or await writers.can_write(moment.action, moment.rules)):
            return None
        began, (turn_id, session_id), rules = anyio.current_time(), _owner(moment), moment.rules
        # In a cluster, it or a child may have written on another worker since this one saw it start.
        is_watched = turn_id in self._turns and self.host is None
        is_late = not is_watched and await writers.has_written(self.journal, turn_id, rules, self.unasking)
        if is_late and self.host:  # the host where it first wrote has the snapshot, or has warned
            self._remember(turn_id, settled=True)
            return None
        try:
            problem = await self.store.take(
                turn_id, session_id, rules.workspace, _TOO_LATE if is_late else None
            )
        except StorageError as error:
            problem = well_formed(str(error))
            with suppress(StorageError):  # there may be room for the reason
                await self.store.take(turn_id, session_id, rules.workspace, problem)
        self._remember(turn_id, settled=True)
        if problem is None:
            noted = HookReport(0, anyio.current_time() - began, f"{KEPT_ON}{self.host}")
            return HookOutcome(report=noted) if self.host else None
        log.warning("no snapshot was taken", turn_id=turn_id, reason=problem, turn_is_told=True)
        warning = f"this turn's files cannot be rewound: {problem}"
        return HookOutcome(report=HookReport(None, anyio.current_time() - began, "", warning))

    def _remember(self, turn_id: str, *, settled: bool) -> None:
        self._turns[turn_id] = settled
        if len(self._turns) > _REMEMBERED_TURNS:
            del self._turns[next(iter(self._turns))]


def _owner(moment: Moment) -> tuple[str, str]:
    """A child writes in its parent's directory, so the snapshot is of the turn that a client started."""
    parent = moment.settings.parent
    return (parent.root_turn, parent.root_session) if parent else (moment.turn_id, moment.session_id)
