"""A simple command as the steps that it stands for: itself, and whatever it wraps."""

import itertools
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from adapters.policy.shell.git import git_inner
from adapters.policy.shell.line import SETTERS, Line, Places, Role, Run, Unreadable
from adapters.policy.shell.position import moved
from adapters.policy.shell.variables import note_code_in
from adapters.policy.shell.words import Listing, Word, Words
from adapters.policy.shell.wrappers import Inner, inner_commands

_MAX_STEPS = 4000
_MAX_INNERS = 16
_MAX_OFFSET = 200  # words of wrappers before a command


class Context(Struct, frozen=True):
    places: Places
    suspect: bool = False
    plain: bool = True
    written: Words = ()
    offset: int = 0  # of the command, in `written`
    piped: Listing | None = None


class Invocations(Struct, frozen=True):
    line: Line
    read_script: Callable[[str, Context], None]

    def add(self, words: Words, context: Context) -> None:
        if len(self.line.steps) > _MAX_STEPS or context.offset > _MAX_OFFSET:
            raise Unreadable
        found = git_inner(words, self.line) or inner_commands(words, context.piped, self.line)
        inners = list(itertools.islice(found, _MAX_INNERS + 1))
        if len(inners) > _MAX_INNERS:
            raise Unreadable
        program = words[0].text
        # `./env` is somebody's own program, and `find` does more than run commands.
        wraps = any(not inner.suspect for inner in inners) and "/" not in program and program != "find"
        if program in SETTERS:
            for word in words[1:]:
                note_code_in(word.text, self.line)
            self._step(words, replace(context, offset=context.offset + len(words) - 1), "command")
        else:
            self._step(words, context, "wrapper" if wraps else "command")
        for inner in inners:
            self._inner(inner, context)

    def _inner(self, inner: Inner, outer: Context) -> None:
        context = replace(
            outer,
            suspect=outer.suspect or inner.suspect,
            plain=outer.plain and inner.plain,
            offset=outer.offset + inner.offset,
            piped=None,
        )
        for directory in inner.directories:
            if directory.literal:
                self._step((Word("cd"), directory), context, "command")
            context = replace(context, places=moved(context.places, directory))
        if inner.script is None:
            self.add(inner.words, context)
            return
        if not (context.plain or context.suspect):
            self.line.odd("a shell with other settings")
        self.read_script(inner.script, Context(context.places, context.suspect))

    def _step(self, words: Words, context: Context, role: Role) -> None:
        role = "suspect" if context.suspect and role == "command" else role
        run = Run(
            words, context.places, self.line.stage, role, context.plain, context.written, context.offset + 1
        )
        self.line.steps.append(run)
