"""Taking and restoring snapshots. One process, and one task, uses the vault at a time."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import anyio
from anyio import to_thread

from adapters.common.locks import locked
from adapters.snapshots import beneath, preview
from adapters.snapshots.comparison import Step, compare, digest_of
from adapters.snapshots.entries import Entries, Manifest, Unsaveable, above
from adapters.snapshots.restoring import Restorer
from adapters.snapshots.scan import Scanner
from adapters.snapshots.vault import Vault, open_vault
from ports.errors import Conflict, StorageError
from ports.policy import Rules
from ports.sandbox import Workspace
from ports.snapshots import Exempt, Plan, Restored, Snapshot, SnapshotSettings
from ports.values import new_id

T = TypeVar("T")

_CHANGED = "the files have changed since the rewind was shown, so nothing was done; look at it again"


@dataclass(frozen=True, slots=True)
class Store:
    folder: Path
    settings: SnapshotSettings

    async def find(self, snapshot_id: str) -> Snapshot | None:
        return await self._using(lambda vault: vault.find(snapshot_id)) if await self._exists() else None

    async def listing(self, cwd: str) -> list[Snapshot]:
        return await self._using(lambda vault: vault.listing(cwd)) if await self._exists() else []

    async def forget(self, session_id: str) -> None:
        if await self._exists():
            await self._using(lambda vault: vault.forget(session_id))

    async def take(
        self, turn_id: str, session_id: str, workspace: Workspace, problem: str | None
    ) -> str | None:
        """Unless the turn has one. With a `problem`, only that is stored. Returns a problem that is new."""

        def take(vault: Vault) -> str | None:
            if vault.find(turn_id):
                return None
            try:
                scanner = Scanner(workspace.root, workspace.hidden, self.settings)
                taken = problem or scanner.scan(vault.latest(workspace.root), vault.keep)
            except Unsaveable as error:
                taken = str(error)
            vault.add(turn_id, session_id, workspace.root, taken)
            vault.prune(self.settings)
            return taken if isinstance(taken, str) else None

        return await self._using(take)

    async def plan(self, snapshot_id: str, rules: Rules) -> Plan:
        def plan(vault: Vault) -> Plan:
            _, steps, left = self._compare(vault, snapshot_id, rules.workspace)
            changes = preview.changes(rules.workspace.root, steps, vault, rules.may_read)
            return Plan(tuple(changes), tuple(left), digest_of(steps))

        return await self._using(plan)

    async def restore(self, snapshot_id: str, rules: Rules, digest: str) -> Restored:
        def restore(vault: Vault) -> Restored:
            root, rewind_id = rules.workspace.root, new_id("rewind")
            now, steps, _ = self._compare(vault, snapshot_id, rules.workspace)
            if digest_of(steps) != digest:
                raise Conflict(_CHANGED)
            if not steps:
                return Restored()
            vault.add(rewind_id, None, root, _saved(vault, root, now, steps))
            vault.commit()  # before any file is touched
            failed = Restorer(root, vault.content).carry_out(steps)
            vault.prune(self.settings)
            return Restored(rewind_id, len(steps) - len(failed), tuple(failed))

        return await self._using(restore)

    def _compare(
        self, vault: Vault, snapshot_id: str, workspace: Workspace
    ) -> tuple[Entries, list[Step], list[Exempt]]:
        root, snapshot = workspace.root, vault.find(snapshot_id)
        if snapshot is None or snapshot.problem:
            raise Conflict(snapshot.problem if snapshot else "its snapshot has been deleted")
        if root != snapshot.cwd:
            raise Conflict(f"{snapshot.cwd} now leads elsewhere, to {root}")
        then = vault.manifest(snapshot_id)
        saved = {path for path, entry in then.entries.items() if entry.kind != "left"}
        try:
            now = (
                Scanner(root, workspace.hidden, self.settings).scan(vault.latest(root), wanted=saved).entries
            )
        except Unsaveable as error:
            raise Conflict(f"the present files cannot be saved, since {error}") from None
        return now, *compare(now, then)

    async def _exists(self) -> bool:
        return await anyio.Path(self.folder).exists()

    async def _using(self, work: Callable[[Vault], T]) -> T:
        def in_a_transaction() -> T:
            with open_vault(self.folder / "snapshots.db") as vault:
                result = work(vault)
                vault.commit()
                return result

        try:
            async with locked(self.folder, math.inf):
                return await to_thread.run_sync(in_a_transaction)
        except OSError as error:
            raise StorageError(f"cannot use {self.folder}: {error.strerror}") from None


def _saved(vault: Vault, root: str, now: Entries, steps: list[Step]) -> Manifest:
    """All that the steps would replace or delete."""
    scope = frozenset(step.path for step in steps)
    entries = {one: now[one] for path in scope & now.keys() for one in (*above(path), path)}
    for path, entry in entries.items():
        if entry.kind == "file":
            try:
                content, _ = beneath.read(root, path, entry.size)
            except OSError:
                raise Conflict(_CHANGED) from None
            if hashlib.sha256(content).digest() != entry.content:
                raise Conflict(_CHANGED)
            vault.keep(entry.content, content)
    return Manifest(entries, scope=scope)
