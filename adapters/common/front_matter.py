"""The settings between two `---` lines at the top of a Markdown file."""

import re
import textwrap
from typing import Any

from msgspec import Struct

from adapters.common.paths import shown
from ports.values import well_formed

_OPENING = re.compile(r"\s*---+[ \t]*\n")
_CLOSING = re.compile(r"^(?:---+|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE)
_ENTRY = re.compile(r"([\w.-]+)[ \t]*:(.*)")
_BLOCK_SCALAR = re.compile(r"[>|][+-]?")
_COMMENT = re.compile(r"\s#")
_MOST_YAML = 16 << 10  # characters; the YAML parser is slow
_MOST_VALUES, _MOST_TEXT = 2000, 1 << 18  # with aliases expanded


class FrontMatter(Struct, frozen=True):
    fields: dict[str, Any]  # JSON values only: a date stays text
    body: str
    warnings: tuple[str, ...] = ()


class _NotYaml(Exception):
    def __init__(self, problem: str, line: int = 0) -> None:
        self.problem, self.line = problem, line


def split_front_matter(text: str, source: str) -> FrontMatter:
    """Never fails: what is not YAML is read as `key: value` lines, with a warning."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if not (opening := _OPENING.match(text)):
        return FrontMatter({}, text)
    first = opening[0].count("\n") + 1
    if not (closing := _CLOSING.search(text, opening.end())):
        warning = f"{shown(source)}, line {first - 1}: no --- closes the front matter, so it counts as text"
        return FrontMatter({}, text, (warning,))
    header, body = text[opening.end() : closing.start()], text[closing.end() :]
    try:
        return FrontMatter(_strict(header) | _as_written(header), body)
    except _NotYaml as error:
        where = f"{shown(source)}, line {first + error.line}"
        if not (fields := _lenient(header)):  # two horizontal rules, with prose between them
            return FrontMatter({}, text, (f"{where}: the front matter has no keys, so it counts as text",))
        warning = f"{where}: the front matter is not valid YAML ({error.problem}), so it was read loosely"
        return FrontMatter(fields | _as_written(header), body, (warning,))


def _strict(header: str) -> dict[str, Any]:
    import yaml

    if len(header) > _MOST_YAML:
        raise _NotYaml("it is too long")
    try:
        # Merging copies what it names, so it can multiply before the values are counted.
        if "*" in header and ("<<" in header or "!" in header) and _has_alias(header):
            raise _NotYaml("it merges aliases")
        fields = yaml.safe_load(header)
        if fields is None:
            return {}
        if not isinstance(fields, dict):
            raise _NotYaml("expected key: value")
        plain: dict[str, Any] = _plain(fields, [_MOST_VALUES, _MOST_TEXT])
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        raise _NotYaml(well_formed(error.problem or "bad syntax"), mark.line if mark else 0) from None
    except RecursionError:
        raise _NotYaml("it nests too deeply") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError, OverflowError):
        raise _NotYaml("a value cannot be read") from None  # PyYAML's constructors raise all of these
    return plain


def _has_alias(header: str) -> bool:
    import yaml

    return any(isinstance(token, yaml.AliasToken) for token in yaml.scan(header))


def _plain(value: Any, room: list[int]) -> Any:
    """`room` is how many more values and characters there may be."""
    room[0] -= 1
    if min(room) < 0:
        raise _NotYaml("it holds too much")
    if isinstance(value, dict):
        return {str(_plain(key, room)): _plain(item, room) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_plain(item, room) for item in value]
    text = str(value)
    room[1] -= len(text)
    return value if value is None or isinstance(value, int | float) else well_formed(text)


def _as_written(header: str) -> dict[str, str]:
    """People mean these as text, where YAML sees a comment in `issue #12` and a boolean in `no`."""
    texts = {}
    for key, first, rest in _entries(header):
        if key in ("name", "description") and first and first[0] not in "\"'>|[{&*!#":
            text = well_formed(_joined(first, [line for line in rest if line.startswith((" ", "\t"))]))
            texts[key] = _COMMENT.split(text)[0].rstrip() if key == "name" else text
    return texts


def _joined(first: str, rest: list[str]) -> str:
    return " ".join(part for line in (first, *rest) if (part := line.strip()))


def _entries(header: str) -> list[tuple[str, str, list[str]]]:
    """Each key, with the rest of its line and the lines that follow."""
    entries: list[tuple[str, str, list[str]]] = []
    for line in textwrap.dedent(header).split("\n"):
        if entry := _ENTRY.fullmatch(line):
            entries.append((entry[1], entry[2].strip(), []))
        elif entries and not line.startswith("#"):
            entries[-1][2].append(line)
    return entries


def _lenient(header: str) -> dict[str, Any]:
    # Only so much goes back to the YAML parser.
    careful = len(header) <= _MOST_YAML
    return {key: _value(first, rest, careful) for key, first, rest in _entries(header)}


def _value(first: str, rest: list[str], careful: bool) -> Any:
    if careful:
        try:
            return _strict("\n".join([f"key: {first}", *rest]))["key"]
        except _NotYaml:
            pass
    if _BLOCK_SCALAR.fullmatch(first):
        if first.startswith("|"):
            return textwrap.dedent("\n".join(rest)).strip()
        first = ""
    text = _joined(first, rest)
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        return text[1:-1]
    return {"true": True, "false": False}.get(text.lower(), text)
