"""Fetching a bundle with git, which runs nothing that the repository holds. This blocks."""

import os
import re
import resource
import signal
import subprocess
import tempfile
from pathlib import Path

from adapters.common.programs import find_program
from adapters.plugins.bundles.files import MOST_BYTES, check_size
from ports.errors import UsageError

_URL = re.compile(r"(?:https?|ssh|git|file)://(?!-)\S+|\w[\w.-]*@\w[\w.-]*:(?!-)\S+")
_CREDENTIALS = re.compile(r"https?://[^/]*@|\w+://[^/]*:[^/]*@|.*\?")
_URL_SECRET = re.compile(r"(?<=://)[^/\s]*@|(?<=\w)\?[^\s']+")
# What git needs to reach a remote as the operator would.
_FOR_THE_REMOTE = re.compile(
    r"HOME|USER|XDG_(CONFIG_HOME|CACHE_HOME|RUNTIME_DIR)|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS|SSL_CERT_\w+"
    r"|GIT_(SSH\w*|SSL_\w+|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))|(?i:(https?|all|no)_proxy)"
)
# A .gitattributes could otherwise call on the filters that the operator's config defines.
_NO_CONFIG = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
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
    operators = {name: value for name, value in os.environ.items() if _FOR_THE_REMOTE.fullmatch(name)}
    env = {
        "PATH": os.pathsep.join(filter(os.path.isabs, os.get_exec_path())),
        "LC_ALL": "C",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
        **(operators if online else _NO_CONFIG),
    }
    argv = [git, "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", *arguments]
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
            said = _URL_SECRET.sub("", errors.read(8192).decode(errors="replace"))
            raise UsageError(f"git {arguments[0]} failed: {' '.join(said.split())[:400]}")
        check_size(0, out.tell())
        out.seek(0)
        return out.read().decode(errors="replace")


def _bound() -> None:
    os.setsid()
    _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    most = _LARGEST_PACK if hard == resource.RLIM_INFINITY else min(hard, _LARGEST_PACK)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
