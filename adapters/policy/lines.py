"""The verdict on a shell line, and what it needs of the sandbox. All of it blocks."""

import contextlib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from adapters.policy.extras import on_git_writes, on_network
from adapters.policy.known.catalogue import edits_its_arguments, moves_files, uses_of
from adapters.policy.known.uses import Use
from adapters.policy.known.widest import widest_uses
from adapters.policy.line_reads import LineReads
from adapters.policy.line_writes import LineWrites, is_discarded
from adapters.policy.reach import Reach, Unknown
from adapters.policy.rules import SHELL
from adapters.policy.shell.git import reaches_a_remote, writing_subcommand
from adapters.policy.shell.line import Line, Redirect, Run
from adapters.policy.shell.words import Word, Words
from adapters.policy.standing import Standing, strictest
from ports.policy import Verdict
from ports.sandbox import SandboxStatus
from ports.tools import Action

_NAMED = 80  # characters of a command, in a reason


class Assessment(Struct, frozen=True):
    verdict: Verdict
    writes: bool
    git_writes: bool
    network: bool
    opens: frozenset[str]  # even if the verdict is a denial
    revealed: frozenset[str]
    thawed: frozenset[str]


def assess(action: Action, line: Line, standing: Standing, sandbox: SandboxStatus) -> Assessment:
    return _Assessor(action, line, standing, sandbox).assess()


def assess_unknown(action: Action, line: Line, standing: Standing, sandbox: SandboxStatus) -> Assessment:
    """Of a program that may be what `line` says, or anything else. It needs a permission besides."""
    return _Assessor(action, line, standing, sandbox).assess_unknown()


def running(words: Words) -> str:
    what = "running " + " ".join(word.text for word in words)
    return what if len(what) <= _NAMED else what[:_NAMED] + "..."


class _Assessor:
    def __init__(self, action: Action, line: Line, standing: Standing, sandbox: SandboxStatus) -> None:
        self._action, self._line, self._standing, self._sandbox = action, line, standing, sandbox
        self._tools = (SHELL, action.tool)
        restricting = standing.rules.restricting((SHELL,))
        self._restricting = [rule for rule in restricting if not (action.program and rule.whole_tool)]
        self._reach = Reach(standing.workspace.root, cdpath="CDPATH" in standing.workspace.profile.env)
        self._reads = LineReads(standing, sandbox, self._reach)
        self._writes = LineWrites(standing, sandbox, self._reach)
        runs = {n: s for n, s in enumerate(line.steps) if isinstance(s, Run) and s.role != "wrapper"}
        self._uses = {n: uses_of(run) for n, run in runs.items()}
        self._changers = [n for n, uses in self._uses.items() if uses is None]
        self._movers = [n for n in self._changers if moves_files(runs[n])]
        self._effects: list[Run] = []  # the commands that are more than reads in the workspace

    def assess(self) -> Assessment:
        verdicts, line = self._on_steps(), self._line
        besides = self._writes.lasting or bool(line.oddities or line.blind_spots)
        return self._with_extras(verdicts, besides=besides)

    def assess_unknown(self) -> Assessment:
        """What only the mode would ask, or a rule allow, is for the program's own rules to settle."""
        settled = (self._standing.by_mode, "manifest")
        objections = [v for v in self._on_steps() if v and v.outcome != "allowed" and v.by not in settled]
        return self._with_extras([*objections, Verdict("allowed", self._standing.by_mode)], besides=True)

    def _on_steps(self) -> list[Verdict | None]:
        verdicts = list[Verdict | None](self._on_constructs())
        for index, step in enumerate(self._line.steps):
            verdicts += self._on_run(index, step) if isinstance(step, Run) else self._on_redirect(index, step)
        return verdicts

    def _with_extras(self, verdicts: list[Verdict | None], *, besides: bool) -> Assessment:
        """`besides`: the line has effects other than its commands'."""
        line, standing, wants = self._line, self._standing, self._action.wants
        git_writes = "git_write" in wants or any(writing_subcommand(run.words) for run in line.runs)
        if git_writes:
            verdicts += on_git_writes(standing, None if besides else self._effects)
        offline = not standing.workspace.profile.network  # a list of domains is not given up unasked
        network = "network" in wants or (offline and any(reaches_a_remote(run.words) for run in line.runs))
        if network:
            verdicts += on_network(standing, self._sandbox)
        verdicts += self._reads.verdicts
        if not any(verdicts):
            verdicts.append(standing.reading(None, "running this line"))
        return Assessment(
            strictest(verdicts),
            besides or git_writes or bool(self._effects),
            git_writes,
            network,
            frozenset(entry for verdict in verdicts if verdict for entry in verdict.opens),
            frozenset(self._reads.revealed),
            frozenset(self._writes.thawed),
        )

    def _on_constructs(self) -> Iterator[Verdict]:
        standing = self._standing
        for what in dict.fromkeys((*self._line.blind_spots, *self._line.oddities)):
            yield standing.acting(standing.rules.permission(self._tools), what[:_NAMED])
        if self._line.blind_spots:
            self._reads.suppose_git()
        if self._line.blind_spots and self._restricting:
            rule = self._restricting[0]
            reason = f"{self._line.blind_spots[0]} cannot be held against the rule {rule.name}"
            yield standing.waiving(rule, reason)

    def _on_run(self, index: int, run: Run) -> Iterator[Verdict | None]:
        standing, uses, what = self._standing, self._uses.get(index), running(run.words)
        for rule in self._restricting:
            if (fit := rule.command.catches(run)) == "yes":
                yield rule.verdict
            elif fit == "maybe":
                yield standing.waiving(rule, f"{what} may turn out to match the rule {rule.name}")
        if run.role == "wrapper":
            return
        doubts: list[str | None] = [None if run.plain else "with those settings"]
        for use in uses or ():
            if use.how == "write":
                yield from self._on_redirect(index, Redirect(use.word, run.places, run.stage, writes=True))
            else:
                doubts.append(self._doubt(index, use))
        if uses is None:
            yield from self._on_mentions(run)
            if (shape := run.words[0].shape) and fnmatchcase("git", shape.rpartition("/")[2]):
                self._reads.suppose_git()
            for use in widest_uses(run.words):
                self._reads.suppose(use, run.places)
        if run.role == "suspect":
            return
        permission = standing.rules.permission(
            self._tools, lambda r: r.tool == SHELL and r.command.permits(run)
        )
        doubt = next(filter(None, doubts), None)
        if uses is not None and not doubt:
            yield standing.reading(permission, what)
            return
        self._effects.append(run)
        yield (
            standing.acting(permission, what)
            if uses is None
            else standing.beyond(permission, f"{what} {doubt}")
        )

    def _on_redirect(self, index: int, redirect: Redirect) -> Iterator[Verdict | None]:
        standing, target = self._standing, redirect.target
        if not redirect.writes:
            if doubt := self._doubt(index, Use(target, "content")):
                yield standing.beyond(
                    standing.rules.permission(self._tools), f"reading {target.text} {doubt}"
                )
        elif not is_discarded(target):
            yield from self._writes.verdicts(
                target, redirect.places, moved=self._follows(index, self._movers)
            )

    def _doubt(self, index: int, use: Use) -> str | None:
        step = self._line.steps[index]
        doubt = self._reads.doubt(use, step.places, moved=self._follows(index, self._movers))
        # A new file's name could be an option, or something that xargs splits.
        open_ended = use.word.listing or (use.word.shape or "").startswith("*")
        if not doubt and open_ended and self._follows(index, self._changers):
            return "on names that the line may add"
        return doubt

    def _on_mentions(self, run: Run) -> Iterator[Verdict]:
        standing = self._standing
        guarded = standing.read_guards or standing.write_guards or standing.agents.keys
        if not (guarded or edits_its_arguments(run)):
            return
        for word in run.words[1:]:
            with contextlib.suppress(Unknown):
                if word.literal and word.text.startswith("-"):
                    word = Word(word.text.partition("=")[2])
                for path in self._reach.paths(word, run.places) if word.literal else ():
                    self._reads.mention(path)
                    if edits_its_arguments(run):
                        yield from self._writes.mention(path)

    def _follows(self, index: int, others: Sequence[int]) -> bool:
        """Whether one of those steps may run before this one is over."""
        steps = self._line.steps
        return any(
            other < index or not self._line.ordered or steps[other].stage > steps[index].stage
            for other in others
            if other != index
        )
