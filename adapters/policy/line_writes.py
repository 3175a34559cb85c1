"""The verdicts on what a line writes. All of it blocks."""

import os
from collections.abc import Iterator

from msgspec import Struct, field

from adapters.common.paths import is_within
from adapters.policy.line_reads import STREAMS
from adapters.policy.reach import Reach, Unknown, resolve
from adapters.policy.rules import SHELL, WRITERS
from adapters.policy.shell.line import Places
from adapters.policy.shell.words import Word
from adapters.policy.standing import Standing, opening
from ports.modes import READING_MODES
from ports.policy import Verdict
from ports.sandbox import SandboxStatus


def is_discarded(target: Word) -> bool:
    return target.literal in STREAMS and target.text != "/dev/stdin"


class LineWrites(Struct):
    standing: Standing
    sandbox: SandboxStatus
    reach: Reach
    thawed: set[str] = field(default_factory=set)  # named, and under an ask rule
    lasting: bool = False  # something is written that outlives the command

    def verdicts(self, target: Word, places: Places, *, moved: bool) -> Iterator[Verdict | None]:
        standing, guards = self.standing, self.standing.write_guards
        if standing.mode in READING_MODES:
            yield standing.beyond(None, f"writing {target.text}")
            return
        try:
            if target.shape:
                raise Unknown
            paths = [resolve(path) for path in self.reach.paths(target, places)]
        except Unknown:
            self.lasting = True
            yield standing.rules.restriction(WRITERS)
            what = f"writing {target.text}, which is known only when the line runs,"
            yield self._by_shell(what)
            if guards and not self.sandbox.masks:
                reason = f"{what} could break the rule {guards.first.name}"
                yield standing.waiving(guards.first, reason)
            return
        problems = [self._problem(path) for path in paths]
        # After a `cd` that may have failed, only one of these is the file, and a sandbox keeps the bounds.
        if all(problems) or (any(problems) and self.sandbox.kind == "off"):
            yield Verdict("denied" if all(problems) else "ask", "workspace", next(filter(None, problems)))
        for path in paths:
            yield from self._guarded(path)
            # Later in the line, these would be an option in a glob, or make a directory a repository.
            name = os.path.basename(path)
            plain = not (moved or name.startswith("-") or name == "HEAD")
            if plain and self._in_private_tmp(path):
                continue
            self.lasting = True
            yield standing.rules.restriction(WRITERS)
            if not plain or standing.why_unwritable(path):
                yield self._by_shell(f"writing {standing.shown(path)}")
            else:
                yield self._by_rules(path)

    def mention(self, path: str) -> Iterator[Verdict]:
        """A program that edits files has an argument that may be this path."""
        real = resolve(path)
        problem = self.standing.agents.why_unwritable(real)
        # No sandbox can freeze a file that is absent.
        if problem and not (self.sandbox.masks and os.path.lexists(real)):
            yield self.standing.question("workspace", f"this could change a protected file: {problem}")
        if os.path.lexists(real) and (rule := self.standing.write_guards.on(real, os.path.isdir(real))):
            if rule.effect == "ask":
                yield from self._guarded(real)
            elif not self.sandbox.masks:
                reason = f"this could change {self.standing.shown(real)}, against the rule {rule.name}"
                yield self.standing.waiving(rule, reason, opening("writing", real))

    def _guarded(self, path: str) -> Iterator[Verdict]:
        for verdict in self.standing.guarded(self.standing.write_guards, "writing", path):
            self.thawed.add(path)
            yield verdict

    def _by_rules(self, path: str) -> Verdict:
        standing = self.standing
        permission = standing.rules.permission(
            (SHELL, *WRITERS),
            lambda rule: rule.tool != SHELL and rule.covers(path, standing.workspace.root, False),
        )
        return standing.acting(permission, f"writing {standing.shown(path)}")

    def _by_shell(self, what: str) -> Verdict:
        return self.standing.beyond(self.standing.rules.permission((SHELL,)), what)

    def _problem(self, path: str) -> str | None:
        standing = self.standing
        return standing.why_unreadable(path) if self._in_private_tmp(path) else standing.why_unwritable(path)

    def _in_private_tmp(self, path: str) -> bool:
        if self.sandbox.kind != "bubblewrap" or not is_within(path, "/tmp") or self.standing.in_reach(path):
            return False
        # A directory that is in the host's /tmp is not meant for the command's own.
        parent = os.path.dirname(path)
        return parent == "/tmp" or not os.path.exists(parent)
