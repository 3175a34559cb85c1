"""What a line was found to do."""

from typing import Literal, TypeAlias

from msgspec import Struct, field

from adapters.policy.shell.words import Word, Words

# Each directory that the shell may be in, as the `cd`s that lead there. None: any.
Places: TypeAlias = frozenset[tuple[str, ...]] | None
# A wrapper does nothing but run another step. A suspect may be a command, or only some program's arguments.
Role: TypeAlias = Literal["command", "wrapper", "suspect"]

SETTERS = "export declare typeset local readonly read mapfile readarray getopts let unset".split()


class Unreadable(Exception):
    """The rest of a script cannot be read."""


class Run(Struct, frozen=True):
    words: Words
    places: Places
    stage: int  # how many pipes come before it
    role: Role = "command"
    plain: bool = True  # its wrappers and assignments are harmless
    written: Words = ()  # with those wrappers and assignments
    spelled: int = 1  # how many of the written words a rule must spell out to name it

    @property
    def sets_variables(self) -> bool:
        """It can set any, PATH included, so a rule has to spell out its arguments."""
        return self.words[0].text in SETTERS


class Redirect(Struct, frozen=True):
    target: Word
    places: Places
    stage: int
    writes: bool


class Line(Struct):
    steps: list[Run | Redirect] = field(default_factory=list)
    oddities: list[str] = field(default_factory=list)  # constructs not known to be harmless
    blind_spots: list[str] = field(default_factory=list)  # constructs that could hide a command
    ordered: bool = True  # apart from pipelines, each step runs once and after the one before
    stage: int = 0

    @property
    def runs(self) -> list[Run]:
        return [step for step in self.steps if isinstance(step, Run)]

    def odd(self, what: str) -> None:
        self.oddities.append(what)

    def blind(self, what: str) -> None:
        self.blind_spots.append(what)
