"""What is done to one folder's repository, or to a whole workspace's. This blocks."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from adapters.common.paths import shown
from adapters.versions import founding, history
from adapters.versions.committing import Committer, identity
from adapters.versions.gathering import KeySources
from adapters.versions.layout import Layout, layout_of
from adapters.versions.plumbing import Git, open_git
from adapters.versions.refs import Refs, is_ref
from adapters.versions.transcript import Unmirrored
from adapters.versions.worktree import Memo, Worktree
from ports.agent_place import Place
from ports.errors import AgentdError, NotFound, UsageError
from ports.versions import AgentGitSettings, Commit, RepositoryState, Tagged, WorkspaceManifest

_MOST_MEMOS = 64
_ROOT_AUTHOR = "workspace"


@dataclass(frozen=True, slots=True, repr=False)
class Operations:
    settings: AgentGitSettings
    keys: KeySources
    _memos: dict[str, Memo] = field(default_factory=dict)

    def head(self, place: Place) -> str | None:
        return Refs(layout).head() if (layout := _layout(place)) else None

    def record(self, place: Place, message: str, unmirrored: Unmirrored) -> list[str]:
        """Returns warnings."""
        memo = self._memos.pop(place.folder, None) or Memo()
        if len(self._memos) >= _MOST_MEMOS:
            del self._memos[next(iter(self._memos))]
        self._memos[place.folder] = memo
        with self._committer(place, memo) as committer:
            committer.commit(message, unmirrored=unmirrored)
            return committer.warnings

    def describe(self, where: Place | str) -> RepositoryState:
        folder, agent, branch, head = _folder(where), _agent(where), None, None
        try:
            if (layout := _layout(where)) is None:
                return RepositoryState(folder, agent)
            with open_git(layout) as git:
                branch = (git.refs.branch() or "").removeprefix("refs/heads/") or None
                head = history.read_commit(git, found) if (found := git.refs.head()) else None
                git.refs.branch_to_extend()
        except (AgentdError, OSError) as error:
            return RepositoryState(folder, agent, True, branch, head, str(error))
        return RepositoryState(folder, agent, True, branch, head)

    def initialise(self, where: Place | str) -> bool:
        if _layout(where):
            return False
        is_root = isinstance(where, str)
        founding.found_repository(_folder(where), is_root=is_root)
        with self._committer(where, Memo()) as committer:
            committer.commit("init\n", only=[*map(os.fsencode, founding.ROOT_FILES)] if is_root else None)
        return True

    def snapshot(self, root: str, agents: Sequence[Place]) -> WorkspaceManifest:
        """The root may be a project's checkout, so nothing else of it is committed."""
        heads, layout = {place.name: self.head(place) for place in agents}, _layout(root)
        if layout:
            Refs(layout).branch_to_extend()
        founding.write_manifest(root, heads)
        if layout:
            with self._committer(root, Memo()) as committer:
                committer.commit("snapshot\n", only=[founding.MANIFEST.encode()])
        return WorkspaceManifest(
            f"{root}/{founding.MANIFEST}", Refs(layout).head() if layout else None, heads
        )

    def tag(self, root: str, agents: Sequence[Place], name: str) -> list[Tagged]:
        wanted: list[tuple[Place | str, str]] = [(root, name)]
        for place in filter(self.head, agents):
            wanted += [(place, tag) for tag in dict.fromkeys((f"{name}-{place.name}", f"tag-{place.name}"))]
        for _, tag in wanted:
            if (
                not is_ref(f"refs/tags/{tag}")
                or tag.startswith("-")
                or tag in ("HEAD", "@")
                or len(tag) > 200
            ):
                raise UsageError(f"{tag!r} cannot name a tag; use letters, digits, dots and dashes")
        return [_tag(where, tag, name) for where, tag in wanted]

    def commit(self, place: Place, revision: str) -> Commit:
        if (layout := _layout(place)) is None:
            raise NotFound(f"{place.name} has no repository; `agentd workspace init-git` makes one")
        with open_git(layout) as git:
            return history.read_commit(git, history.resolve(git, revision), with_lines=True)

    def newest_traced(self, place: Place, trace_id: str) -> Commit | None:
        if (layout := _layout(place)) is None:
            return None
        with open_git(layout) as git:
            return history.newest_traced(git, trace_id)

    @contextmanager
    def _committer(self, where: Place | str, memo: Memo) -> Iterator[Committer]:
        folder = _folder(where)
        top = where if isinstance(where, str) else where.root or os.path.dirname(folder)
        largest = int(self.settings.max_file_mb * (1 << 20))
        files = Worktree(folder, self.keys.around(top, folder), largest, memo)
        with _opened(where) as git:
            yield Committer(git, files, _agent(where) or _ROOT_AUTHOR)


def _tag(where: Place | str, tag: str, name: str) -> Tagged:
    ref, agent = f"refs/tags/{tag}", _agent(where)
    with _opened(where) as git, git.alone():
        if (head := git.refs.head()) is None:
            raise UsageError(f"{shown(_folder(where))} has no commit; `agentd workspace snapshot` makes one")
        created = False
        if git.refs.get(ref) is None:
            tagger = identity(agent or _ROOT_AUTHOR).decode()
            text = f"object {head}\ntype commit\ntag {tag}\ntagger {tagger}\n\n{name}\n"
            created = git.refs.swap(ref, None, git.run("mktag", stdin=text.encode()).decode().strip())
        commit = git.run("rev-parse", f"{git.refs.get(ref)}^{{}}").decode().strip()
    return Tagged(agent, tag, created, commit)


@contextmanager
def _opened(where: Place | str) -> Iterator[Git]:
    if (layout := _layout(where)) is None:
        raise UsageError(f"{shown(_folder(where))} has no repository; `agentd workspace init-git` makes one")
    with open_git(layout) as git:
        yield git


def _layout(where: Place | str) -> Layout | None:
    return layout_of(_folder(where), may_be_linked=isinstance(where, str))


def _folder(where: Place | str) -> str:
    return where if isinstance(where, str) else where.folder


def _agent(where: Place | str) -> str | None:
    return None if isinstance(where, str) else where.name
