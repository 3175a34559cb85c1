"""Reading a line into its steps."""

import itertools
import re
import time
from collections.abc import Iterator, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from adapters.policy.shell.commands import Context, Invocations
from adapters.policy.shell.find import parse_find
from adapters.policy.shell.line import SETTERS, Line, Redirect, Role, Run, Unreadable
from adapters.policy.shell.position import START, Position, either, moved
from adapters.policy.shell.structure import PIPES, Simple, items_of
from adapters.policy.shell.tokens import UNREADABLE, Token, tokens_of
from adapters.policy.shell.variables import ASSIGNMENT, is_harmless_setting, is_local, note_code_in
from adapters.policy.shell.words import Listing, Word, Words, expand

_CPU_SECONDS = 1.0
_MAX_STEPS = 2000
_MAX_ROUNDS = 64  # of the loops around one command
# Bash runs a substitution in a subscript when the text is later used as a number or a name.
_DORMANT = re.compile(r"\w\[[^\]\[]*(\$\(|`)")


def read_line(script: str, home: str) -> Line:
    reading = _Reading(home, time.thread_time() + _CPU_SECONDS)
    line = reading.whole(script)
    unsettled = reading.reassigns or bool(line.oddities) or any(map(_assigns, (r.words for r in line.runs)))
    if reading.drifts or (reading.bound and unsettled):
        # What was assumed of a loop's first round does not hold for the next.
        again = _Reading(home, reading.deadline, binds=not unsettled, drifts=reading.drifts)
        return again.whole(script)
    return line


def read_program(spellings: Sequence[Words], env: Sequence[str], directory: str, home: str) -> Line:
    """What a command that no shell reads may do, going by each of its names. `env` has no values."""
    reading = _Reading(home, time.thread_time() + _CPU_SECONDS, binds=False, drifts=True)
    settings = tuple(Word(f"{name}=?", "*") for name in env)
    for setting in settings:
        note_code_in(setting.text, reading.line)
    for words in spellings:
        context = Context(frozenset({(directory,)}), suspect=True, written=(*settings, *words))
        try:
            Invocations(reading.line, reading.script).add(words, context)
        except (Unreadable, RecursionError):
            reading.line.blind(UNREADABLE)
    return reading.line


def _assigns(words: Words) -> bool:
    texts = [word.text for word in words[:2]]
    return texts[0] in (*SETTERS, "source", ".", "wait") or (
        texts[0] == "printf" and texts[-1].startswith("-v")
    )


class _Reading(Struct):
    home: str
    deadline: float
    binds: bool = True  # a loop's variable is taken to hold the loop's values
    drifts: bool = False  # a loop changes directory
    bound: bool = False
    reassigns: bool = False
    line: Line = field(default_factory=Line)
    loops: list[tuple[str, Words]] = field(default_factory=list)  # the open ones, with their known values

    def whole(self, script: str) -> Line:
        try:
            self.script(script, Context(START))
        except RecursionError:
            self.line.blind(UNREADABLE)
        return self.line

    def script(self, script: str, context: Context, *, substitution: bool = False) -> None:
        outer = self.loops
        self.loops = list(outer) if substitution else []
        try:
            self._walk(script, context, substitution)
        except Unreadable:
            self.line.blind(UNREADABLE)
        self.loops = outer

    def _walk(self, script: str, context: Context, substitution: bool) -> None:
        line, shells = self.line, [Position(context.places, context.places)]
        listed: Listing | None = None  # by the last command, if it began its pipeline
        last = ""
        for item in items_of(tokens_of(script, line, self.deadline), line):
            position = shells[-1]
            if len(line.steps) > _MAX_STEPS or time.thread_time() > self.deadline:
                raise Unreadable
            if substitution and last == ")" and len(shells) == 1:
                line.blind(UNREADABLE)  # bash ends it sooner than the grammar does
            if isinstance(item, Simple):
                piped = listed if last == "|" and not item.redirects else None
                listed = self._simple(item, position, replace(context, places=position.here, piped=piped))
            elif item == "(":
                shells.append(Position(position.here, position.here))
            elif item == ")":
                if len(shells) == 1:
                    raise Unreadable
                shells.pop()
            else:
                self._mark(item, position)
            if isinstance(item, str) and item != "|":
                listed = None
            last = item if isinstance(item, str) else ""
        if len(shells) > 1:
            raise Unreadable

    def _mark(self, mark: str, position: Position) -> None:
        position.pass_over(mark)
        if mark in PIPES:
            self.line.stage += 1
        elif mark in ("while", "until"):
            self._enter_loop("", (), position)
        elif mark == "done":
            if not position.loops:
                raise Unreadable
            position.loops -= 1
            self.loops.pop()
        elif mark == "function":
            position.lose()
        if mark in ("&", "function"):
            self.line.ordered = False

    def _enter_loop(self, name: str, values: Words, position: Position) -> None:
        self.line.ordered = False
        position.loops += 1
        if self.drifts:
            position.lose()
        known = self.binds and all(value.glob or not value.shape for value in values)
        self.loops.append((name, values if known else ()))
        self.bound |= known and bool(values)

    def _simple(self, simple: Simple, position: Position, context: Context) -> Listing | None:
        for token in (*simple.assignments, *simple.words, *(target for _, target in simple.redirects)):
            for script in token.parts.scripts:
                self.script(script, Context(context.places, context.suspect), substitution=True)
            if _DORMANT.search("".join(p.text for p in token.parts.pieces if p.kind != "expansion")):
                self.line.blind("a substitution in a subscript")
        rounds = list(self._rounds(simple))
        if simple.kind == "loop":
            name = simple.words[0].text
            self._assign(f"{name}=?")
            values = tuple(dict.fromkeys(w for known in rounds for w in self._words(simple.words[1:], known)))
            if globs := [value for value in values if value.glob]:  # they match here, wherever they are used
                role: Role = "suspect" if context.suspect else "command"
                self.line.steps.append(Run((Word("for"), *globs), context.places, self.line.stage, role))
            self._enter_loop(name, values, position)
        if simple.kind != "command":
            return None
        commands = [self._command(simple, known, context) for known in rounds]
        self._follow(commands, position, plain=not simple.assignments)
        return _listed_by(commands[0]) if len(commands) == 1 and not simple.redirects else None

    def _rounds(self, simple: Simple) -> Iterator[dict[str, Word]]:
        """Each combination of values that the loops' variables in it can have."""
        tokens = (*simple.words, *(target for _, target in simple.redirects))
        used = {piece.variable for token in tokens for piece in token.parts.pieces}
        known = {name: values for name, values in self.loops if name in used and values}
        rounds = list(itertools.islice(itertools.product(*known.values()), _MAX_ROUNDS + 1))
        if len(rounds) > _MAX_ROUNDS:
            yield {}
        else:
            yield from (dict(zip(known, values, strict=True)) for values in rounds)

    def _command(self, simple: Simple, known: dict[str, Word], context: Context) -> Words:
        for operator, target in simple.redirects:
            self._redirect(operator, self._words([target], known), context)
        words = self._words(simple.words, known)
        settings = [self._setting(token) for token in simple.assignments]
        for setting in settings:
            note_code_in(setting.text, self.line)
            if not words:
                self._assign(setting.text)
        if words:
            plain = all(is_harmless_setting(setting.literal or "") for setting in settings)
            context = replace(context, plain=plain, written=(*settings, *words), offset=len(settings))
            Invocations(self.line, self.script).add(words, context)
        return words

    def _setting(self, token: Token) -> Word:
        text = "".join(piece.text for piece in token.parts.pieces)
        return Word(text, "*" if any(piece.kind == "expansion" for piece in token.parts.pieces) else None)

    def _assign(self, assignment: str) -> None:
        found = ASSIGNMENT.match(assignment)
        name = found[1] if found and not found[2] else assignment.partition("=")[0]
        self.reassigns |= any(name == bound for bound, _ in self.loops)
        if not (is_local(name) or is_harmless_setting(assignment)):
            self.line.odd(f"setting {name}")

    def _words(self, tokens: list[Token], known: dict[str, Word]) -> Words:
        expanded = (
            expand(token.parts.pieces, known, self.home) if token.kind == "word" else (Word(token.text),)
            for token in tokens
        )
        return tuple(itertools.chain.from_iterable(expanded))

    def _redirect(self, written: str, targets: Words, context: Context) -> None:
        operator = written.lstrip("0123456789")
        descriptor = written.removesuffix(operator)
        # Through another descriptor, /dev/stdout could name a file that was only opened for reading.
        if descriptor not in (("", "0") if operator.startswith("<") else ("", "1", "2")):
            self.line.odd(f"the redirection {written}")
        if operator.startswith("<<"):
            return
        for target in targets:
            if operator.endswith("&"):
                if not re.fullmatch(r"[0-9]+-?|-", target.literal or ""):
                    if target.shape or not re.fullmatch(r"[\w./-]+", target.text):
                        self.line.blind(f"the redirection {written}")  # its target is expanded twice
                elif operator == ">&" and target.text in ("1", "2", "-"):
                    continue
                else:
                    self.line.odd(f"the redirection {written}{target.text}")
                    continue
            self.line.steps.append(Redirect(target, context.places, self.line.stage, ">" in operator))

    def _follow(self, commands: list[Words], position: Position, *, plain: bool) -> None:
        """`commands` are the forms that one command takes in its loops."""
        if not any(map(_may_move, commands)):
            return
        self.drifts |= position.loops > 0
        places = frozenset[tuple[str, ...]]() if plain else None
        for words in commands:
            simple = len(words) == 2 and words[0].literal == "cd"
            places = either(places, moved(position.here, words[1]) if simple else None)
        position.change_to(places)


def _may_move(words: Words) -> bool:
    for word in words:
        if word.literal not in ("command", "builtin", "time", "-p", "--"):
            return word.literal in (None, "cd", "pushd", "popd", "eval", "trap")
    return False


def _listed_by(words: Words) -> Listing | None:
    texts = [word.literal for word in words]
    if texts in (["git", "ls-files"], ["git", "ls-files", "-z"]):
        return Listing(nul="-z" in texts)
    if texts[:1] == ["find"]:
        find = parse_find(words)
        mixed = {"-print", "-print0"}.issubset(find.terms)
        if not find.commands and not {"-printf", "-ls"}.intersection(find.terms) and not mixed:
            return find.listing
    return None
