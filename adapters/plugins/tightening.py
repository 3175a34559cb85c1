"""A policy plug-in, as a wrapper around the policy port that can only make a verdict stricter."""

from typing import Any

import structlog
from msgspec import Struct

from ports.bounds import Bounds
from ports.modes import Mode
from ports.plugins import PolicyCheck
from ports.policy import Policy, Rules, Verdict
from ports.tools import Action, Manifest
from ports.values import well_formed

log = structlog.get_logger()


class Tightened(Struct, frozen=True):
    name: str
    check: PolicyCheck
    inner: Policy

    async def rules_for(self, cwd: str, mode: Mode, bounds: Bounds) -> Rules:
        return _TightenedRules(self, await self.inner.rules_for(cwd, mode, bounds), mode)


class _TightenedRules:
    def __init__(self, policy: Tightened, inner: Rules, mode: Mode) -> None:
        self._policy, self._inner, self._mode = policy, inner, mode

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    async def decide(self, action: Action, manifest: Manifest) -> Verdict:
        verdict = await self._inner.decide(action, manifest)
        if verdict.outcome not in ("allowed", "ask") or (own := await self._objection(action)) is None:
            return verdict
        if own.outcome == "denied" or verdict.outcome == "allowed":
            return own
        reason = f"{verdict.reason}; {own.reason}"
        return Verdict("ask", f"{verdict.by}, {own.by}", reason, (*verdict.opens, *own.opens))

    async def _objection(self, action: Action) -> Verdict | None:
        name = self._policy.name
        by = f"plugin:{name}"
        try:
            said = await self._policy.check.check(action, self._inner.workspace, self._mode)
            if said is None or said.outcome == "allowed":
                return None
            reason = well_formed(said.reason or f"the policy plug-in {name!r} objects")
        except Exception as error:
            log.error("policy plug-in failed", plugin=name, exc_info=error)
            return Verdict("denied", by, f"the policy plug-in {name!r} failed with {type(error).__name__}")
        # An approval covers only what it opened, so one that never met this objection does not cover it.
        return Verdict("ask", by, reason, (by,)) if said.outcome == "ask" else Verdict("denied", by, reason)
