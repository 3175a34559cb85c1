"""The agent folders that a turn could reach, and what it may not see or change of them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from adapters.common.agent_files import DEFINING_FILES, MARKERS, STATE_NAMES, agent_folders
from adapters.common.paths import is_within
from adapters.common.repository import repository_root
from adapters.policy.agent_definition import (
    DIRECTORIES,
    KEY_FILES,
    LINKING,
    TELLING,
    entries,
    included,
    is_own_name,
    links_below,
    names_in,
    script_folder,
    target_of,
)
from adapters.policy.checkout import tracked
from adapters.policy.workspace_access import protected_name, too_wide_to_hide
from ports.agent_place import Place
from ports.bounds import AgentState

_MARKERS = frozenset(name.lower() for name in MARKERS)
_DEFINING = frozenset(name.lower() for name in DEFINING_FILES)
_STATE_COPIES = tuple(f"{name}." for name in STATE_NAMES)  # drafts, and lines that were set aside


class Surroundings(Struct, frozen=True):
    """Where to look. Every path is resolved."""

    cwd: str
    own: Place | None
    roots: tuple[str, ...]
    operators: tuple[str, ...]  # the directories that hold the operator's agents
    named: tuple[str, ...] = ()  # the same, and not resolved
    state: AgentState = "all"


def surroundings(
    cwd: str, own: Place | None, operator_folders: Sequence[Path], state: AgentState = "all"
) -> Surroundings:
    """Blocks. Every marker above `cwd` counts, or planting one, or a chmod, would lift the protection."""
    roots = [top for top in (*steps(cwd), "/") if any(os.path.isfile(f"{top}/{name}") for name in MARKERS)]
    roots += [own.root] if own and own.root else []
    operators = tuple(map(os.path.realpath, operator_folders))
    named = tuple(map(str, operator_folders))
    return Surroundings(cwd, own, tuple(dict.fromkeys(roots)), operators, named, state)


class AgentFolders:
    """As they were when it was made, which blocks. Its methods do no I/O. Paths need not exist."""

    def __init__(self, around: Surroundings) -> None:
        self.around = around
        self.keys: set[str] = set()  # hidden
        self.withheld: set[str] = set()  # those of them that hold agents' state
        # With all that is below them. A project's own agents/, beside its config, holds no agent.
        self.frozen: set[str] = set(filter(agent_folders, around.operators))
        self.reserved: set[str] = set()  # directories that a command must not make
        self.folders: set[str] = set()
        self.links_in: dict[str, list[str]] = {}  # the names of each folder's own that are symlinks
        self.entries = list(around.named)  # the paths by which agents are found
        self._linked: set[str] = set()  # where the symlinks directly under a root lead
        self._walked: set[str] = set()
        for top in (*around.roots, *around.operators):
            self._add_keys(os.path.join(top, ".env"))
        if own := around.own:
            apart = not (is_within(own.folder, around.cwd) or is_within(around.cwd, own.folder))
            self._add(own.folder, whole=apart or own.root is None, dedicated=True)
        for top in around.operators:
            for folder in self._folders_in(top):
                self._add(folder, whole=True, dedicated=True)
        for root in around.roots:
            self._add_workspace(root)
        if around.state != "all":
            self._withhold_state()

    def why_unreadable(self, path: str) -> str | None:
        if self.withheld and not self.withheld.isdisjoint(steps(path)):
            return f"{path} is an agent's memory or history, which this turn was not granted"
        if self.keys and any(step in self.keys for step in steps(path)):
            return f"{path} holds an agent's keys: no agent may see it"
        return None

    def why_unwritable(self, path: str) -> str | None:
        if problem := self.why_unreadable(path):
            return problem
        for step in steps(path):
            parent, _, name = step.rpartition("/")
            if name.lower() in _MARKERS:
                return f"{step} marks a workspace of agents, so it is read-only to them"
            if step in self.frozen or (parent in self.folders and is_own_name(name)):
                return f"{path} is part of an agent's definition or history, so it is read-only to agents"
            tops = (*self.around.roots, *self.around.operators)
            under_a_root = os.path.dirname(parent) in tops or parent in self._linked
            if under_a_root and name.lower() in _DEFINING:
                return f"{step} would define an agent, which only a person may do"
        return None

    def _withhold_state(self) -> None:
        own, cwd = self.around.own, self.around.cwd
        granted = own and self.around.state == "own_memory" and os.path.realpath(f"{own.folder}/MEMORY.md")
        for folder in self.folders:
            copies = (name for name in names_in(folder) if name.lstrip(".").startswith(_STATE_COPIES))
            names = [
                name for name in (*STATE_NAMES, *copies) if os.path.realpath(f"{folder}/{name}") != granted
            ]
            for path in (f"{folder}/{name}" for name in names):
                real = target_of(path) if os.path.islink(path) else path
                needed = real and real != path and (too_wide_to_hide(real) or protected_name(real))
                if real and not needed and not is_within(cwd, real):
                    self.withheld.add(real)
            if not is_within(cwd, folder) and _has_committed(folder, names):
                self.withheld.add(f"{folder}/.git")
        self.keys |= self.withheld

    def _add_workspace(self, root: str) -> None:
        self.frozen.update(filter(None, (target_of(f"{root}/{marker}") for marker in MARKERS)))
        self._linked.update(filter(None, (target_of(one.path) for one in entries(root) if one.is_symlink())))
        is_project = repository_root(Path(root)) == Path(root)
        for folder in self._folders_in(root):
            names = names_in(folder)
            dedicated = not TELLING.isdisjoint(names) or (not is_project and all(map(is_own_name, names)))
            self._add(folder, whole=dedicated and not is_within(self.around.cwd, folder), dedicated=dedicated)

    def _add(self, folder: str, *, whole: bool, dedicated: bool) -> None:
        """A folder that is not `dedicated` may be a project's own directory, with an AGENTS.md."""
        if folder in self.folders:
            return
        self.folders.add(folder)
        if whole:
            self.frozen.add(folder)
        elif dedicated:
            self.reserved.update(f"{folder}/{name}" for name in DIRECTORIES)
        for name in KEY_FILES:
            self._add_keys(f"{folder}/{name}")
        if (dedicated or not is_within(self.around.cwd, folder)) and _has_committed(folder, KEY_FILES):
            self.keys.add(f"{folder}/.git")
        own = {f"{folder}/{name}" for name in names_in(folder) if is_own_name(name)}
        links = set(filter(os.path.islink, own))
        self.frozen.update(() if whole else own - links)
        behind = list(map(target_of, links))
        self.links_in[folder] = [*map(os.path.basename, links)]
        for link, target in links_below(folder, LINKING, self._walked):
            behind.append(target)
            beside = script_folder(link, target, folder)
            if beside and not is_within(self.around.cwd, beside):
                behind.append(beside)
                for name in KEY_FILES:
                    self._add_keys(f"{beside}/{name}")
        for path in filter(None, (*behind, *included(folder))):
            if not is_within(folder, path) and not protected_name(path):
                self.frozen.add(path)

    def _add_keys(self, path: str) -> None:
        # A link can be planted, so it must not take away what git or every command needs.
        real = target_of(path) if os.path.islink(path) else path
        if real and (real == path or not (too_wide_to_hide(real) or protected_name(real))):
            self.keys.update(() if os.path.isdir(real) else (real,))  # .env may be a virtual environment

    def _folders_in(self, top: str) -> Iterator[str]:
        for folder in agent_folders(top):
            real = target_of(folder) if os.path.islink(folder) else folder
            if real and not is_within(top, real):
                self.entries += () if real == folder else (folder,)
                yield real


def _has_committed(folder: str, names: Iterable[str]) -> bool:
    """As wackypub's own .gitignore has it."""
    if not os.path.isfile(f"{folder}/.git/HEAD") or os.path.islink(f"{folder}/.git"):
        return False
    paths = tracked(folder)
    files = [f"{folder}/{name}" for name in names]
    return any(map(os.path.isfile if paths is None else paths.__contains__, files))


def steps(path: str) -> Iterator[str]:
    """The path and the directories above it, but for `/`."""
    while path:
        yield path
        path = path.rpartition("/")[0]
