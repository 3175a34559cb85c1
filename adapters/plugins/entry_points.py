"""Finding and making what installed Python packages declare. This blocks."""

import os
import re
import sys
from collections.abc import Collection, Iterator
from copy import deepcopy
from importlib.metadata import Distribution, EntryPoint, distributions
from typing import Any

from msgspec import Struct

from adapters.plugins.exits import ExitProof
from ports.errors import UsageError
from ports.values import well_formed

# By kind: its group, and what its factory's product must have.
_KINDS = {
    "tool": ("agentd.tools", ("spec", "manifest", "plan", "run")),
    "model": ("agentd.models", ("describe", "reply")),
    "policy": ("agentd.policies", ("check",)),
    "judge": ("agentd.judges", ("review",)),
    "reminder": ("agentd.reminders", ("name", "due")),
    "hook": ("agentd.hooks", ("name", "fire")),
}
_BY_GROUP = {group: kind for kind, (group, _) in _KINDS.items()}
_GUARDS = ("policy", "judge", "hook")


class Declared(Struct, frozen=True):
    kind: str
    name: str
    distribution: str
    entry: EntryPoint

    def __str__(self) -> str:
        return f"the {self.kind} plug-in {self.name!r} of {self.distribution}"

    @property
    def is_guard(self) -> bool:
        return self.kind in _GUARDS

    def is_among(self, names: Collection[str]) -> bool:
        return self.name in names or self.distribution in map(normalised, names)

    def make(self, settings: dict[str, Any]) -> Any:
        """Raises UsageError."""
        try:
            made = self.entry.load()(deepcopy(settings))
            if lacking := [name for name in _KINDS[self.kind][1] if not hasattr(made, name)]:
                raise TypeError(f"what its factory returns lacks {', '.join(lacking)}")
            if self.kind == "tool" and made.spec.name != self.name:
                raise ValueError(f"its tool is named {made.spec.name!r}, and its entry point must be too")
            return ExitProof(made, str(self))
        except (Exception, SystemExit) as error:
            raise UsageError(
                well_formed(f"{self} did not load ({type(error).__name__}: {str(error)[:500]}); ")
                + f'fix it, or add "{self.name}" to plugins.disabled'
            ) from None


def declared(disabled: Collection[str] = ()) -> list[Declared]:
    """Imports none of them. Raises UsageError for a list that cannot be read, unless it is `disabled`."""
    # `python -m agentd` puts the working directory on the path, and a checkout is untrusted.
    path = [entry for entry in sys.path if os.path.isabs(entry) and not _is_here(entry)]
    found: dict[str, list[Declared]] = {}
    for distribution in distributions(path=path):
        if "agentd." in _listing(distribution):
            name = normalised(distribution.name or "an unnamed distribution")
            try:
                found.setdefault(name, [*_entries(distribution, name)])
            except (ValueError, TypeError) as error:
                if name not in map(normalised, disabled):
                    raise UsageError(
                        f"the entry points of {name} cannot be read ({error}); "
                        f'reinstall it, or add "{name}" to plugins.disabled'
                    ) from None
    return sorted((one for some in found.values() for one in some), key=lambda one: (one.name, one.kind))


def normalised(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()


def _listing(distribution: Distribution) -> str:
    try:
        return distribution.read_text("entry_points.txt") or ""
    except UnicodeDecodeError as error:  # which is no fault of ours unless it names one of our groups
        return error.object.decode(errors="replace")


def _entries(distribution: Distribution, name: str) -> Iterator[Declared]:
    for entry in distribution.entry_points:
        if kind := _BY_GROUP.get(entry.group):
            yield Declared(kind, entry.name, name, entry)
        elif entry.group.startswith("agentd."):  # it may be a misspelt guard
            raise ValueError(f"its group {entry.group} is none of {', '.join(_BY_GROUP)}")


def _is_here(entry: str) -> bool:
    try:
        return os.path.samefile(entry, ".") and not entry.endswith("-packages")
    except OSError:
        return False
