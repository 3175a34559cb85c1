"""Bash's builtins, and the small programs that read no file."""

import re

from adapters.policy.known.uses import Use
from adapters.policy.shell.variables import is_harmless_setting, is_local
from adapters.policy.shell.words import Word, Words

_TAKE_ANYTHING = ("echo", "true", "false", ":", "basename", "dirname", "seq", "sleep", "tr")
# Each has what its arguments must match, all literal and joined by spaces.
_FORMS = {
    "pwd": r"(-[LP])?",
    "whoami": r"",
    "nproc": r"",
    "hostname": r"",
    "id": r"(-[ugn]+)?",
    "uname": r"(-[a-z]+ ?)*",
    "date": r"(-u ?)?(-I[a-z]*|-R|\+[^ ]*( %[^ ]*)*)?",
    "which": r"(-a )?[\w.+ -]+",
    "type": r"[\w.+ -]+",
    "command": r"-[vV]( \w[\w.+-]*)+",
    "set": r"([-+](?=[euxo])[eux]*(o (pipefail|errexit|nounset))?( |$))+",
    "exit": r"\d*",
    "break": r"",
    "continue": r"",
    "wait": r"",
}
# With -v or %n, printf assigns.
_FORMAT = re.compile(r"(?!-)([^%]|%%|%[-+ #0-9.]*+[sdifxXobqceEgGu])*+")
_FILE_TESTS = ("-e", "-f", "-d", "-s", "-r", "-w", "-x", "-L", "-h")
_TEXT_TESTS = ("=", "==", "!=")
_NUMBER_TESTS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")


def builtin_uses(program: str, words: Words) -> list[Use] | None:
    arguments, texts = words[1:], [word.text for word in words[1:]]
    globs = [Use(word, "name") for word in arguments if word.glob and word.many]
    if program in _TAKE_ANYTHING:
        return globs
    if program == "printf":
        return globs if arguments and not arguments[0].shape and _FORMAT.fullmatch(texts[0]) else None
    if program == "test":
        return _test(arguments, evaluates=False)
    if program in ("[", "[["):
        closed = texts[-1:] == ["]" * len(program)]
        return _test(arguments[:-1], evaluates=program == "[[") if closed else None
    if any(word.shape for word in arguments):
        return None
    if program == "cd":
        return [Use(arguments[0], "enter")] if len(texts) == 1 and texts[0][:1] not in "-" else None
    if program == "export":
        known = bool(texts) and all(map(is_harmless_setting, texts))
    elif program == "read":
        known = all(text == "-r" or is_local(text) for text in texts)
    else:
        known = program in _FORMS and all(texts) and bool(re.fullmatch(_FORMS[program], " ".join(texts)))
    return [] if known else None


def _test(words: Words, *, evaluates: bool) -> list[Use] | None:
    """Only the forms in which no unknown word can be an operator: -v runs what is in a subscript.

    `[[` splits no word, but `evaluates` the sides of a comparison of numbers.
    """
    if words[:1] == (Word("!"),) and len(words) in (3, 4):
        words = words[1:]
    if not evaluates and any(word.many and word.text != "$?" for word in words):
        return None
    if len(words) == 2 and words[0].literal in _FILE_TESTS:
        return [Use(words[1], "presence")]
    if len(words) == 2 and words[0].literal in ("-z", "-n"):
        return []
    if len(words) == 3 and words[1].literal in _NUMBER_TESTS:
        numbers = all(re.fullmatch(r"\d+|\$\?", word.text) for word in words[::2])
        return [] if numbers or not evaluates else None
    return [] if len(words) == 3 and words[1].literal in _TEXT_TESTS else None
