"""Sending a workspace to one remote. Nothing is forced, and nothing goes before all has been checked."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import anyio
from anyio import to_thread

from adapters.common.git import run_git
from adapters.common.paths import is_within, shown
from adapters.common.repository import repository_root
from adapters.common.text_files import read_regular
from adapters.versions.audit import refuse_keys
from adapters.versions.gathering import KeySources
from adapters.versions.layout import layout_of
from adapters.versions.plumbing import Git, open_git
from adapters.versions.refs import is_ref
from ports.agent_place import Place
from ports.errors import StorageError, UsageError
from ports.versions import Pushed

_NETWORK = re.compile(r"(?:https?|ssh|git)://[^-].*|(?![\w+.-]+:(?://|:))[\w.@\[][^/]*:.+")
_PROTOCOLS = {"GIT_ALLOW_PROTOCOL": "file:ssh:https:http:git"}
_EVERYTHING = ("refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*")


@dataclass(frozen=True, slots=True)
class _Parcel:
    agent: str | None
    git: Git
    refs: dict[str, str]  # as the remote will name them


async def push(
    root: str, agents: Sequence[Place], remote: str, cwd: str, keys: KeySources, seconds: float
) -> list[Pushed]:
    with ExitStack() as stack:
        parcels, skipped = await to_thread.run_sync(_parcels, root, agents, stack)
        if not parcels:
            raise UsageError("there is no commit to push; `agentd workspace init-git --all` makes the first")
        url = await to_thread.run_sync(_url, root, remote, cwd)
        for parcel in parcels:
            await to_thread.run_sync(_prepare, parcel, root, url, keys, seconds)
        sent: list[Pushed] = []
        for parcel in parcels:
            try:
                await _send(parcel, seconds)
            except StorageError as error:
                before = ", ".join(one.agent or "the root" for one in sent) or "nothing"
                raise StorageError(
                    f"{parcel.agent or 'the root'}: {error}; pushed before it: {before}"
                ) from None
            sent.append(Pushed(parcel.agent, tuple(sorted(parcel.refs))))
        return [*sent, *skipped]


def _parcels(root: str, agents: Sequence[Place], stack: ExitStack) -> tuple[list[_Parcel], list[Pushed]]:
    parcels, skipped = [], []
    if layout := layout_of(root, may_be_linked=True):
        git = stack.enter_context(open_git(layout))
        parcels += [_Parcel(None, git, refs)] if (refs := git.refs.listing()) else []
    for place in agents:
        branch = f"refs/heads/{place.name}"
        # Any project's checkout may have an AGENTS.md.
        if not any(os.path.lexists(f"{place.folder}/{name}") for name in ("runtime.json", "session.jsonl")):
            skipped.append(Pushed(place.name, skipped="it has no runtime.json or session.jsonl"))
            continue
        layout = layout_of(place.folder)
        if layout is None or (head := (git := stack.enter_context(open_git(layout))).refs.head()) is None:
            skipped.append(Pushed(place.name, skipped="it has no commit"))
            continue
        if not is_ref(branch) or any(branch in parcel.refs for parcel in parcels):
            raise UsageError(f"{place.name!r} cannot be a branch beside the root's; rename the agent")
        tags = {name: target for name, target in git.refs.listing().items() if name.startswith("refs/tags/")}
        parcels.append(_Parcel(place.name, git, {branch: head, **tags}))
    return parcels, skipped


def _url(root: str, remote: str, cwd: str) -> str:
    configured = _configured(root, remote)
    url = configured or remote
    if url.isprintable() and _NETWORK.fullmatch(url):
        return url
    named = unquote(url.removeprefix("file://")) if url.startswith("file:///") else url
    path = os.path.realpath(os.path.join(root if configured else cwd, named)) if named.isprintable() else ""
    if not (url and os.path.isdir(path) and path.isprintable()):
        what = f"the remote {remote!r} has a URL that is" if configured else "that is no remote of the root,"
        raise UsageError(f"{what} no https, http, ssh or git URL, and no directory")
    # A local repository runs its own hooks, and this one may have come with the checkout.
    if configured and is_within(path, str(repository_root(Path(root).parent) or root)):
        raise UsageError(f"the remote {remote!r} lies inside the checkout; if you made it, give its path")
    return path


def _configured(root: str, remote: str) -> str | None:
    """The config is only parsed, as a file."""
    if (layout := layout_of(root, may_be_linked=True)) is None:
        return None
    with open_git(layout) as git:
        config = read_regular(layout.common / "config", 1 << 20) or b""
        rows = os.fsdecode(git.run("config", "--no-includes", "--file", "-", "-lz", stdin=config)).split("\0")
    values = {name: value for name, _, value in (row.partition("\n") for row in reversed(rows))}
    return values.get(f"remote.{remote}.pushurl") or values.get(f"remote.{remote}.url")


def _prepare(parcel: _Parcel, root: str, url: str, keys: KeySources, seconds: float) -> None:
    git = parcel.git
    git.adopt(parcel.refs)  # so what goes is what was checked, whatever is committed meanwhile
    refuse_keys(git, parcel.refs.values(), keys.around(root, str(git.layout.top)), seconds)
    quoted = url.replace("\\", "\\\\").replace('"', '\\"')
    with open(git.scratch / "config", "a", encoding="utf-8") as config:  # not argv: it may hold a password
        config.write(f'[remote "agentd-target"]\n\turl = "{quoted}"\n')


async def _send(parcel: _Parcel, seconds: float) -> None:
    arguments = ("push", "--quiet", "--no-verify", "--recurse-submodules=no", "agentd-target", *_EVERYTHING)
    with anyio.move_on_after(seconds) as patience:
        await run_git(parcel.git.scratch, arguments, env={**parcel.git.env, **_PROTOCOLS}, online=True)
    if patience.cancelled_caught:
        raise StorageError(f"pushing {shown(str(parcel.git.layout.top))} took over agent_git.push_timeout")
