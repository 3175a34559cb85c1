"""The versions port. Git runs in threads, and its modules are loaded when first needed."""

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import anyio
import structlog
from anyio import to_thread

from adapters.common.agent_files import MARKERS, workspace_root
from adapters.common.paths import shown
from adapters.versions.layout import has_repository
from adapters.versions.recorder import Recorder
from adapters.versions.transcript import Render, Unmirrored
from ports.agent_place import Place
from ports.errors import AgentdError, StorageError, UsageError
from ports.journal import Journal
from ports.records import Record
from ports.versions import AgentGitSettings, Commit, Pushed, RepositoryState, Tagged, WorkspaceManifest

if TYPE_CHECKING:
    from adapters.versions.operations import Operations

log = structlog.get_logger()
T = TypeVar("T")

_CALLERS_PATIENCE = 2.0  # seconds that a call to another agent waits for the commit that it is made from


class GitVersions:
    _operations: Callable[[], "Operations"]

    def __init__(self, journal: Journal, render: Render) -> None:
        self._settings = AgentGitSettings()
        self._recorder = Recorder(journal, render, self._record)

    def use(
        self, settings: AgentGitSettings, operations: Callable[[], "Operations"], host: str | None
    ) -> None:
        self._settings, self._operations, self._recorder.host = settings, cache(operations), host

    @asynccontextmanager
    async def recording(self) -> AsyncIterator[None]:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._recorder.work)
            try:
                yield
            finally:
                with anyio.CancelScope(shield=True):
                    if not await self._flush():
                        log.warning("some events were not committed within agent_git.flush_timeout")
                tasks.cancel_scope.cancel()

    def observe(self, session_id: str, record: Record) -> None:
        if self._settings.commit:
            self._recorder.observe(record)

    async def revision(self, place: Place) -> str | None:
        if await to_thread.run_sync(has_repository, place.folder):
            await self._recorder.flush(_CALLERS_PATIENCE)
            with suppress(AgentdError):
                return await self._run(lambda git: git.head(place))
        return None

    async def root_of(self, cwd: str) -> str:
        if (root := await to_thread.run_sync(workspace_root, cwd)) is None:
            raise UsageError(
                f"there is no {' or '.join(MARKERS)} in or above {shown(cwd)}; "
                "`agentd agent new NAME` makes a workspace"
            )
        return root

    async def describe(self, where: Place | str) -> RepositoryState:
        await self._flush()
        return await self._run(lambda git: git.describe(where))

    async def initialise(self, where: Place | str) -> bool:
        created = await self._run(lambda git: git.initialise(where))
        self._recorder.look_again()
        return created

    async def snapshot(self, root: str, agents: Sequence[Place]) -> WorkspaceManifest:
        await self._flush()
        return await self._run(lambda git: git.snapshot(root, agents))

    async def tag(self, root: str, agents: Sequence[Place], name: str) -> list[Tagged]:
        await self._flush()
        return await self._run(lambda git: git.tag(root, agents, name))

    async def push(self, root: str, agents: Sequence[Place], remote: str, cwd: str) -> list[Pushed]:
        from adapters.versions.pushing import push

        await self._flush()
        keys = await self._run(lambda git: git.keys)
        with _explained():
            return await push(root, agents, remote, cwd, keys, self._settings.push_timeout)

    async def commit(self, place: Place, revision: str) -> Commit:
        await self._flush()
        return await self._run(lambda git: git.commit(place, revision))

    async def newest_traced(self, place: Place, trace_id: str) -> Commit | None:
        return await self._run(lambda git: git.newest_traced(place, trace_id))

    async def _record(self, place: Place, message: str, unmirrored: Unmirrored) -> list[str]:
        return await self._run(lambda git: git.record(place, message, unmirrored))

    async def _flush(self) -> bool:
        return await self._recorder.flush(self._settings.flush_timeout)

    async def _run(self, operation: Callable[["Operations"], T]) -> T:
        """It can be abandoned: a commit exists only once its ref has moved."""
        with _explained():
            return await to_thread.run_sync(lambda: operation(self._operations()), abandon_on_cancel=True)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = f"{shown(error.filename)}: " if isinstance(error.filename, str) else ""
        raise StorageError(f"{name}{error.strerror}") from None
