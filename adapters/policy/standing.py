"""What a mode and the rules say of reading, writing and anything else."""

import os
from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias
from urllib.parse import quote

from msgspec import Struct

from adapters.common.paths import is_within
from adapters.policy.agent_folders import AgentFolders
from adapters.policy.guards import Guards
from adapters.policy.rules import Rule, RuleSet
from adapters.policy.workspace import why_unreadable, why_unwritable
from ports.bounds import Origin
from ports.modes import READING_MODES, Mode
from ports.policy import Verdict
from ports.sandbox import Workspace
from ports.tools import Approval

_MAX_REASONS = 20

Verb: TypeAlias = Literal["reading", "writing"]


class Standing(Struct, frozen=True):
    rules: RuleSet
    mode: Mode
    workspace: Workspace
    read_guards: Guards
    write_guards: Guards
    agents: AgentFolders
    origin: Origin | None = None
    approval: Approval | None = None  # the call's own default

    @property
    def by_mode(self) -> str:
        return f"mode:{self.mode}"

    def in_reach(self, path: str) -> bool:
        profile = self.workspace.profile
        return any(
            is_within(path, top) for top in (self.workspace.root, *profile.readable, *profile.writable)
        )

    def why_unreadable(self, path: str) -> str | None:
        return self.agents.why_unreadable(path) or why_unreadable(self.workspace, path)

    def why_unwritable(self, path: str) -> str | None:
        return why_unwritable(self.workspace, path) or self.agents.why_unwritable(path)

    def shown(self, path: str) -> str:
        root = self.workspace.root
        return os.path.relpath(path, root) if is_within(path, root) else path

    def reading(self, permission: Verdict | None, what: str) -> Verdict:
        """A read in the workspace."""
        if self.approval != "ask" or self.mode == "auto":
            return Verdict("allowed", self.by_mode)
        return permission or self.question("manifest", f"{what} needs approval, by the tool's own account")

    def acting(self, permission: Verdict | None, what: str) -> Verdict:
        """An effect that the tool's default approval can settle."""
        if permission or self.approval is None or self.mode in (*READING_MODES, "auto"):
            return self.beyond(permission, what)
        if self.approval == "allow":
            return Verdict("allowed", "manifest")
        return self.question("manifest", f"{what} needs approval in mode {self.mode}")

    def beyond(self, permission: Verdict | None, what: str) -> Verdict:
        """Anything that is not a read in the workspace."""
        if self.mode in READING_MODES:
            return Verdict("denied", self.by_mode, f"{what} is not possible in mode {self.mode}")
        if permission or self.mode == "auto":
            return permission or Verdict("allowed", self.by_mode)
        return Verdict("ask", self.by_mode, f"{what} needs approval in mode {self.mode}")

    def question(self, by: str, reason: str, *opens: str) -> Verdict:
        """Needs approval in any mode that has approvals for more than reading."""
        if self.mode in READING_MODES:
            return Verdict("denied", self.by_mode, f"{reason}, which mode {self.mode} does not give")
        return Verdict("ask", by, reason, opens)

    def waiving(self, rule: Rule, reason: str, *opens: str) -> Verdict:
        """A question because that rule might be broken."""
        return self.question(rule.verdict.by, reason, rule.verdict.by, *opens)

    def guarded(self, guards: Guards, verb: Verb, path: str) -> Iterator[Verdict]:
        if rule := guards.on(path):
            verdict = rule.verdict
            opens = (*verdict.opens, opening(verb, path)) if verdict.outcome == "ask" else ()
            yield Verdict(verdict.outcome, verdict.by, f"{verdict.reason}: {verb} {self.shown(path)}", opens)


def opening(verb: Verb, path: str) -> str:
    """An entry of `Verdict.opens`. It is stored as JSON, and a name need not be UTF-8."""
    return f"{verb}:{quote(os.fsencode(path))}"


def strictest(parts: Iterable[Verdict | None]) -> Verdict:
    """Deny, then ask, then allow. Names each rule that had a say, and for an ask, each reason."""
    verdicts = [verdict for verdict in parts if verdict]
    if denials := [verdict for verdict in verdicts if verdict.outcome == "denied"]:
        return min(denials, key=lambda verdict: verdict.by.startswith("mode:"))
    deciding = [verdict for verdict in verdicts if verdict.outcome == "ask"] or verdicts
    names = list(dict.fromkeys(verdict.by for verdict in deciding))
    by = ", ".join([name for name in names if not name.startswith("mode:")] or names)
    # Those that lift a rule or a bound come first, and are never cut.
    weighty = [verdict.reason for verdict in deciding if not verdict.by.startswith("mode:")]
    others = list(dict.fromkeys(verdict.reason for verdict in deciding if verdict.by.startswith("mode:")))
    if len(others) > _MAX_REASONS:
        others[_MAX_REASONS:] = [f"and {len(others) - _MAX_REASONS} more"]
    reason = "; ".join(filter(None, dict.fromkeys(weighty + others)))
    opens = sorted({entry for verdict in deciding for entry in verdict.opens})
    return Verdict(deciding[0].outcome, by, reason, tuple(opens))
