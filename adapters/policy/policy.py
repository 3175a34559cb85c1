"""The policy port. An action gets the strictest verdict of its parts: deny, then ask, then allow."""

import functools
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from anyio import to_thread
from msgspec import Struct
from msgspec.structs import replace

from adapters.common.paths import is_within
from adapters.policy.agent_access import Runner, for_a_command, for_the_turn
from adapters.policy.agent_folders import AgentFolders, surroundings
from adapters.policy.agent_watch import with_watch
from adapters.policy.confinement import confined
from adapters.policy.extras import GIT_WRITES, NETWORK
from adapters.policy.guards import Guards
from adapters.policy.hosts import on_host
from adapters.policy.line_git import Fitted, fitted_to_git
from adapters.policy.lines import Assessment, assess
from adapters.policy.programs import assess_program
from adapters.policy.rules import PATHLESS, READERS, WRITERS, Rule, RuleSet
from adapters.policy.shell.line import Line
from adapters.policy.shell.reader import read_line
from adapters.policy.standing import Standing, opening, strictest
from adapters.policy.workspace import workspace_for
from adapters.policy.worktree import surroundings_in, with_original_masked, workspace_in
from ports.bounds import Bounds, Layer, Origin
from ports.modes import READING_MODES, Mode
from ports.policy import Verdict
from ports.sandbox import Profile, Sandbox, SandboxStatus, Workspace
from ports.tools import Action, Manifest, ToolError

_CACHED_RULE_SETS = 32
_DEEP = 32  # directories, beyond which matching a path could hold up the event loop
# A line is assessed when it is decided, confirmed and confined. The files may change, but not its text.
_read_line = functools.lru_cache(16)(read_line)


class RulePolicy:
    def __init__(
        self,
        tools: Collection[str],
        sandbox: Sandbox,
        user_home: Path,
        private: Sequence[Path],
        operator_folders: Sequence[Path] = (),
        partitioned: Sequence[Path] = (),
    ) -> None:
        """`operator_folders` hold the operator's agents, and `partitioned` a workspace for each turn."""
        self.operator_folders, self.partitioned = operator_folders, partitioned
        self.sandbox, self.user_home, self.private = sandbox, user_home, private
        self._parse = functools.lru_cache(_CACHED_RULE_SETS)(
            functools.partial(RuleSet, tools=tools, home=str(user_home))
        )

    def check(self, bounds: Bounds) -> None:
        """Raises UsageError for a rule that is not valid, names no tool, or fails one of its examples."""
        self._rule_set(bounds)

    async def rules_for(self, cwd: str, mode: Mode, bounds: Bounds) -> "TurnRules":
        return TurnRules(self, await to_thread.run_sync(self._standing, cwd, mode, bounds))

    def _rule_set(self, bounds: Bounds) -> RuleSet:
        layers = bounds.relocated(None).layers
        return self._parse(
            tuple(Layer(one.directory, one.allow, one.ask, one.deny) for one in layers), origin=bounds.origin
        )

    def workspace(self, cwd: str, mode: Mode, profile: Profile, origin: Origin | None) -> Workspace:
        """Blocks."""

        def at(cwd: str, profile: Profile) -> Workspace:
            return workspace_for(cwd, mode, profile, self.user_home, self.private, self.partitioned)

        return workspace_in(origin, cwd, profile, at) if origin else at(cwd, profile)

    def _standing(self, cwd: str, mode: Mode, bounds: Bounds) -> Standing:
        rules, origin = self._rule_set(bounds), bounds.origin
        workspace = self.workspace(cwd, mode, bounds.profile, origin)
        around = surroundings(workspace.root, bounds.agent, self.operator_folders, bounds.agent_state)
        if origin:
            there = surroundings(origin.original(cwd), bounds.agent, self.operator_folders)
            around = surroundings_in(origin, around, there)
        agents = AgentFolders(around)
        workspace = for_the_turn(workspace, agents, self.user_home, self.private)
        reading, writing = (Guards(rules.restricting(tools), workspace.root) for tools in (READERS, WRITERS))
        return Standing(rules, mode, workspace, reading, writing, agents, origin)


class TurnRules(Struct, frozen=True):
    policy: RulePolicy
    standing: Standing

    @property
    def workspace(self) -> Workspace:
        return self.standing.workspace

    async def decide(self, action: Action, manifest: Manifest) -> Verdict:
        standing, tool = self.standing, action.tool
        if standing.mode not in manifest.modes:
            return Verdict("denied", standing.by_mode, f"{tool} is not available in mode {standing.mode}")
        restriction = standing.rules.restriction((tool,))
        if action.kind != "call":
            return strictest(
                [restriction, Verdict("ask", action.kind, f"the {action.kind} waits for a person")]
            )
        if approval := action.approval or manifest.approval:
            standing = replace(standing, approval=approval)
        on_paths = _on_paths(standing, action)
        deep = sum(path.count("/") for path in (*action.reads, *action.writes)) > _DEEP
        verdicts = [
            restriction,
            *(await to_thread.run_sync(list[Verdict | None], on_paths) if deep else on_paths),
        ]
        if action.host is not None:
            verdicts += on_host(standing, action, action.host)
        if action.starts_process:
            status = await self.policy.sandbox.status()
            line, needs = await to_thread.run_sync(self._assess, action, standing, status)
            verdicts.append(needs.verdict)
            if status.masks and needs.git_writes and (so_far := strictest(verdicts)).outcome != "denied":
                verdicts.append(
                    await to_thread.run_sync(self._for_masks, action, line, needs, status, so_far)
                )
            if status.kind == "landlock" and needs.writes and strictest(verdicts).outcome != "denied":
                return await to_thread.run_sync(self._for_exposing_our_files) or strictest(verdicts)
        elif not action.writes and action.host is None:
            verdicts.append(_on_call(standing, action))
        return strictest(verdicts)

    async def confine(self, action: Action, opened: Collection[str] = ()) -> Workspace:
        return await to_thread.run_sync(self._confine, action, await self.policy.sandbox.status(), opened)

    async def confine_hook(self, profile: Profile, *, masked: bool = True) -> Workspace:
        status = await self.policy.sandbox.status()
        return await to_thread.run_sync(self._confine_hook, profile, status, masked)

    def may_read(self, path: str) -> bool:
        return not (self.standing.why_unreadable(path) or self.standing.read_guards.on(path))

    def _assess(
        self, action: Action, standing: Standing, status: SandboxStatus
    ) -> tuple[Line | None, Assessment]:
        """There is no line for a program, which could be anything."""
        if action.program:
            return None, assess_program(action, standing, status, str(self.policy.user_home))
        line = _read_line(action.command or "", str(self.policy.user_home))
        return line, assess(action, line, standing, status)

    def _for_masks(
        self, action: Action, line: Line | None, needs: Assessment, status: SandboxStatus, so_far: Verdict
    ) -> Verdict | None:
        """So that nobody is asked about a line that could not run."""
        try:
            problem = self._fitted(action, line, needs, status, so_far.opens).problem
        except ToolError:  # the call will fail with it
            return None
        return Verdict("denied", "sandbox", problem) if problem else None

    def _for_exposing_our_files(self) -> Verdict | None:
        """A command that could write the journal or the config could approve itself."""
        writable = (self.workspace.root, *self.workspace.profile.writable)
        for path in map(
            os.path.realpath, (*self.policy.private, *filter(Path.is_dir, self.policy.partitioned))
        ):
            if top := next((top for top in writable if is_within(path, top)), None):
                problem = f"Landlock cannot protect {path} inside the writable {top}."
                return Verdict("blocked", "sandbox", f"{problem} Move it elsewhere, or use bubblewrap.")
        return None

    def _confine(self, action: Action, status: SandboxStatus, opened: Collection[str]) -> Workspace:
        line, needs = self._assess(action, self.standing, status)
        if not status.masks and needs.opens.difference(opened, (NETWORK, GIT_WRITES)):
            raise ToolError(
                "Not run: what this call would touch changed after it was checked. Make it again."
            )
        fitted = self._fitted(action, line, needs, status, opened)
        if not fitted.problem:
            return fitted.workspace
        if needs.git_writes:
            raise ToolError(f"The command was not run: {fitted.problem}.")
        # The profile grants git writes to every line, and this one has shown no need of them.
        profile = replace(self.workspace.profile, git_writes=False)
        standing = replace(self.standing, workspace=replace(self.workspace, profile=profile))
        return replace(self, standing=standing)._fitted(action, line, needs, status, opened).workspace

    def _fitted(
        self,
        action: Action,
        line: Line | None,
        needs: Assessment,
        status: SandboxStatus,
        opened: Collection[str],
    ) -> Fitted:
        standing, withheld = self.standing, needs.opens.difference(opened)
        writable = needs.writes or bool(action.writes) or (action.command is None and not action.read_only)
        revealed = (p for p in needs.revealed.union(action.reads) if opening("reading", p) in opened)
        thawed = (p for p in needs.thawed.union(action.writes) if opening("writing", p) in opened)
        runner: Runner = "program" if action.program else "shell"
        now = AgentFolders(standing.agents.around)
        hides = standing.read_guards.predicate(frozenset(revealed)) if _hides(status, writable) else None
        workspace = confined(
            for_a_command(self.workspace, standing.agents, now, writable=writable, runner=runner),
            git_writes=needs.git_writes and GIT_WRITES not in withheld,
            network=needs.network and NETWORK not in withheld,
            writable=writable,
            hides=hides,
            freezes=standing.write_guards.predicate(frozenset(thawed)) if status.masks and writable else None,
        )
        workspace = with_watch(with_original_masked(workspace, standing.origin, hides), now, status)
        return fitted_to_git(workspace, line, standing) if status.masks else Fitted(workspace)

    def _confine_hook(self, profile: Profile, status: SandboxStatus, masked: bool) -> Workspace:
        standing = self.standing
        workspace = self.policy.workspace(self.workspace.root, standing.mode, profile, standing.origin)
        if now := AgentFolders(standing.agents.around) if masked else None:
            workspace = for_a_command(workspace, standing.agents, now, writable=True, runner="hook")
        can_hide = masked and _hides(status, workspace.writable or bool(profile.writable))
        hides = standing.read_guards.predicate(frozenset()) if can_hide else None
        workspace = confined(
            workspace,
            git_writes=profile.git_writes,
            network=False,
            hides=hides,
            freezes=standing.write_guards.predicate(frozenset()) if masked and status.masks else None,
        )
        workspace = with_original_masked(workspace, standing.origin, hides)
        if status.masks and fitted_to_git(workspace, None, standing).problem:
            raise ToolError(
                "with git writes, it could record a hidden file as empty or deleted. "
                "Have git ignore the hidden files, or give the hook `path_rules = false`"
            )
        return with_watch(workspace, now, status) if now else workspace


def _hides(status: SandboxStatus, writable: bool) -> bool:
    return status.masks or (status.kind == "landlock" and not writable)


def _on_call(standing: Standing, action: Action) -> Verdict:
    root, what = standing.workspace.root, f"calling {action.tool}"
    if not action.read_only:
        return standing.acting(standing.rules.permission((action.tool,)), what)
    permission = standing.rules.permission(
        (action.tool,),
        lambda rule: bool(action.reads) and all(rule.covers(p, root, False) for p in action.reads),
    )
    return standing.reading(permission, what)


def _on_paths(standing: Standing, action: Action) -> Iterator[Verdict | None]:
    tool, workspace, rules = action.tool, standing.workspace, standing.rules
    own = [] if tool in (*READERS, *WRITERS, *PATHLESS) else rules.restricting((tool,))
    for path in (*action.reads, *action.writes):
        yield from (rule.verdict for rule in own if rule.covers(path, workspace.root, True))
    for path in action.reads:
        if problem := standing.why_unreadable(path):
            yield Verdict("denied", "workspace", problem)
        yield rules.restriction(READERS)
        yield from standing.guarded(standing.read_guards, "reading", path)
        if not standing.in_reach(path):
            yield rules.permission((tool,)) or standing.beyond(
                None, f"reading outside the workspace ({path})"
            )
    for path in action.writes:
        kin = WRITERS if tool in WRITERS else (tool,)
        permission = rules.permission(kin, functools.partial(_covers, path, workspace.root))
        yield standing.acting(permission, f"writing {standing.shown(path)}")
        if standing.mode not in READING_MODES and (problem := standing.why_unwritable(path)):
            yield Verdict("denied", "workspace", problem)
        yield rules.restriction(WRITERS)
        yield from standing.guarded(standing.write_guards, "writing", path)


def _covers(path: str, root: str, rule: Rule) -> bool:
    return rule.covers(path, root, False)
