"""The deny and ask rules on paths, for one workspace."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from adapters.common.paths import is_within
from adapters.policy.rules import Rule


class Guards:
    def __init__(self, rules: Iterable[Rule], root: str) -> None:
        """`rules` has the deny rules first."""
        self._rules = tuple(rule for rule in rules if not rule.whole_tool)
        self._root, self._below_root = root, root + "/"
        # Most names match no pattern, and one search settles that.
        self._any_name = re.compile("|".join(rule.path.name_regex for rule in self._rules))
        self._on_directory = functools.lru_cache(1024)(self._covering)

    def __bool__(self) -> bool:
        return bool(self._rules)

    @property
    def first(self) -> Rule:
        return self._rules[0]

    def on(self, path: str, is_directory: bool = True) -> Rule | None:
        """The strictest rule that covers a resolved path. Does no I/O."""
        if not self._rules:
            return None
        if self._below_root.startswith(path + "/"):  # it may be an anchor, which inherits nothing
            return self._on_directory(path)
        parent, _, name = path.rpartition("/")
        inherited = self._on_directory(parent or "/")
        if self._any_name.match(name):
            for rule in self._rules:
                if rule is inherited or rule.covers(path, self._root, is_directory):
                    return rule
        return inherited

    def predicate(self, lifted: frozenset[str]) -> "Guarded | None":
        """`lifted` are the paths on which an ask rule has had its answer."""
        return Guarded(self, (self._rules, self._root), lifted) if self._rules else None

    def _covering(self, directory: str) -> Rule | None:
        return next((rule for rule in self._rules if rule.covers(directory, self._root, True)), None)


@dataclass(frozen=True, slots=True)
class Guarded:
    """What the sandbox is to guard. Equal ones give equal answers, so a walk's findings can be kept."""

    guards: Guards = field(compare=False)
    identity: tuple[tuple[Rule, ...], str]
    lifted: frozenset[str]

    def __call__(self, path: str, is_directory: bool) -> bool:
        rule = self.guards.on(path, is_directory)
        if rule is None or rule.effect == "deny":
            return rule is not None
        return not any(is_within(path, top) or is_within(top, path) for top in self.lifted)
