"""The format of `.env`: no interpolation, and no value over several lines."""

import re

from adapters.common.paths import shown

_EXPORT = re.compile(r"\Aexport\s+")
_QUOTED = re.compile(r"""(?:"((?:[^"\\]|\\.)*+)"|'([^']*+)')\s*+(?:#.*)?""")
_COMMENT = re.compile(r"\s#")
_ESCAPE = re.compile(r"\\(x[0-7][0-9a-fA-F]|u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|.)")
_LETTERS = dict(zip("abfnrtv\\\"'", "\a\b\f\n\r\t\v\\\"'", strict=True))


def parse_dotenv(text: str, source: str) -> tuple[dict[str, str], list[str]]:
    """The variables, and warnings. A warning never quotes the file."""
    variables, warnings = {}, []
    for number, line in enumerate(text.split("\n"), 1):
        name, equals, raw = _EXPORT.sub("", line.strip()).partition("=")
        name = name.strip()
        if not name or not equals or name.startswith("#"):
            continue
        if (value := _value(raw)) is None:
            warnings.append(f"{shown(source)}, line {number}: the quotes do not enclose the value; skipped")
        elif "\0" in value:
            warnings.append(f"{shown(source)}, line {number}: a variable cannot hold a NUL; skipped")
        else:
            variables[name] = value
    return variables, warnings


def _value(raw: str) -> str | None:
    if not raw.lstrip().startswith(("'", '"')):
        return _COMMENT.split(raw, maxsplit=1)[0].strip()
    if not (quoted := _QUOTED.fullmatch(raw.strip())):
        return None
    return quoted[2] if quoted[1] is None else _ESCAPE.sub(_unescaped, quoted[1])


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _LETTERS.get(code, escape[0])
