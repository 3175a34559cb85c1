"""Following `cd` through a script. A `cd` can fail, so only `&&` says that it has happened."""

from msgspec import Struct

from adapters.policy.shell.line import Places
from adapters.policy.shell.structure import PIPES
from adapters.policy.shell.words import Word

_MAX_PLACES = 32
START: Places = frozenset({()})


def moved(places: Places, target: Word) -> Places:
    if places is None or not target.literal or target.text.startswith("-"):
        return None
    return frozenset((*place, target.text) for place in places)


def either(one: Places, other: Places) -> Places:
    return None if one is None or other is None or len(one | other) > _MAX_PLACES else one | other


class Position(Struct):
    """Of one shell or subshell."""

    here: Places  # where the next command may run
    visited: Places  # wherever it may have been
    loops: int = 0  # that are open
    _decisive: bool = True  # the next `&&` depends on the next command alone
    _arrived: tuple[Places] | None = None  # where the last command, a decisive `cd`, went if it succeeded

    def change_to(self, places: Places) -> None:
        self.visited = either(self.visited, places)
        self._arrived = (places,) if self._decisive else None

    def lose(self) -> None:
        self.here = self.visited = self._arrived = None

    def pass_over(self, separator: str) -> None:
        if separator == "&&":
            # After `a || cd b &&`, the `cd` may or may not have run.
            self.here = self._arrived[0] if self._arrived else self.here if self._decisive else self.visited
        elif separator not in (*PIPES, "!", "time"):
            self.here = self.visited
        self._decisive = separator not in (*PIPES, "||", "!", "time")
        self._arrived = None
