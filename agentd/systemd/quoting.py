"""Writing paths into unit files, where each kind of setting has its own syntax."""

import re
from collections.abc import Sequence

_PLAIN = re.compile(r"[\w%/=:.,+@-]+", re.ASCII)
_NOT_IN_A_PROGRAM = frozenset("\"'\\$")


def literal(text: str) -> str:
    """For a setting that takes the rest of its line. Raises ValueError."""
    if not text.isprintable() or text.endswith((" ", "\\")):
        raise ValueError(f"a systemd unit cannot hold the path {text!r}; use a plainer one")
    return text.replace("%", "%%")


def word(text: str) -> str:
    """For a setting that takes a list."""
    text = literal(text)
    return text if _PLAIN.fullmatch(text) else '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def command_line(argv: Sequence[str]) -> str:
    if not _NOT_IN_A_PROGRAM.isdisjoint(argv[0]):  # systemd takes these only in arguments
        argv = ("/bin/sh", "-c", 'exec "$0" "$@"', *argv)
    return " ".join(word(each.replace("$", "$$")) for each in argv)
