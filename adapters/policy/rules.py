"""The config's rules, such as `bash(make test *)`, `edit_file(src/**)` or `grep`."""

import fnmatch
import os
import re
import shlex
from collections.abc import Callable, Collection, Sequence

from pathspec import GitIgnoreSpec

from adapters.common.paths import is_within
from adapters.policy.shell import Words
from ports.bounds import Bounds
from ports.errors import UsageError, suggestion
from ports.policy import Verdict

SHELL = "bash"
_FORM = re.compile(r"([\w-]+)(?:\(\s*(\S.*?)\s*\))?", re.DOTALL)
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|\\.""")


class Rule:
    """Where a pattern could be read two ways, one that `restricts` takes the wider reading."""

    def __init__(self, text: str, *, restricts: bool) -> None:
        form = _FORM.fullmatch(text.strip())
        if form is None:
            raise UsageError(f"policy rule {text!r} must look like tool or tool(pattern)")
        self.text, self.tool, pattern = form[0], form[1], form[2]
        self.whole_tool = pattern is None or (self.tool, pattern) == (SHELL, "*")
        self._may_be_absolute = restricts and (pattern or "").startswith("/")
        try:
            self._words = _command_words(pattern or "*", restricts) if self.tool == SHELL else []
            self._paths = _path_spec("**" if self.tool == SHELL else pattern or "**")
        except ValueError as error:
            raise UsageError(f"policy rule {text!r} is not valid: {error}") from None

    def matches_command(self, words: Words) -> bool:
        """Word by word. A last `*` stands for any further words, or none."""
        wanted = self._words
        if wanted[-1:] == ["*"]:
            wanted, words = wanted[:-1], words[: len(wanted) - 1]
        return len(words) == len(wanted) and all(map(fnmatch.fnmatchcase, words, wanted))

    def matches_path(self, path: str, root: str) -> bool:
        """As in a .gitignore at `root`, or at `/` for a path outside it."""
        inside = is_within(path, root)
        if inside and self._paths.match_file(os.path.relpath(path, root)):
            return True
        return (not inside or self._may_be_absolute) and self._paths.match_file(path[1:])


def _command_words(pattern: str, restricts: bool) -> list[str]:
    if pattern.endswith(":*"):
        raise ValueError(f"for any further words, write {pattern[:-2]} *")
    if re.search("[|&;<>]", _QUOTED.sub("", pattern)):
        raise ValueError("a pattern is held against one command at a time, so give each its own rule")
    words = shlex.split(pattern)
    return [*words, "*"] if restricts and words[-1] != "*" and words[-1].endswith("*") else words


def _path_spec(pattern: str) -> GitIgnoreSpec:
    if pattern.startswith(("~", "!", "#", "../")):
        raise ValueError("a path pattern starts at the workspace, and not with ~, !, # or ../")
    return GitIgnoreSpec.from_lines([pattern[1:] if pattern.startswith("./") else pattern])


class RuleSet:
    def __init__(self, bounds: Bounds) -> None:
        self._allow = [
            Rule(text, restricts=False)
            for layer in bounds.layers
            for text in (spec.rule for spec in layer.allow)
        ]
        self._ask = [
            Rule(text, restricts=True)
            for layer in bounds.layers
            for text in (spec.rule for spec in layer.ask)
        ]
        self._deny = [
            Rule(text, restricts=True)
            for layer in bounds.layers
            for text in (spec.rule for spec in layer.deny)
        ]

    def check_tools(self, tools: Collection[str]) -> None:
        for rule in (*self._allow, *self._ask, *self._deny):
            if rule.tool not in tools:
                raise UsageError(f"policy rule {rule.text!r} names no tool; {suggestion(rule.tool, tools)}")

    def restriction(self, tools: Collection[str], applies: Callable[[Rule], bool]) -> Verdict | None:
        """The verdict of the first deny rule that applies, or else of the first ask rule."""
        if rule := _first(self._deny, tools, applies):
            return Verdict("denied", f"rule:{rule.text}", f"the rule {rule.text} forbids this")
        if rule := _first(self._ask, tools, applies):
            return Verdict("ask", f"rule:{rule.text}", f"the rule {rule.text} asks for approval")
        return None

    def permission(self, tool: str, applies: Callable[[Rule], bool] = lambda _: False) -> Verdict | None:
        rule = _first(self._allow, (tool,), lambda rule: rule.whole_tool or applies(rule))
        return Verdict("allowed", f"rule:{rule.text}") if rule else None


def _first(rules: Sequence[Rule], tools: Collection[str], applies: Callable[[Rule], bool]) -> Rule | None:
    return next((rule for rule in rules if rule.tool in tools and applies(rule)), None)
