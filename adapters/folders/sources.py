"""Reading the files of a folder whose text goes to the model."""

from collections.abc import Callable
from dataclasses import dataclass

from adapters.common.agent_files import own_file
from adapters.common.paths import is_within, shown
from adapters.common.text_files import read_text
from ports.agent_place import Place
from ports.errors import UsageError

MOST_BYTES = 2 << 20


@dataclass(frozen=True, slots=True)
class Sources:
    place: Place
    trusted: bool
    may_read: Callable[[str], bool]

    def path(self, name: str) -> str:
        return f"{self.place.folder}/{name}"

    def included(self, name: str) -> str:
        """The real path of a file that the folder's text names."""
        real = own_file(self.place, name, trusted=self.trusted)
        if not (self.trusted and is_within(real, self.place.folder)) and not self.may_read(real):
            raise UsageError(f"the policy hides {shown(real)}")
        return real

    def defining(self, name: str) -> str:
        """The real path of AGENTS.md or the like, which a trusted folder may keep anywhere."""
        real = own_file(self.place, name, trusted=self.trusted)
        return real if self.trusted or real == self.path(name) else self.included(name)

    def text(self, name: str) -> str:
        real = self.defining(name)
        try:
            return read_text(real, MOST_BYTES)
        except FileNotFoundError:
            path = shown(self.path(name))
            raise UsageError(f"{path} leads to {shown(real)}, which does not exist") from None
