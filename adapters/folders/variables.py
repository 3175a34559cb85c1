"""Which variables a runtime.json may use."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from adapters.common.paths import shown
from adapters.folders.daemon_keys import DaemonKeys
from adapters.folders.key_files import KeyFiles
from ports.errors import UsageError
from ports.values import well_formed

VARIABLE = re.compile(r"\$(?:\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))", re.ASCII)


def names_in(text: str) -> list[str]:
    return [braced or bare for braced, bare in VARIABLE.findall(text)]


@dataclass(frozen=True, slots=True, repr=False)
class Variables:
    files: KeyFiles
    daemon: DaemonKeys

    def substitute(self, text: str, setting: str, lent: Collection[str] = ()) -> str:
        return VARIABLE.sub(lambda found: self.value(found[1] or found[2], setting, lent), text)

    def value(self, name: str, setting: str, lent: Collection[str] = ()) -> str:
        """Of the daemon's variables, an untrusted folder gets only those that are `lent`."""
        if name in self.files.variables:
            return self.files.variables[name]
        value = self.daemon.environ.get(name, "")
        if value and not self.files.trusted and name not in lent:
            raise self.refusal(f"{setting} uses ${name}, which is the daemon's", f"set {name} in its .env")
        return well_formed(value)

    def is_borrowed(self, name: str) -> bool:
        return name not in self.files.variables and bool(self.daemon.environ.get(name))

    def refusal(self, problem: str, fix: str) -> UsageError:
        standing = "has changed since it was trusted" if self.files.trust == "changed" else "is not trusted"
        return UsageError(
            f"{self.files.runtime_path}: {problem}, and the folder {standing}; "
            f"{fix}, or read it and run `agentd trust {shown(self.files.place.folder)}`"
        )
