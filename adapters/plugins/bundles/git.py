"""Fetching a bundle with git, which runs nothing that the repository holds. This blocks."""

import os
import re
import resource
import signal
import subprocess
import tempfile
from pathlib import Path

from adapters.common.git import MESSAGE_BYTES, OPTIONS, environment, reason
from adapters.common.programs import find_program
from adapters.plugins.bundles.files import MOST_BYTES, check_size
from ports.errors import UsageError

_URL = re.compile(r"(?:https?|ssh|git|file)://(?!-)\S+|\w[\w.-]*@\w[\w.-]*:(?!-)\S+")
_CREDENTIALS = re.compile(r"https?://[^/]*@|\w+://[^/]*:[^/]*@|.*\?")
_SECONDS = 300
_LARGEST_PACK = 2 * MOST_BYTES


def is_url(source: str) -> bool:
    """Raises UsageError for one that must not be stored."""
    if "://" in source and _CREDENTIALS.match(source):
        raise UsageError("the URL holds credentials or a query; use a git credential helper, or SSH")
    return bool(_URL.fullmatch(source)) and source.isprintable()


def clone(url: str, ref: str | None, target: Path) -> tuple[str, list[str]]:
    """Returns the commit, and what was left out. Raises UsageError and OSError."""
    options = ["--quiet", "--depth=1", "--no-checkout", "--no-recurse-submodules", "--template="]
    options += [f"--branch={ref}"] if ref else []
    _git(target.parent, "clone", *options, "--", url, str(target), online=True)
    commit = _git(target, "rev-parse", "--verify", "HEAD^{commit}").strip()
    listed = [line.split(None, 4) for line in _git(target, "ls-tree", "-rlz", commit).split("\0") if line]
    check_size(len(listed), sum(int(entry[3]) for entry in listed if entry[1] == "blob"))
    _git(target, "read-tree", "--reset", "-u", commit)
    return commit, [f"{entry[-1]}: submodules are not fetched" for entry in listed if entry[1] == "commit"]


def _git(folder: Path, *arguments: str, online: bool = False) -> str:
    if not (git := find_program("git")):
        raise UsageError("git is not installed")
    env = {**environment(online=online), "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}
    argv = [git, *OPTIONS, *arguments]
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        child = subprocess.Popen(
            argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=errors, preexec_fn=_bound
        )
        try:
            code = child.wait(_SECONDS)
        except subprocess.TimeoutExpired:
            raise UsageError(f"git {arguments[0]} took over {_SECONDS} seconds") from None
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        if code:
            errors.seek(0)
            raise UsageError(f"git {arguments[0]} failed: {reason(errors.read(MESSAGE_BYTES))}")
        check_size(0, out.tell())
        out.seek(0)
        return out.read().decode(errors="replace")


def _bound() -> None:
    os.setsid()
    _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    most = _LARGEST_PACK if hard == resource.RLIM_INFINITY else min(hard, _LARGEST_PACK)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
