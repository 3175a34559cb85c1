"""The children port. A child is an ordinary turn, whose settings are its parent's or narrower."""

import hashlib
import math
from collections.abc import Callable, Sequence

import anyio
import structlog
from msgspec.structs import replace

from agentd.service.permissions import permitted_workspace
from agentd.service.placement import pin_for
from agentd.service.scheduler import RECHECK, Scheduler
from agentd.service.turn_models import with_models
from ports.children import Caller
from ports.errors import Conflict, NotFound, Overloaded, UsageError
from ports.events import TurnAccepted
from ports.family import Parent, Task
from ports.journal import Submission
from ports.messages import Text, UserMessage
from ports.modes import READING_MODES
from ports.tools import ToolError
from ports.turns import Result, TurnSettings

log = structlog.get_logger()

_STOPPING_SECONDS = 30
_INTENT_ENDS = (
    6000  # characters; more than the judge reads at each end, so it still sees that text is missing
)


class LocalChildren:
    def __init__(self, scheduler: Callable[[], Scheduler]) -> None:
        """The scheduler is made from the ports, of which this is one."""
        self._scheduler = scheduler

    async def start(self, caller: Caller, tasks: Sequence[Task]) -> None:
        setup = self._scheduler().setup
        if caller.others + len(tasks) > (most := setup.settings.subagents.max_per_turn):
            raise ToolError(
                f"A turn can start {most} agents in all, and this one has started {caller.others}."
            )
        submissions: list[Submission] = []
        try:
            for place, task in enumerate(tasks):
                submissions.append(await self._submission(caller, task, _name(caller, place)))
            with anyio.CancelScope(shield=True):
                await setup.ports.journal.submit_children(caller.settings.mode, submissions)
                submissions.clear()
        except (UsageError, Conflict, Overloaded) as error:
            raise ToolError(f"Nothing was started: {error}") from None
        finally:
            with anyio.CancelScope(shield=True):
                for unstarted in submissions:
                    await self._conclude(unstarted.accepted.settings)

    async def stop(self, turn_ids: Sequence[str]) -> None:
        journal = self._scheduler().setup.ports.journal
        async with anyio.create_task_group() as tasks:  # first, so that none of them starts meanwhile
            for turn_id in turn_ids:
                tasks.start_soon(journal.request_cancel, turn_id)
        with anyio.move_on_after(_STOPPING_SECONDS) as patience:
            for turn_id in turn_ids:
                await self._until_ended(turn_id)
        if patience.cancelled_caught:
            log.warning("children were cancelled, and have not ended yet", turn_ids=turn_ids)

    async def conclude(self, result: Result) -> str:
        journal = self._scheduler().setup.ports.journal
        if await journal.turn(result.turn_id) is None:  # its session has been deleted
            return ""
        return await self._conclude(await journal.settings_of(result.turn_id))

    async def _conclude(self, settings: TurnSettings) -> str:
        if settings.parent is None or not settings.parent.worktree:
            return ""
        setup = self._scheduler().setup
        cluster = setup.settings.cluster
        is_away = cluster.temporal is not None and settings.pinned_to not in (None, cluster.host_name)
        return setup.worktrees.whereabouts(settings) if is_away else await setup.worktrees.conclude(settings)

    async def _until_ended(self, turn_id: str) -> None:
        scheduler = self._scheduler()
        journal = scheduler.setup.ports.journal
        if (turn := await journal.turn(turn_id)) is None:
            return
        with journal.watch(turn.session_id) as changes:
            while turn and not turn.has_ended:
                if not await scheduler.settle(turn.session_id):
                    await changes.wait(RECHECK)
                turn = await journal.turn(turn_id)
        if turn:
            scheduler.wake(turn.session_id)  # for a peer's turns behind it

    async def _submission(self, caller: Caller, task: Task, name: str) -> Submission:
        setup, above = self._scheduler().setup, caller.settings
        parent, trace = await self._parent(caller, task), above.trace
        settings = replace(
            above,
            mode=parent.mode_under(above.mode),
            limits=replace(above.limits, timeout=_timeout(caller.seconds_left)),
            bounds=replace(above.bounds, notices=()),
            schema=None,
            standing=parent.peer,
            trace=trace
            and replace(trace, parent=trace.traceparent(caller.turn_id, caller.call_id).split("-")[2]),
            parent=parent,
            roles=(*above.roles, task.role),
        )
        model = task.model
        if peer := task.peer:
            await permitted_workspace(peer.folder, setup.settings)
            await self._scheduler().check_way(peer.standing_session)
            settings = replace(
                settings, agent=peer.name, bounds=replace(settings.bounds, agent=peer), granted=()
            )
            model = await setup.ports.agents.model_of(peer)
        granted = above.capabilities
        if model and granted and model not in (*granted.models, *(choice.name for choice in above.models)):
            raise UsageError(f"this turn was not granted the model of {task.label}")
        settings, _ = await with_models(settings, model or above.models, setup.settings, setup.ports)
        grants = await setup.ports.journal.grants(caller.turn_id) if settings.granted else {}
        if task.worktree:
            settings = await setup.worktrees.create(name, settings)
        cluster = setup.settings.cluster
        if task.worktree and cluster.temporal:  # its record is in this home, even if that is on a share
            pin: str | None = cluster.host_name
        else:
            pin = settings.pinned_to or await pin_for(settings.cwd, settings.bounds.agent, cluster)
        settings = replace(settings, pinned_to=pin)
        prompt = UserMessage((Text(task.prompt, quoted=True),))
        session_id = task.peer.standing_session if task.peer else f"subagent_{name}"
        return Submission(session_id, TurnAccepted(f"turn_{name}", prompt, settings), "", grants)

    async def _parent(self, caller: Caller, task: Task) -> Parent:
        setup, settings, above = self._scheduler().setup, caller.settings, caller.settings.parent
        place, peer = settings.bounds.agent, task.peer
        revision = above.revision if above else None
        if peer and place:
            revision = await setup.versions.revision(place)
        return Parent(
            caller.session_id,
            caller.turn_id,
            caller.call_id,
            root_session=above.root_session if above else caller.session_id,
            root_turn=above.root_turn if above else caller.turn_id,
            trace_id=settings.trace_id(caller.turn_id),
            depth=0 if peer else 1 + (above.depth if above else 0),
            at=setup.ports.clock.now(),
            label=task.label,
            background=task.background,
            read_only=task.read_only or (peer is not None and await self._only_reads(peer.standing_session)),
            worktree=task.worktree,
            peer=peer is not None,
            chain=(*settings.chain, peer.name) if peer else settings.chain,
            revision=revision,
            intents=(_ends_of(caller.intents[0]), _ends_of(caller.intents[1])),
        )

    async def _only_reads(self, session_id: str) -> bool:
        try:
            return (await self._scheduler().setup.ports.journal.session(session_id)).mode in READING_MODES
        except NotFound:
            return False


def _name(caller: Caller, place: int) -> str:
    """The same whenever the call is made again, which is why no child starts twice."""
    return hashlib.sha256(f"{caller.turn_id}\0{caller.call_id}\0{place}".encode()).hexdigest()[:20]


def _timeout(seconds_left: float) -> float | None:
    return None if seconds_left == math.inf else max(round(seconds_left, 3), 0.001)


def _ends_of(text: str) -> str:
    return text if len(text) <= 2 * _INTENT_ENDS else text[:_INTENT_ENDS] + text[-_INTENT_ENDS:]
