"""The worktrees port. Each step is recorded once it is done, so any of them can be cut short and repeated."""

import hashlib
import math
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path

import structlog
from anyio import to_thread
from msgspec.structs import replace

from adapters.common.locks import locked
from adapters.common.repository import find_checkout
from adapters.worktrees import wording
from adapters.worktrees.furnishing import furnish, leftovers, remove_settings
from adapters.worktrees.git import NoCommit, SandboxedGit
from adapters.worktrees.records import Outcome, Record, Site, sites_in
from ports.bounds import Origin
from ports.errors import AgentdError, StorageError
from ports.policy import Policy
from ports.sandbox import Sandbox
from ports.tools import ToolError
from ports.turns import TurnSettings

log = structlog.get_logger()

_SWEEP_EVERY = 3600  # seconds. Also the least age of an orphan: a new worktree has no turn yet


class GitWorktrees:
    def __init__(
        self, root: Path, sandbox: Sandbox, policy: Policy, has_ended: Callable[[str], Awaitable[bool | None]]
    ) -> None:
        """`root` must be hidden from agents. `has_ended` takes a worktree's name; None if it has no turn."""
        self._root, self._git, self._policy, self._has_ended = root, SandboxedGit(sandbox), policy, has_ended
        self._dealt_with: set[Site] = set()
        self._swept_at = -math.inf

    async def create(self, name: str, settings: TurnSettings) -> TurnSettings:
        site, above = Site(self._root, name), settings.bounds.origin
        wanted = await self._record_for(settings)
        origin = Origin(above.top if above else wanted.source, str(site.tree))
        await self._sweep_if_due()
        try:
            async with self._lock(wanted):
                known = await to_thread.run_sync(site.read)
                if not (known and known.base and (known.left is None or known.has_work)):
                    await self._make(site, wanted, origin, settings)
        except NoCommit:
            raise _refusal(f"{origin.top} has no commit yet") from None
        except (StorageError, OSError) as error:
            raise _refusal(str(error)) from None
        cwd = origin.moved(settings.bounds.original(settings.cwd))
        return replace(settings, cwd=cwd, bounds=settings.bounds.relocated(origin))

    async def conclude(self, settings: TurnSettings) -> str:
        if (origin := settings.bounds.origin) is None:
            return ""
        site = Site(self._root, os.path.basename(origin.worktree))
        try:
            record = await self._concluded(site)
        except (StorageError, OSError) as error:
            log.warning("cannot conclude a worktree", path=str(site.tree), error=str(error))
            record = None
            with suppress(StorageError):
                record = await to_thread.run_sync(site.read)
            if not (record and record.outcome):
                return wording.unconcluded(site, error)
        return wording.concluded(site, record) if record else ""

    def whereabouts(self, settings: TurnSettings) -> str:
        origin = settings.bounds.origin
        return wording.elsewhere(origin.worktree, str(settings.pinned_to)) if origin else ""

    async def conclude_ended(self) -> None:
        """Each is tried once. After that it is left to the sweep."""
        sites = set(await to_thread.run_sync(sites_in, self._root))
        self._dealt_with &= sites
        for site in sites - self._dealt_with:
            try:
                record = await to_thread.run_sync(site.read)
            except StorageError:  # the sweep reports it
                continue
            if record and (record.left is not None or await self._has_ended(site.name)):
                self._dealt_with.add(site)
                try:
                    await self._concluded(site)
                except (StorageError, OSError) as error:
                    log.warning("cannot conclude a worktree", path=str(site.tree), error=str(error))
        await self._sweep_if_due()

    async def _record_for(self, settings: TurnSettings) -> Record:
        cwd = settings.cwd
        checkout = await to_thread.run_sync(find_checkout, cwd)
        if checkout is None or checkout.top == "/":
            raise _refusal(f"{cwd} is not in a git checkout")
        if not checkout.verified:
            raise _refusal(f"{checkout.top}/.git leads to a repository that does not know of it")
        rules = await self._policy.rules_for(cwd, settings.mode, settings.bounds)
        if not rules.may_read(f"{checkout.git}/HEAD"):  # the worktree would show what is hidden
            raise _refusal(f"this turn may not read {checkout.git}")
        label = settings.parent.label if settings.parent else ""
        message = " ".join("".join(filter(str.isprintable, label)).split()) or "A subagent's work"
        return Record(checkout.top, checkout.git, rules.workspace.hidden, message, time.time())

    async def _make(self, site: Site, record: Record, origin: Origin, parents: TurnSettings) -> None:
        await to_thread.run_sync(site.begin, record)
        try:
            base = await self._git.check_out(site, record)
            await to_thread.run_sync(furnish, origin, parents)
        except (StorageError, OSError):
            with suppress(StorageError, OSError):
                await self._git.clear(site, record)
            await to_thread.run_sync(site.erase)
            raise
        await to_thread.run_sync(site.write, replace(record, base=base))

    async def _concluded(self, site: Site) -> Record | None:
        record = await to_thread.run_sync(site.read)
        if record is None or record.left is not None:
            return record
        async with self._lock(record):
            record = await to_thread.run_sync(site.read)
            if record is None or record.left is not None:
                return record
            await to_thread.run_sync(lambda: site.tree.mkdir(exist_ok=True))
            if not record.base:  # it was never handed out
                await self._git.clear(site, record)
                await to_thread.run_sync(site.erase)
                return None
            if record.outcome is None:
                outcome = await self._git.commit(site, record) if await _is_there(site) else Outcome()
                record = await to_thread.run_sync(site.write, replace(record, outcome=outcome))
            await to_thread.run_sync(remove_settings, site)
            await self._git.clear(site, record)
            left = await to_thread.run_sync(leftovers, site)
            return await to_thread.run_sync(site.write, replace(record, left=left, at=time.time()))

    async def _sweep_if_due(self) -> None:
        """Conclude those that no parent has, and erase what has been kept long enough."""
        now = time.time()
        if now < self._swept_at + _SWEEP_EVERY:
            return
        self._swept_at = now
        for site in await to_thread.run_sync(sites_in, self._root):
            try:
                record = await to_thread.run_sync(site.read)
                if record is None or now < record.at + _SWEEP_EVERY:
                    continue
                if record.left is None and await self._has_ended(site.name) is not False:
                    await self._concluded(site)
                    log.info("concluded an abandoned worktree", name=site.name, repository=record.git)
                elif record.left is not None and now > record.at + wording.KEPT_DAYS * 86400:
                    await to_thread.run_sync(site.erase)
            except (AgentdError, OSError) as error:
                log.warning("cannot clear a worktree away", path=str(site.tree), error=str(error))

    def _lock(self, record: Record) -> AbstractAsyncContextManager[int]:
        """For the whole repository: git fails on meeting a worktree that is half made."""
        return locked(self._root / "locks" / hashlib.sha256(os.fsencode(record.git)).hexdigest(), math.inf)


async def _is_there(site: Site) -> bool:
    """Or a worktree that someone has removed would be committed as the deletion of every file."""
    return bool(await to_thread.run_sync(os.listdir, site.tree))


def _refusal(reason: str) -> ToolError:
    return ToolError(f"Nothing was started, as no worktree can be made: {reason}. Leave `worktree` out.")
