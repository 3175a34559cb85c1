"""Programs that run their arguments."""

import os
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from adapters.policy.shell.find import parse_find
from adapters.policy.shell.line import Line
from adapters.policy.shell.options import Options
from adapters.policy.shell.variables import is_harmless_setting, note_code_in
from adapters.policy.shell.words import Listing, Word, Words


class Inner(Struct, frozen=True):
    words: Words = ()
    offset: int = 0  # of its first word, among the wrapper's
    script: str | None = None  # in place of words
    plain: bool = True  # the wrapper changes nothing that matters
    suspect: bool = False
    directories: tuple[Word, ...] = ()  # that it changes to first


ANYWHERE = (Word("?", "*"),)

# Each has its options, and the number of operands before the command.
_TRANSPARENT = {
    "timeout": (Options("k:s:v", "kill-after= signal= preserve-status foreground verbose"), 1),
    "nice": (Options("n:0123456789", "adjustment="), 0),
    "ionice": (Options("c:n:t"), 0),
    "stdbuf": (Options("i:o:e:"), 0),
    "setsid": (Options("fw"), 0),
    "time": (Options("pvf:"), 0),
    "command": (Options("pvV"), 0),
    **dict.fromkeys(("nohup", "builtin", "exec"), (Options(), 0)),
}
_ENV = Options("iu:C:", "ignore-environment unset= chdir=")
_XARGS = Options("0rtxn:L:P:I:d:a:", "null no-run-if-empty verbose max-args= max-procs= delimiter=")
SHELLS = ("bash", "sh", "dash", "zsh", "ksh", "ash", "fish")
# What sh could read otherwise than bash does.
_BASHISM = re.compile(r"""&>|\$['"]|\[\[|\(\(|\|&|[<>]\(|<<|\{|\btime\b|\+=|\d\d[<>]""")
# Their options are too many to know, so the command is looked for. The number is as above.
_LAUNCHERS = {
    **dict.fromkeys("sudo doas watch strace ltrace unshare nsenter busybox parallel npx xvfb-run".split(), 0),
    **dict.fromkeys("su runuser script flock chroot taskset chrt".split(), 1),
}
_RUNNERS = re.compile(r"(uv|poetry|pipenv|pdm|hatch|conda|pixi) run|(bundle|npm|pnpm|yarn|direnv) exec")


def inner_commands(words: Words, piped: Listing | None, line: Line) -> Iterable[Inner]:
    """`piped` is what the command's input is known to list."""
    program = os.path.basename(words[0].literal or "")
    if program in _LAUNCHERS or _RUNNERS.fullmatch(" ".join((program, *(w.text for w in words[1:2])))):
        return _suspects(words, _LAUNCHERS.get(program, 1))
    if program == "find":
        return list(_find(words, line))
    if program in _TRANSPARENT:
        found = _transparent(program, words)
    elif program == "env":
        found = _env(words, line)
    elif program == "xargs":
        found = _xargs(words, piped)
    elif program in SHELLS:
        found = _shell(program, words, line)
    elif program in ("source", "."):
        found = [] if words[1:] and _is_file(words[1]) else None
    elif program in ("eval", "trap"):
        line.odd(program)
        texts = [word.text for word in words[1:] if word.text != "--"][: 1 if program == "trap" else None]
        found = None if any(word.shape for word in words) else [Inner(script=" ".join(texts))]
    elif program in ("alias", "hash", "enable", "fc", "bind", "compgen", "complete"):
        found = None if words[1:] and words[1].text != "-r" else []
    else:
        return []
    if found is None:
        line.blind(f"what {program} would run")
        return _suspects(words, 1)
    return found


def _transparent(program: str, words: Words) -> list[Inner] | None:
    options, skipped = _TRANSPARENT[program]
    parsed = options.parse(words[1:], leading=True)
    if parsed is None or any(word.many for word in parsed.operands[:skipped]):
        return None
    inner = tuple(parsed.operands[skipped:])
    if not inner or (program == "command" and parsed.has("v", "V")):
        return []
    if program == "time" and re.search(r"^[!{]|=", inner[0].text):
        return None
    plain = not any(word.shape for word in parsed.operands[:skipped])
    return [Inner(inner, len(words) - len(inner), plain=plain)]


def _env(words: Words, line: Line) -> list[Inner] | None:
    parsed = _ENV.parse(words[1:], leading=True)
    if parsed is None:
        return None
    inner, plain = parsed.operands, not parsed.options
    while inner and (re.match(r"[^$`]*=", inner[0].text) or inner[0].text == "-"):
        setting = inner.pop(0)
        if setting.many and re.search(r"`|\$(?!(HOME|PWD|PATH)\b)", setting.text):
            return None
        note_code_in(setting.text, line)
        plain &= is_harmless_setting(setting.literal or "")
    directories = ANYWHERE if parsed.has("C", "chdir") else ()
    found = Inner(tuple(inner), len(words) - len(inner), plain=plain, directories=directories)
    return [found] if inner else []


def _xargs(words: Words, piped: Listing | None) -> list[Inner] | None:
    parsed = _XARGS.parse(words[1:], leading=True)
    if parsed is None:
        return None
    inner = tuple(parsed.operands) or (Word("echo"),)
    offset, plain = len(words) - len(parsed.operands), not parsed.has("a")
    if piped and (parsed.has("a", "d", "delimiter") or piped.nul != parsed.has("0", "null")):
        piped = None
    item = Word("...", "*", many=True, listing=piped)
    for marker in parsed.values("I"):
        inner = _filled(inner, marker.text, replace(item, many=False))
    # A later -n or -L cancels -I.
    appends = not parsed.has("I") or parsed.has("n", "L", "max-args")
    if parsed.has("I") and (appends or len(parsed.values("I")) > 1):
        plain = False
    return [Inner((*inner, item) if appends else inner, offset, plain=plain)]


def _find(words: Words, line: Line) -> Iterator[Inner]:
    find = parse_find(words)
    directories = ANYWHERE if {"-execdir", "-okdir"}.intersection(find.terms) else ()
    for offset, command in find.commands:
        item = Word("{}", "*", many=command[-1:] == (Word("{}"),), listing=find.listing)
        if command:
            yield Inner(_filled(command, "{}", item), offset, directories=directories)
    if not find.commands and any(word.text in (";", "+") for word in words):
        line.blind("what find would run")
    elif any(word.shape and not word.glob for word in words):
        line.odd("giving find an argument that could be -exec")


def _filled(words: Words, marker: str, item: Word) -> Words:
    def filled(word: Word) -> Word:
        if word.literal == marker:
            return item
        return Word(word.text, "*", word.many) if marker in word.text or word.shape else word

    return tuple(map(filled, words))


def _shell(program: str, words: Words, line: Line) -> list[Inner] | None:
    flags, rest = "", list(words[1:])
    while rest and rest[0].text.startswith(("-", "+")):
        option = rest.pop(0).literal or "?"
        if option in ("--version", "--help"):
            return []
        if option == "--":
            break
        flags += "" if option in ("--norc", "--noprofile") else "l" if option == "--login" else option[1:]
        if option.endswith("o") and rest and rest[0].text == "pipefail":
            flags, rest = flags[:-1], rest[1:]
    if not rest or not set(flags) <= set("ceuxvnli"):
        return None
    if "c" not in flags:
        return [] if _is_file(rest[0]) and not (rest[0].shape and rest[1:]) else None
    if (script := rest[0].literal) is None:
        return None
    same = program == "bash" or (program in ("sh", "dash") and not _BASHISM.search(script))
    if not same or not set(flags) <= set("ceux"):
        line.odd(f"{program} -{flags}")
    return [Inner(script=script)]


def _is_file(script: Word) -> bool:
    """A script in a file is a program like any other. One from a pipe is part of the line."""
    return not re.search(r"(^|/)(dev|proc)/|^-", script.text)


def _suspects(words: Words, skipped: int) -> Iterator[Inner]:
    for at in range(1, len(words)):
        text = words[at].text
        if text.startswith("-") or re.match(r"\w+=", text):
            continue
        if words[at].literal and re.search(r"[\s;|&]", text):
            yield Inner(script=text, suspect=True, directories=ANYWHERE)
        else:
            yield Inner(words[at:], at, suspect=True, directories=ANYWHERE)
        if not words[at - 1].text.startswith("-") and (skipped := skipped - 1) < 0:
            return
