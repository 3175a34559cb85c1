"""Running git as agentd's own tool: no hook, no prompt, and no config but the repository's."""

import os
import re
from collections.abc import Mapping, Sequence

from adapters.common.process import Launch, run_process
from adapters.common.programs import find_program
from ports.errors import StorageError

# What git needs to reach a remote as the operator would. No model's key is among them.
_FOR_THE_REMOTE = re.compile(
    r"HOME|USER|XDG_(CONFIG_HOME|CACHE_HOME|RUNTIME_DIR)|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS|SSL_CERT_\w+"
    r"|GIT_(SSH\w*|SSL_\w+|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))|(?i:(https?|all|no)_proxy)"
)
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
# A .gitattributes could otherwise call on the filters that the operator's config defines.
# A sandbox would supply a HOME, which leads to global attributes and, before git 2.32, to that config.
_NO_CONFIG = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, "HOME": os.devnull}
# For the repositories that agentd makes, whatever git's own defaults. A clone has its remote's hash.
_FORMATS = {"GIT_DEFAULT_HASH": "sha1", "GIT_DEFAULT_REF_FORMAT": "files"}
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=",  # before git 2.36, "false" would be a program to run
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    "push.gpgSign=false",
    "user.name=agentd",
    "user.email=agentd@localhost",
)
OPTIONS = tuple(word for setting in _SETTINGS for word in ("-c", setting))
_URL_SECRET = re.compile(r"(?<=://)[^/\s]*@|(?<=\w)\?[^\s']+")
_OTHER_HASH = re.compile(rb"mismatched algorithms|support this repository's hash algorithm")
MESSAGE_BYTES = 8192


async def run_git(
    git_dir: str | os.PathLike[str],
    arguments: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    online: bool = False,
    stdin: bytes = b"",
    most_bytes: int = MESSAGE_BYTES,
) -> bytes:
    """Its output, with its messages, cut at `most_bytes`. Raises StorageError and OSError."""
    if not (git := find_program("git")):
        raise StorageError("git is not installed")
    argv, output = (git, f"--git-dir={os.fspath(git_dir)}", *OPTIONS, *arguments), bytearray()
    ended = await run_process(
        Launch(argv, {**environment(online=online), **(env or {})}, stdin=stdin),
        float("inf"),
        lambda chunk: output.extend(chunk[: most_bytes - len(output)]),
    )
    if ended.code and _OTHER_HASH.search(output):
        raise StorageError(
            f"git {arguments[0]}: the remote uses SHA-256, and agentd's repositories use SHA-1; "
            "make it with `git init --bare --object-format=sha1`"
        )
    if ended.code:
        raise StorageError(f"git {arguments[0]}: {reason(output)}")
    return bytes(output)


def environment(*, online: bool) -> dict[str, str]:
    path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    operators = {name: value for name, value in os.environ.items() if _FOR_THE_REMOTE.fullmatch(name)}
    return {"PATH": path, "LC_ALL": "C", **_NO_PROMPTS, **_FORMATS, **(operators if online else _NO_CONFIG)}


def reason(output: bytes | bytearray) -> str:
    """The operator's git config may have put credentials into a URL."""
    lines = _URL_SECRET.sub("", output.decode(errors="replace")).strip().splitlines()
    text = " ".join(" ".join(lines[:2]).split())
    return "".join(filter(str.isprintable, text))[:300] or "it failed"
