"""What the operator lets clients ask for: the `[clients]` table."""

import os
from collections.abc import Collection

from anyio import to_thread

from agentd.settings import Settings
from ports.bounds import Bounds
from ports.errors import UsageError, suggestion
from ports.modes import MODES, Mode
from ports.policy import Policy, Rules
from ports.values import well_formed


def permitted_mode(name: str, settings: Settings) -> Mode:
    mode = next((mode for mode in MODES if mode == name), None)
    if mode is None:
        raise UsageError(f"there is no mode {name!r}; {suggestion(name, MODES)}")
    _require(mode, settings.clients.modes, "mode", "modes")
    if mode == "auto-with-judge":
        _require("judge", settings.clients.approvers, "approver", "approvers")
    return mode


def permitted_approver(name: str, settings: Settings, known: Collection[str]) -> str:
    if name not in known:
        raise UsageError(f"there is no approver {name!r}; {suggestion(name, known)}")
    _require(name, settings.clients.approvers, "approver", "approvers")
    return name


async def permitted_workspace(cwd: str, settings: Settings) -> str:
    """Resolved, so that moving a symlink later cannot move the turn."""
    if not os.path.isabs(cwd) or "\0" in cwd:
        raise UsageError(f"cwd must be an absolute path, not {cwd!r}")
    roots = settings.clients.workspace_roots
    real, *real_roots = await to_thread.run_sync(lambda: [*map(os.path.realpath, (cwd, *(roots or ())))])
    if well_formed(real) != real:
        raise UsageError(f"cwd {cwd} leads to a name that is not UTF-8, which agentd needs")
    if roots is not None and not any(os.path.commonpath((real, root)) == root for root in real_roots):
        raise UsageError(f"cwd {real} is not under clients.workspace_roots ({', '.join(roots) or 'none'})")
    return real


def may_approve(user: str, uid: int, settings: Settings) -> bool:
    listed = settings.clients.approving_users
    return listed is None or not {user, str(uid)}.isdisjoint(map(str, listed))


def _require(name: str, permitted: Collection[str] | None, what: str, key: str) -> None:
    if permitted is not None and name not in permitted:
        raise UsageError(
            f"{what} {name} is not permitted; clients.{key} has {', '.join(permitted) or 'none'}"
        )


class PermittedOnly:
    """The policy port. A turn that was accepted before `[clients]` was narrowed is held to it too."""

    def __init__(self, policy: Policy, settings: Settings) -> None:
        self._policy, self._settings = policy, settings

    async def rules_for(self, cwd: str, mode: Mode, bounds: Bounds) -> Rules:
        permitted_mode(mode, self._settings)
        if self._settings.clients.workspace_roots is not None:
            await permitted_workspace(bounds.original(cwd), self._settings)
        return await self._policy.rules_for(cwd, mode, bounds)
