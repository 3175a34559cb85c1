"""The verdicts on what a line reads. All of it blocks."""

import os

from msgspec import Struct, field

from adapters.common.paths import is_within
from adapters.policy.checkout import is_bare, names_no_program, top_of, tracked
from adapters.policy.known.uses import CONTENTS, HERE, Use
from adapters.policy.reach import Reach, Unknown, resolve
from adapters.policy.rules import READERS, Rule
from adapters.policy.shell.line import Places
from adapters.policy.shell.words import PIPE
from adapters.policy.standing import Standing, opening
from ports.modes import READING_MODES
from ports.policy import Verdict
from ports.sandbox import SandboxStatus

STREAMS = ("/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", PIPE)


class LineReads(Struct):
    standing: Standing
    sandbox: SandboxStatus
    reach: Reach
    verdicts: list[Verdict] = field(default_factory=list)  # that hold whatever allows the command
    revealed: set[str] = field(default_factory=set)  # named, and under an ask rule

    def doubt(self, use: Use, places: Places, *, moved: bool) -> str | None:
        """Why this is not just a read in the workspace. `moved`: the line may change where names lead."""
        if use.word.literal in STREAMS and use.how != "enter":
            return None
        self._on_every_read(use)
        try:
            if use.how == "enter":
                places = places and frozenset((*place, use.word.text) for place in places)
                paths = self.reach.directories(places)
            else:
                paths = self.reach.paths(use.word, places)
            doubts = [self._on_path(use, path) for path in paths]
        except Unknown:
            if use.how in (*CONTENTS, "history"):
                self._on_anything(use)
            return "on a path that is known only when the line runs"
        if moved and any(os.path.normpath(path) != self.standing.workspace.root for path in paths):
            doubts.append("on a path that the line may move")
        return next(filter(None, doubts), None)

    def suppose(self, use: Use, places: Places) -> None:
        """The command may make this use, or the word may be no path at all."""
        self._on_every_read(use)
        if not self.standing.read_guards:
            return
        if use.how not in CONTENTS or use.word.literal is None:
            self.doubt(use, places, moved=False)
            return
        try:
            for path in self.reach.paths(use.word, places):
                self.mention(path)
                if use.how != "content":
                    self._on_tree(resolve(path))
                if use.how == "links":
                    self._on_links(resolve(path))
        except Unknown:
            self._on_anything(use)

    def suppose_git(self) -> None:
        """The line may run a command that cannot be seen."""
        if self.standing.read_guards:
            self._on_anything(Use(HERE, "history"))

    def _on_every_read(self, use: Use) -> None:
        restriction = self.standing.rules.restriction(READERS)
        if restriction and use.how not in ("presence", "enter", "repository"):
            self.verdicts.append(restriction)

    def mention(self, path: str) -> None:
        """A command that is not known has an argument that may be this path."""
        real = resolve(path)
        problem = self.standing.agents.why_unreadable(real)
        if problem and os.path.lexists(real) and not self._hides(real):
            self.verdicts.append(self.standing.question("workspace", f"this could show a key: {problem}"))
        if os.path.lexists(real) and (rule := self.standing.read_guards.on(real, os.path.isdir(real))):
            if rule.effect == "ask":
                self._named(real)
            elif not self._masked(real):
                self._exposed(rule, self.standing.shown(real), opening("reading", real))

    def _on_path(self, use: Use, path: str) -> str | None:
        standing, real = self.standing, resolve(path)
        if use.how in ("repository", "history"):
            return self._on_checkout(use, real) or self._outside(real)
        shows_nothing = use.how == "presence" or (use.how == "name" and not os.path.isdir(real))
        if use.word.literal is not None and not shows_nothing:
            self._named(real)
            if os.path.islink(path):
                self._named(os.path.join(resolve(os.path.dirname(path)), os.path.basename(path)))
        if use.how not in CONTENTS:
            return self._outside(real)
        if use.word.literal is None:
            self._in_passing(real, os.path.isdir(real))
        for hidden in standing.workspace.hidden:
            inside = is_within(real, hidden) and standing.why_unreadable(real)  # the workspace may be too
            reached = inside or (use.how != "content" and is_within(hidden, real))
            if reached and not self._hides(hidden) and os.path.lexists(hidden):
                self.verdicts.append(Verdict("denied", "workspace", standing.why_unreadable(hidden) or ""))
        if use.how != "content":
            self._on_tree(real)
        return self._outside(real) or (self._on_links(real) if use.how == "links" else None)

    def _outside(self, path: str) -> str | None:
        if self.standing.in_reach(path) and not self.standing.why_unreadable(path):
            return None
        return f"outside the workspace ({path})"

    def _on_tree(self, top: str) -> None:
        guards = self.standing.read_guards
        if guards and not self._masked(top):
            for entry in self.reach.below(top):
                if self._in_passing(entry.path, entry.is_dir(follow_symlinks=False)):
                    return

    def _on_links(self, top: str) -> str | None:
        for entry in self.reach.below(top):
            if entry.is_symlink():
                real = resolve(entry.path)
                self._in_passing(real, os.path.isdir(real))
                if doubt := self._outside(real):
                    return doubt
                if os.path.isdir(real) and not is_within(real, top):
                    raise Unknown
        return None

    def _on_checkout(self, use: Use, directory: str) -> str | None:
        top, guards = top_of(directory), self.standing.read_guards
        if top is None:
            return None
        if use.how == "history" and guards:  # no mask hides what was committed
            if (paths := tracked(top)) is None:
                self._exposed(guards.first, "tracked files", "history")
            for path in paths or ():
                if rule := guards.on(path, False):
                    self._exposed(rule, f"{self.standing.shown(path)}, which git tracks", "history")
                    break
        if is_bare(top):
            return "in a directory that could hold its own git settings"
        if self.sandbox.kind == "off" and not names_no_program(top):
            return "with no sandbox, where the repository's settings may run programs"
        return None

    def _on_anything(self, use: Use) -> None:
        root = self.standing.workspace.root
        try:
            if use.how == "history":
                self._on_checkout(use, root)
            else:
                self._on_tree(root)
        except Unknown:
            self._exposed(self.standing.read_guards.first, "more files than can be checked")

    def _named(self, path: str) -> None:
        if problem := self.standing.agents.why_unreadable(path):
            self.verdicts.append(Verdict("denied", "workspace", problem))
        for verdict in self.standing.guarded(self.standing.read_guards, "reading", path):
            self.verdicts.append(verdict)
            self.revealed.add(path)

    def _in_passing(self, path: str, is_directory: bool) -> bool:
        rule = None if self._masked(path) else self.standing.read_guards.on(path, is_directory)
        if rule:
            self._exposed(rule, self.standing.shown(path), opening("reading", path))
        return rule is not None

    def _exposed(self, rule: Rule, what: str, *opens: str) -> None:
        reason = f"this could show {what}, against the rule {rule.name}"
        by, refused = rule.verdict.by, rule.effect == "deny" and self.standing.mode in READING_MODES
        self.verdicts.append(
            Verdict("denied", by, reason) if refused else Verdict("ask", by, reason, (by, *opens))
        )

    def _masked(self, path: str) -> bool:
        return self.sandbox.masks and is_within(path, self.standing.workspace.root)

    def _hides(self, private: str) -> bool:
        inside = is_within(private, self.standing.workspace.root)
        return self.sandbox.masks or (self.sandbox.kind != "off" and not inside)
