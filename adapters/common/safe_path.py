"""Programs that run with more rights than an agent has, and so must not come from one. This blocks.

Any folder that the daemon's user can write may have been an earlier turn's workspace. So a place is in
doubt unless that user cannot write it, or it is one of those where software is installed.
"""

import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from adapters.common.links import way_to
from adapters.common.paths import is_within
from adapters.common.text_files import read_regular
from ports.errors import UsageError

# Not all of /usr or /opt: containers keep projects there.
_SYSTEM = (
    "/bin /sbin /lib /lib64 /usr/bin /usr/sbin /usr/lib /usr/lib64 /usr/libexec /usr/share /etc/alternatives "
    "/usr/local/bin /usr/local/sbin /usr/local/lib /usr/local/go /usr/local/cargo /nix /gnu /snap "
    "/run/current-system /home/linuxbrew/.linuxbrew"
).split()
_AT_HOME = (
    ".local/bin .local/lib .local/pipx .local/share/pipx .local/share/uv .local/share/mise .local/share/fnm "
    ".local/share/pnpm .local/state/nix .nix-profile .asdf .nvm .volta .fnm .nodenv .npm-global .bun .deno "
    ".cargo .rustup .pyenv .rbenv .pixi .sdkman .linuxbrew"
).split()


class Places:
    def __init__(self, writable: Iterable[str] = ()) -> None:
        """`writable` are real paths that agents are known to write, whatever else holds for them."""
        home = os.path.realpath(Path.home())
        self._installed = [*_SYSTEM, *(os.path.join(home, name) for name in _AT_HOME)]
        self._writable = set(writable) - {"/", home}  # those never are

    def is_safe(self, path: str) -> bool:
        if not os.path.isabs(path) or self.known_writable(path):
            return False
        return all(_among(step, self._installed) or _is_out_of_reach(step) for step in way_to(path))

    def known_writable(self, path: str, frozen: Collection[str] = ()) -> bool:
        return any(step not in frozen and _among(step, self._writable) for step in way_to(path))

    def search_path(self, whole: str) -> str:
        return os.pathsep.join(filter(self.is_safe, whole.split(os.pathsep))) or os.defpath

    def check_program(self, name: str, whole: str) -> None:
        """Raises UsageError if looking for it, or for its interpreter, leads to a place in doubt."""
        program = name if "/" in name else self._found(name, whole, "give its absolute path as the command")
        interpreter, *words = _interpreter(program) or [""]
        if os.path.basename(interpreter) == "env":
            if word := next((word for word in words if word[0] != "-" and "=" not in word), None):
                self._found(word, whole, "start the command with that interpreter's absolute path")
        elif interpreter and program != name and not self.is_safe(interpreter):
            raise _in_doubt(f"{name}'s interpreter", interpreter, f"give {program} as the command")

    def _found(self, name: str, whole: str, remedy: str) -> str | None:
        found = shutil.which(name, path=self.search_path(whole)) or shutil.which(name, path=whole)
        if found and not self.is_safe(found):
            raise _in_doubt(name, found, remedy)
        return found


def _in_doubt(name: str, path: str, remedy: str) -> UsageError:
    return UsageError(f"{name} is {path}, which an agent may have written; if none can, {remedy}")


def _interpreter(program: str | None) -> list[str]:
    opening = (read_regular(Path(os.path.realpath(program)), 256) or b"") if program else b""
    line = opening.partition(b"\n")[0].partition(b"\0")[0]
    return line[2:].decode(errors="replace").split() if line.startswith(b"#!") else []


def _among(path: str, tops: Iterable[str]) -> bool:
    return any(is_within(path, top) for top in tops)


def _is_out_of_reach(path: str) -> bool:
    for step in (Path(path), *Path(path).parents):
        try:
            if not step.is_symlink() and (step.stat().st_uid == os.geteuid() or os.access(step, os.W_OK)):
                return False
        except OSError:  # the folder above it decides
            continue
    return True
