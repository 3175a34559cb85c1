"""A trace that starts from an agent's commit: through the journal if that has the turn, or else by git."""

from contextlib import suppress

from msgspec.structs import replace

from agentd.service.setup import Setup
from agentd.service.traces.shapes import TraceTree
from agentd.service.traces.tracer import Tracer
from agentd.service.workspaces import Workspaces
from ports.agent_place import Place
from ports.errors import AgentdError, NotFound
from ports.values import Value
from ports.versions import Commit


class Hop(Value, frozen=True):
    agent: str
    commit: Commit
    note: str | None = None  # why the walk could not go on to its caller


class CommitTrace(Value, frozen=True):
    hops: list[Hop]  # from the commit back to its causes. Only the first, if there is a tree
    tree: TraceTree | None = None
    truncated: bool = False  # the walk reached its limit


class CommitTracer:
    def __init__(self, setup: Setup, cwd: str, detail: int, limit: int) -> None:
        self._setup, self._workspace = setup, Workspaces(setup, cwd)
        self._versions, self._detail, self._limit = setup.versions, detail, limit

    async def of_commit(self, agent: str, revision: str) -> CommitTrace:
        place = await self._workspace.place(agent)
        return await self._trace(place, await self._versions.commit(place, revision))

    async def of_trace(self, trace_id: str) -> CommitTrace:
        """From the newest commit that has it."""
        found = []
        for place in await self._workspace.agents():
            with suppress(AgentdError):
                found += [(c, place) for c in [await self._versions.newest_traced(place, trace_id)] if c]
        if not found:
            raise NotFound(f"no commit in this workspace has the trace id {trace_id!r}")
        commit, place = max(found, key=lambda one: one[0].at)
        return await self._trace(place, await self._versions.commit(place, commit.id))

    async def _trace(self, place: Place, commit: Commit) -> CommitTrace:
        journal, turn_id = self._setup.ports.journal, commit.turn_id
        if turn_id and await journal.turn(turn_id):
            settings = await journal.settings_of(turn_id)
            # Clients choose ids, so another journal may have had another turn of that name.
            if (agent := settings.bounds.agent) and agent.name == place.name:
                tree = await Tracer(self._setup.ports, self._detail).of_turn(turn_id)
                return CommitTrace([self._hop(place, commit)], tree)
        return await self._walk(place, commit)

    async def _walk(self, place: Place, commit: Commit) -> CommitTrace:
        hops: list[Hop] = []
        at: tuple[Place, Commit] | None = (place, commit)
        while at and len(hops) < self._limit:
            (place, commit), note = at, None
            at = await self._find(commit.caller, commit.callers_revision)
            if at and any(hop.commit.id == at[1].id for hop in hops):
                at = None
            if at is None and commit.caller:
                note = f"called by {commit.caller}, from a commit that cannot be found"
            hops.append(self._hop(place, commit, note))
            if at is None and commit.parent:
                with suppress(NotFound):  # in a shallow clone
                    at = place, await self._versions.commit(place, commit.parent)
        return CommitTrace(hops, truncated=at is not None)

    async def _find(self, agent: str | None, revision: str | None) -> tuple[Place, Commit] | None:
        if agent and revision:
            with suppress(AgentdError):
                place = await self._workspace.place(agent)
                return place, await self._versions.commit(place, revision)
        return None

    def _hop(self, place: Place, commit: Commit, note: str | None = None) -> Hop:
        return Hop(place.name, commit if self._detail else replace(commit, added=()), note)
