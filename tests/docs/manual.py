"""The manual's pages, tables and fenced blocks. Each is found by what it says, so that pages can move."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).parents[2]
_FENCE = re.compile(r"^( *)(`{3,}|~{3,})([^\n]*)\n(.*?)^\1\2$", re.MULTILINE | re.DOTALL)
_FILES = [*REPOSITORY.glob("*.md"), *(REPOSITORY / "docs").rglob("*.md")]
PAGES = {
    str(path.relative_to(REPOSITORY)): path.read_text()
    for path in sorted(_FILES)
    if not path.is_relative_to(REPOSITORY / "docs/demo")
}
PROSE = {page: _FENCE.sub("", text) for page, text in PAGES.items()}


class Block(NamedTuple):
    page: str
    language: str
    text: str

    def __str__(self):
        return f"{self.page}: {self.text.splitlines()[0][:40]}"


class Table(NamedTuple):
    page: str
    header: list[str]
    rows: list[list[str]]

    def __str__(self):
        return f"{self.page}: {self.rows[0][0][:40]}"

    def names(self, column=0):
        return [name for row in self.rows for name in spans(row[column])]


def spans(text):
    """What it has in backquotes."""
    return [found.strip() for _, found in re.findall(r"(`+)(.+?)\1", text)]


def _tables(page, text):
    for found in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        header, _, *rows = (
            [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
            for line in found.splitlines()
        )
        yield Table(page, header, rows)


BLOCKS = [
    Block(page, language, textwrap.dedent(body))
    for page, text in PAGES.items()
    for _, _, language, body in _FENCE.findall(text)
]
TABLES = [table for page, text in PROSE.items() for table in _tables(page, text)]
SPANS = {page: spans(text) for page, text in PROSE.items()}


def block(saying, language=None):
    """The text of the one block that says this."""
    found = {one.text for one in BLOCKS if saying in one.text and language in (None, one.language)}
    assert len(found) == 1, f"{len(found)} of the manual's blocks say {saying!r}"
    return found.pop()


def tables(*header):
    """Those whose header starts so."""
    found = [table for table in TABLES if tuple(table.header[: len(header)]) == header]
    assert found, f"no table's header starts with {header}"
    return found


def rows(*header):
    return [row for table in tables(*header) for row in table.rows]


def table_naming(name, *header):
    [found] = [table for table in tables(*header) if name in table.names()]
    return found
