"""Going back to the start of a turn: its workspace's files, and its conversation in a new session."""

from collections.abc import AsyncIterator

from msgspec import Struct

from agentd.service.forks import Forked, fork
from agentd.service.occupants import occupant, overlap
from agentd.service.permissions import permitted_workspace
from agentd.service.service import Service
from ports.errors import AgentdError, Conflict, NotFound, UsageError
from ports.events import HookRan, TurnEnded, TurnStarted
from ports.journal import Journal, TurnInfo
from ports.modes import MODES, READING_MODES
from ports.policy import Rules
from ports.snapshots import KEPT_ON, Change, Exempt, Plan, Restored, Snapshot
from ports.values import Value


class Preview(Value, frozen=True):
    id: str  # of the turn or the rewind: what to apply
    cwd: str
    session_id: str | None  # this and `at` are None for a rewind's
    at: int | None  # the last event before the turn
    snapshot: str | None  # a later turn's, if this one only read. None if none has written since
    changes: tuple[Change, ...]
    left: tuple[Exempt, ...]
    digest: str


class Rewound(Value, frozen=True):
    rewind_id: str | None  # going back to it undoes this. None if no file had to change
    changed: int
    failed: tuple[Exempt, ...]
    fork: Forked | None = None
    fork_problem: str | None = None


class _Target(Struct, frozen=True):
    id: str
    rules: Rules
    snapshot: Snapshot | None  # None if nothing has written since
    session_id: str | None = None
    at: int | None = None


async def snapshots_of(service: Service, cwd: str) -> list[Snapshot]:
    return await service.setup.snapshots.listing(await permitted_workspace(cwd, service.settings))


async def preview(service: Service, name: str) -> Preview:
    """`name` is the id of a turn, of a rewind, or of a session, which stands for its last turn."""
    target, snapshots = await _target(service, name), service.setup.snapshots
    plan = await snapshots.plan(target.snapshot.id, target.rules) if target.snapshot else Plan()
    cwd, used = target.rules.workspace.root, target.snapshot.id if target.snapshot else None
    return Preview(target.id, cwd, target.session_id, target.at, used, plan.changes, plan.left, plan.digest)


async def preview_undo(service: Service, cwd: str) -> Preview:
    """Of the latest rewind in that directory."""
    latest = next((one for one in await snapshots_of(service, cwd) if one.session_id is None), None)
    if latest is None:
        raise NotFound(f"nothing has been rewound in {cwd}; name the turn or the session that was")
    return await preview(service, latest.id)


async def workspace_of(service: Service, name: str) -> str:
    if snapshot := await service.setup.snapshots.find(name):
        return snapshot.cwd
    journal = service.ports.journal
    return (await journal.settings_of((await _turn(journal, name)).turn_id)).cwd


async def apply(service: Service, name: str, digest: str, *, conversation: bool) -> Rewound:
    """Raises Conflict, and changes nothing, unless `digest` is that of a preview which still holds."""
    target, restored = await _target(service, name), Restored()
    if target.snapshot:
        restored = await service.setup.snapshots.restore(target.snapshot.id, target.rules, digest)
    elif digest:
        raise Conflict("the snapshot that was shown has been deleted, so nothing was done")
    done = restored.rewind_id, restored.changed, restored.failed
    if not conversation or target.session_id is None:
        return Rewound(*done)
    try:
        return Rewound(
            *done, await fork(service, target.session_id, target.at, cwd=target.rules.workspace.root)
        )
    except AgentdError as error:  # the files are back, which the caller must still hear
        return Rewound(*done, fork_problem=str(error))


async def _target(service: Service, name: str) -> _Target:
    journal, snapshot = service.ports.journal, await service.setup.snapshots.find(name)
    if snapshot and snapshot.session_id is None:
        if snapshot.problem:
            raise Conflict(f"{name} cannot be undone: {snapshot.problem}")
        return _Target(name, await _rules_once_free(service, snapshot.cwd), snapshot)
    turn = await _turn(journal, name)
    if turn.root:
        raise UsageError(f"{turn.turn_id} was started by another agent; rewind {turn.root}, which began that")
    settings, here = await journal.settings_of(turn.turn_id), service.settings.cluster.member_host
    if here and settings.pinned_to not in (None, here):
        raise _elsewhere(turn.turn_id, "workspace", str(settings.pinned_to))
    rules = await _rules_once_free(service, settings.cwd)
    starts = {turn_id: seq async for turn_id, seq in _starts(journal, turn.session_id, turn.after)}
    if turn.turn_id not in starts:
        raise UsageError(
            f"{turn.turn_id} never started, or joined another turn; rewind that one, or the next"
        )
    since = [turn_id for turn_id, seq in starts.items() if seq >= starts[turn.turn_id]]
    snapshot = await _first_snapshot(service, since, rules)
    return _Target(turn.turn_id, rules, snapshot, turn.session_id, starts[turn.turn_id] - 1)


async def _first_snapshot(service: Service, turn_ids: list[str], rules: Rules) -> Snapshot | None:
    """A turn that only read has none, and left the files as the next one found them."""
    snapshots, here = service.setup.snapshots, service.settings.cluster.member_host
    for turn_id in turn_ids:
        if here and (keeper := await _keeper(service.ports.journal, turn_id)) not in (None, here):
            raise _elsewhere(turn_id, "snapshot", str(keeper))
        snapshot = await snapshots.find(turn_id)
        if snapshot and snapshot.cwd == rules.workspace.root:
            if snapshot.problem is None:
                return snapshot
            problem = snapshot.problem
        elif snapshot and overlap(snapshot.cwd, rules.workspace.root):
            problem = f"it worked in {snapshot.cwd}, so rewind that turn instead"
        elif not await snapshots.has_written(turn_id, rules):
            continue
        elif service.settings.snapshots.enabled:
            problem = "it has no snapshot, as they were off then or could not be stored"
        else:
            problem = (
                "snapshots are off. For later turns, set `enabled = true` under [snapshots] in the config"
            )
        raise Conflict(
            f"cannot restore the files to the start of {turn_id}: {problem}. "
            "`agentd fork` goes back in the conversation alone"
        )
    return None


async def _keeper(journal: Journal, turn_id: str) -> str | None:
    """The host that has the turn's snapshot. Children that began to write at once may each have taken one."""
    taken = []
    for turn in (kin.turn for kin in await journal.family(turn_id)):
        after, has_ended = turn.after, False
        while not has_ended and (page := await journal.read(turn.session_id, after)):
            after = page[-1].seq
            for record in (one for one in page if one.type in (HookRan.type, TurnEnded.type)):
                if (event := record.event).turn_id != turn.turn_id:
                    continue
                has_ended |= isinstance(event, TurnEnded)
                if isinstance(event, HookRan) and event.name == "snapshot" and KEPT_ON in event.report.output:
                    taken.append((record.at, event.report.output.removeprefix(KEPT_ON)))
    return min(taken)[1] if taken else None


def _elsewhere(turn_id: str, what: str, host: str) -> Conflict:
    return Conflict(
        f"the {what} of {turn_id} is on host {host}; run `agentd rewind` there. "
        "`agentd fork` goes back in the conversation alone"
    )


async def _rules_once_free(service: Service, cwd: str) -> Rules:
    """Refuses a directory that a turn is working in, or that none could."""
    ports, permitted = service.ports, service.settings.clients.modes or MODES
    if busy := await occupant(ports.journal, cwd):
        raise Conflict(f"a turn is {busy.status} in {cwd}; wait for it, or run: agentd cancel {busy.turn_id}")
    # In a mode that only reads, every command would seem to.
    mode = max(permitted, key=lambda mode: (mode == "standard", mode not in READING_MODES))
    return await ports.policy.rules_for(cwd, mode, await ports.bounds.bounds_for(cwd))


async def _turn(journal: Journal, name: str) -> TurnInfo:
    if turn := await journal.turn(name):
        return turn
    try:
        started = [turn_id async for turn_id, _ in _starts(journal, name, 0)]
    except NotFound:
        raise NotFound(
            f"there is no turn, session or rewind {name!r}; `agentd rewind --list` shows some"
        ) from None
    for turn_id in reversed(started):
        if not (await journal.settings_of(turn_id)).chore and (turn := await journal.turn(turn_id)):
            return turn
    raise UsageError(f"session {name!r} has had no turn of its own to rewind")


async def _starts(journal: Journal, session_id: str, after: int) -> AsyncIterator[tuple[str, int]]:
    while page := await journal.read(session_id, after):
        after = page[-1].seq
        for record in page:
            if record.type == TurnStarted.type:
                yield record.event.turn_id, record.seq
