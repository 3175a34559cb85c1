"""The literal keys in a runtime.json. It is read token by token, so that a broken one gives them up too."""

import json
import re
from collections.abc import Iterator

SECRET_NAME = re.compile("auth(?!or(?!iz))|key|token(?!s)|secret|pass|pwd|credential|cookie", re.IGNORECASE)
VARIABLE = re.compile(r"\$(?:\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))", re.ASCII)
_IN_URL = re.compile(r"://(?:[^/@:\s\"]*:)?([^/@\s\"]+)@|[?&]([\w-]+)=([^&\s\"]+)")
_TOKEN = re.compile(
    r"""(?:"((?:[^"\\\n]|\\.)*+)"?|'([^'\n]*+)'|((?:\$\{\w+\}|[^\s"'{}\[\],:])++))(\s*+:)?|([{}\[\],])"""
)
_SCHEME = re.compile(r"\A(?:Bearer|Basic|Token)\s+", re.IGNORECASE)
# What people write for a server that wants no key.
PLACEHOLDERS = frozenset(
    "none null true false dummy empty local ollama unused no-key not-needed lm-studio".split()
)


def literal_keys(text: str) -> Iterator[tuple[int, int, str]]:
    """Where each one is written, and its value."""
    for start, end, is_secret in _values(text):
        if is_secret:
            yield from _if_literal(start, end, _SCHEME.sub("", _decoded(text[start:end])).strip())
        else:
            for first, last in url_secrets(text, start, end):
                yield from _if_literal(first, last, _decoded(text[first:last]))


def key_variables(text: str) -> Iterator[str]:
    for start, end, is_secret in _values(text):
        for first, last in [(start, end)] if is_secret else url_secrets(text, start, end):
            yield from (braced or bare for braced, bare in VARIABLE.findall(text, first, last))


def url_secrets(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for found in _IN_URL.finditer(text, start, end):
        if found[1] or SECRET_NAME.search(found[2]) or found[2] in ("sig", "code"):
            yield found.span(1 if found[1] else 3)


def _if_literal(start: int, end: int, value: str) -> Iterator[tuple[int, int, str]]:
    if VARIABLE.sub("", value).strip(": ") and value.lower() not in PLACEHOLDERS:
        yield start, end, value


def _values(text: str) -> Iterator[tuple[int, int, bool]]:
    """Each with whether its field, or one around that, is named like a credential."""
    around, is_secret = [False], False
    for token in _TOKEN.finditer(text):
        if (mark := token[5]) is None:
            group = next(number for number in (1, 2, 3) if token[number] is not None)
            if token[4]:
                is_secret = around[-1] or bool(SECRET_NAME.search(_decoded(token[group])))
            else:
                yield *token.span(group), is_secret and not (group == 3 and token[3].isdigit())
        elif mark in "{[":
            around.append(is_secret)
        else:
            around = around[:-1] if mark in "}]" and len(around) > 1 else around
            is_secret = around[-1]


def _decoded(written: str) -> str:
    try:
        return str(json.loads(f'"{written}"', strict=False))
    except ValueError:
        return written
