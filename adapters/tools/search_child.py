"""grep's engine where ripgrep is missing: `search_child.py PATTERN FILE...`, with ripgrep's output.

It is a process of its own because `re` can backtrack for ever while holding the GIL. It starts without
site-packages, so it imports only the standard library.
"""

import codecs
import io
import os
import re
import sys
import warnings

# ripgrep knows these; `re` would silently take them for sets of letters.
_POSIX_CLASSES = {
    "[:alnum:]": "0-9A-Za-z",
    "[:alpha:]": "A-Za-z",
    "[:blank:]": r" \t",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:space:]": r" \t\n\r\f\v",
    "[:upper:]": "A-Z",
    "[:word:]": "0-9A-Za-z_",
    "[:xdigit:]": "0-9A-Fa-f",
}


def _compile(pattern: str) -> re.Pattern[str]:
    for name, members in _POSIX_CLASSES.items():
        pattern = pattern.replace(name, members)
    warnings.simplefilter("ignore")  # they would land among the matches
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        sys.exit(f"'pattern' is not a valid regular expression: {error}. Escape a literal with a backslash.")


def _search(expression: re.Pattern[str], path: str) -> None:
    with open(path, "rb") as file:
        wide = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        lines = io.TextIOWrapper(file, "utf-16" if wide else "utf-8-sig", errors="replace", newline="\n")
        for number, line in enumerate(lines, 1):
            line = line.removesuffix("\n").removesuffix("\r")
            if expression.search(line):
                sys.stdout.buffer.write(b"%b\0%d:%b\n" % (os.fsencode(path), number, line.encode()))
    sys.stdout.buffer.flush()  # what has been found survives a deadline


def main(pattern: str, *paths: str) -> None:
    expression = _compile(pattern)
    for path in paths:
        try:
            _search(expression, path)
        except OSError:  # it has gone since it was listed
            continue
        except MemoryError:
            sys.exit(3)  # as with ripgrep, any code above 2 is a crash


if __name__ == "__main__":
    main(*sys.argv[1:])
