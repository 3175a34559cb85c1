"""Rules such as `bash(make test *)`, `edit_file(src/**)`, `web_fetch(example.org)` or `grep`."""

import os
import re
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Literal, TypeAlias

from adapters.common.paths import is_within
from adapters.common.patterns import PathPattern
from adapters.policy.command_pattern import CommandPattern
from adapters.policy.host_pattern import HostPattern
from adapters.policy.program_pattern import ProgramPattern, call_in
from adapters.policy.shell.reader import read_line, read_program
from ports.bounds import Layer, Origin, RuleSpec
from ports.errors import UsageError, suggestion
from ports.mcp import is_mcp_name, names_tool
from ports.policy import Verdict

Effect: TypeAlias = Literal["allow", "ask", "deny"]

SHELL, PROGRAMS, FETCH = "bash", "run_command", "web_fetch"
PATHLESS = (SHELL, PROGRAMS, FETCH)  # their patterns are not paths
# A restriction holds whichever tool of its kind is used, and so does a permission to write.
READERS = ("read_file", "grep", "list_files")
WRITERS = ("write_file", "edit_file")

_FORM = re.compile(r"([\w-]+|mcp__[\w./*-]+)(?:\((.+)\))?", re.DOTALL)
_MAX_CHARACTERS = 1000
# A repository's rules are untrusted, and every call is held against them.
_MAX_REPOSITORY_CHARACTERS = 20_000
_EXAMPLES_CPU_SECONDS = 3
_EXAMPLE_ROOT = "/\0"  # stands for a workspace, and holds no real path


class Rule:
    """Where a pattern could be read two ways, one that restricts takes the wider reading."""

    def __init__(
        self, text: str, effect: Effect, directory: str | None, home: str, origin: Origin | None = None
    ) -> None:
        self._origin = origin
        self.text, self.effect, self._directory, self._home = text.strip(), effect, directory, home
        self._source = f" in {os.path.join(directory, '.agentd/config.toml')}" if directory else ""
        if len(self.text) > _MAX_CHARACTERS:
            raise self.error(f"is longer than {_MAX_CHARACTERS} characters")
        form = _FORM.fullmatch(self.text)
        if form is None or (form[2] or "").isspace():
            raise self.error("must look like tool or tool(pattern), as in bash(make test *)")
        self.tool, pattern = form[1], (form[2] or "").strip()
        if pattern and is_mcp_name(self.tool):  # it would never match
            raise self.error("cannot have a pattern: a rule covers every call of an MCP tool")
        self.whole_tool = not pattern or (self.tool in PATHLESS and pattern == "*")
        self._may_be_absolute = effect != "allow" and pattern.startswith("/")
        own, restricts = {} if self.whole_tool else {self.tool: pattern}, effect != "allow"
        try:
            self.command = CommandPattern(own.get(SHELL, "*"), home, restricts=restricts)
            self.program = ProgramPattern(own.get(PROGRAMS, "*"), home, restricts=restricts)
            self.host = HostPattern(own[FETCH]) if FETCH in own else None
            self.path = _path_pattern("**" if self.tool in PATHLESS else pattern or "**")
        except ValueError as error:
            raise self.error(f"is not valid: {error}") from None

    @property
    def name(self) -> str:
        return self.text + self._source

    @property
    def verdict(self) -> Verdict:
        by = f"rule:{self.name}"
        if self.effect == "deny":
            return Verdict("denied", by, f"the rule {self.name} forbids this")
        if self.effect == "ask":
            return Verdict("ask", by, f"the rule {self.name} asks for approval", (by,))
        return Verdict("allowed", by)

    def is_about(self, tools: Collection[str]) -> bool:
        return any(names_tool(self.tool, tool) for tool in tools)

    def error(self, problem: str) -> UsageError:
        return UsageError(f"policy rule {self.text[:200]!r}{self._source} {problem}")

    def covers(self, path: str, root: str, is_directory: bool) -> bool:
        """As in a .gitignore at the rule's anchor, or at `/` for a path outside it."""
        if self._origin:
            path, root = self._origin.original(path), self._origin.original(root)
        anchor = self._directory or root
        inside = is_within(path, anchor)
        below = path[len(anchor) :].lstrip("/")
        if inside and below and self.path.covers(below.split("/"), is_directory):
            return True
        return (not inside or self._may_be_absolute) and self.path.covers(path[1:].split("/"), is_directory)

    def check(self, spec: RuleSpec, tools: Collection[str], deadline: float) -> None:
        if self.tool not in tools and not is_mcp_name(self.tool):
            raise self.error(f"names no tool; {suggestion(self.tool, tools)}")
        for examples, wanted in ((spec.match, True), (spec.not_match, False)):
            for example in examples:
                if len(example) > _MAX_CHARACTERS or time.thread_time() > deadline:
                    raise self.error("has more examples, or longer ones, than can be checked")
                if self._matches(example) == wanted:
                    continue
                if wanted:
                    raise self.error(f"does not match its example {example!r}")
                raise self.error(f"matches {example!r}, which is in its not_match")

    def _matches(self, example: str) -> bool:
        if self.tool == FETCH:
            return self.host is None or self.host.covers_example(example)
        if self.tool == PROGRAMS:
            return self._matches_call(example)
        if self.tool != SHELL:
            root = self._directory or _EXAMPLE_ROOT
            path = os.path.normpath(os.path.join(root, example))
            return self.whole_tool or self.covers(path, root, example.endswith("/"))
        runs = read_line(example, self._home).runs
        if self.effect == "allow":
            return any(self.command.permits(run) for run in runs if run.role == "command")
        return any(self.command.catches(run) == "yes" for run in runs)

    def _matches_call(self, example: str) -> bool:
        try:
            words, env = call_in(example)
        except ValueError as error:
            raise self.error(f"has an example that is not valid, {example!r}: {error}") from None
        if self.effect == "allow":
            return self.program.permits_call(words, env)
        runs = read_program([words], env, _EXAMPLE_ROOT, self._home).runs
        return any(self.program.catches_call(run, env) == "yes" for run in runs)


def _path_pattern(pattern: str) -> PathPattern:
    if pattern.startswith(("~", "!", "#", "../")):
        raise ValueError("a path pattern starts at the workspace, and not with ~, !, # or ../")
    return PathPattern(pattern[1:] if pattern.startswith("./") else pattern)


class RuleSet:
    def __init__(
        self, layers: Sequence[Layer], tools: Collection[str], home: str, origin: Origin | None = None
    ) -> None:
        """Raises UsageError. A path in `origin`'s worktree counts as its original."""
        rules: list[Rule] = []
        for layer in layers:
            lists: dict[Effect, Sequence[RuleSpec]] = {
                "deny": layer.deny,
                "ask": layer.ask,
                "allow": layer.allow,
            }
            size, deadline = 0, time.thread_time() + _EXAMPLES_CPU_SECONDS
            for effect, spec in [(key, item) for key, items in lists.items() for item in items]:
                rule = Rule(spec.rule, effect, layer.directory, home, origin)
                size += len(rule.text)
                if layer.directory and size > _MAX_REPOSITORY_CHARACTERS:
                    raise rule.error(f"takes that file's rules past {_MAX_REPOSITORY_CHARACTERS} characters")
                rule.check(spec, tools, deadline)
                rules.append(rule)
        self._allow = [rule for rule in rules if rule.effect == "allow"]
        self._restricting = [rule for effect in ("deny", "ask") for rule in rules if rule.effect == effect]

    def allowing(self, tools: Collection[str]) -> list[Rule]:
        return [rule for rule in self._allow if rule.is_about(tools)]

    def restricting(self, tools: Collection[str]) -> list[Rule]:
        """The deny rules, then the ask rules."""
        return [rule for rule in self._restricting if rule.is_about(tools)]

    def restriction(self, tools: Collection[str]) -> Verdict | None:
        """On every call of these tools."""
        return _verdict(rule for rule in self.restricting(tools) if rule.whole_tool)

    def permission(
        self, tools: Collection[str], applies: Callable[[Rule], bool] = lambda _: False
    ) -> Verdict | None:
        return _verdict(rule for rule in self.allowing(tools) if rule.whole_tool or applies(rule))


def _verdict(rules: Iterable[Rule]) -> Verdict | None:
    return next((rule.verdict for rule in rules), None)
