"""Where a turn's skills come from, and which files there may be shown. This blocks."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from msgspec import Struct

from adapters.common.agent_files import own_file
from adapters.common.folders import down_to
from adapters.common.paths import is_within, relative, shown
from ports.agents import Agent
from ports.errors import UsageError
from ports.policy import Rules

_PROJECT_FOLDERS = (".agents/skills", ".claude/skills")
_PRIVATE = frozenset({".git", ".agentd", "runtime.json"})


class Source(Struct, frozen=True):
    top: str
    resolve: Callable[[str], str]  # gives a real path that may be read, or raises UsageError


def sources(agent: Agent | None, rules: Rules, extra_folders: Iterable[str] = ()) -> list[Source]:
    """Those that exist, in order of precedence."""
    found = []
    if agent:
        top = os.path.join(agent.place.folder, "skills")
        found.append(Source(top, partial(_in_agent, agent, rules)))
    folders = down_to(Path(rules.workspace.root))
    in_checkout = partial(_in_checkout, str(folders[0]), rules)
    found += [Source(str(at / name), in_checkout) for at in reversed(folders) for name in _PROJECT_FOLDERS]
    found += [Source(top, partial(_in_extra, top)) for top in extra_folders]
    return [source for source in found if os.path.isdir(source.top) or os.path.islink(source.top)]


def _in_agent(agent: Agent, rules: Rules, path: str) -> str:
    real = own_file(agent.place, path, trusted=agent.trusted)
    # The operator's agents lie beside the config, or link into dot directories, which file tools cannot see.
    folder = agent.place.folder
    apart = not (is_within(real, rules.workspace.root) and rules.may_read(folder))
    if agent.trusted and agent.place.root is None and apart:
        return real
    return _readable(rules, path, real)


def _in_checkout(top: str, rules: Rules, path: str) -> str:
    """The checkout is untrusted: any of its files may be a link to a secret."""
    try:
        real = os.path.realpath(path, strict=True)
    except OSError as error:
        raise UsageError(f"{shown(path)}: {error.strerror}") from None
    if not is_within(real, top):
        raise UsageError(f"{shown(path)} leads outside the project")
    names = relative(real, top).split("/")
    if _PRIVATE.intersection(names) or names[-1].startswith(".env"):
        raise UsageError(f"{shown(path)} is, or leads to, a private file")
    return _readable(rules, path, real)


def _in_extra(top: str, path: str) -> str:
    """These may lie where file tools cannot see, so nothing beyond them is shown."""
    if not is_within(real := os.path.realpath(path), os.path.realpath(top)):
        raise UsageError(f"{shown(path)} leads outside {shown(top)}")
    return real


def _readable(rules: Rules, path: str, real: str) -> str:
    if not rules.may_read(real):
        raise UsageError(f"{shown(path)} is hidden by the policy")
    return real
