"""Editing TOML in place, a statement at a time.

tomlkit sees only the statement that holds an inline value. Given the whole file, it would take the
comments that follow a table for part of it, and drop them with it.
"""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import tomlkit

from agentd.vendor_hooks import Unusable
from agentd.vendor_hooks.syntax import Keys, newline_of, value_at

_MAY_END_A_VALUE = re.compile(r"[\]}]|\"\"\"|'''")
_LAST_BRACE = re.compile(r" *\}(?=[^}]*\Z)")


class _Statement(NamedTuple):
    text: str
    table: Keys  # the one that it opens or is in
    data: dict[str, Any]  # what it assigns
    is_header: bool = False

    def lies_in(self, keys: Keys) -> bool:
        return bool(self.is_header or self.data) and (*self.table, *self.data)[: len(keys)] == keys

    def holds(self, keys: Keys) -> bool:
        try:
            value_at(self.data, keys[len(self.table) :])
        except (LookupError, TypeError):
            return False
        return len(keys) > len(self.table) and keys[: len(self.table)] == self.table


class TomlSyntax:
    def parse(self, text: str) -> dict[str, Any]:
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            last_line = text.rstrip().count("\n") + 1
            raise Unusable(str(error).replace("at end of document", f"at line {last_line}")) from None

    def add(self, text: str, keys: Keys, value: Any) -> str:
        name = tuple(key for key in keys if isinstance(key, str))
        lines = _tables(name, [value] if isinstance(keys[-1], int) else value)
        newline, ended = newline_of(text), not text or text.endswith("\n")
        block = newline.join(["", *lines] if text else lines)
        if _parsed(appended := text + block + newline if ended else text + newline + block) is not None:
            return appended

        def extend(parent: Any) -> None:
            if isinstance(keys[-1], int):
                parent.append(_inline(value))
            else:
                parent[keys[-1]] = _inline(value)

        return _edit_inline(text, keys[:-1], keys[:-1], extend)

    def change(self, text: str, keys: Keys, value: str) -> str:
        return _edit_inline(text, keys, keys[:-1], lambda parent: parent.__setitem__(keys[-1], value))

    def drop(self, text: str, keys: Keys) -> str:
        statements = list(_statements(text))
        if not any(statement.lies_in(keys) for statement in statements):
            return _edit_inline(text, keys, keys[:-1], lambda parent: parent.__delitem__(keys[-1]))
        kept: list[str] = []
        for above, statement in zip([None, *statements], statements, strict=False):
            # A plain `[hooks]` is the user's: none is ever written here.
            if not statement.lies_in(keys) or (statement.is_header and len(statement.table) == 1):
                kept.append(statement.text)
            elif comment := _comment_of(statement.text):
                kept.append(comment)
            elif statement.is_header and above and not above.text.strip():
                kept.pop()
        rest = "".join(kept)
        return rest if text.endswith("\n") else rest.removesuffix(newline_of(text))


def _tables(name: tuple[str, ...], value: Any) -> Iterator[str]:
    for table in value if isinstance(value, list) else [value]:
        if isinstance(value, list):
            yield f"[[{'.'.join(name)}]]"
        for key, member in table.items():
            if isinstance(member, str):
                yield f"{key} = {tomlkit.string(member).as_string()}"
            else:
                yield from _tables((*name, key), member)


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(member) for key, member in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    return value


def _edit_inline(text: str, held: Keys, parent: Keys, edit: Callable[[Any], None]) -> str:
    pieces = []
    for statement in _statements(text):
        if statement.holds(held):
            document = tomlkit.parse(statement.text)
            edit(value_at(document, parent[len(statement.table) :]))
            edited = re.sub(r"\r?\n", newline_of(text), document.as_string())
            if ending := _LAST_BRACE.search(statement.text):  # tomlkit leaves a dropped key's spaces there
                edited = _LAST_BRACE.sub(ending[0], edited)
            pieces.append(edited)
        else:
            pieces.append(statement.text)
    return "".join(pieces)


def _statements(text: str) -> Iterator[_Statement]:
    """A statement is the fewest whole lines that parse."""
    table: Keys = ()
    lengths: Counter[Keys] = Counter()
    pending = ""
    for line in re.findall(r".*\n|.+", text):
        may_end, pending = not pending or _MAY_END_A_VALUE.search(line), pending + line
        if not may_end or (data := _parsed(pending)) is None:
            continue
        if is_header := pending.lstrip().startswith("["):
            table = _opened(data, lengths)
        yield _Statement(pending, table, {} if is_header else data, is_header)
        pending = ""


def _opened(header: Any, lengths: Counter[Keys]) -> Keys:
    """Where a header leads. `lengths` are those of the lists of tables so far."""
    keys: Keys = ()
    while isinstance(header, dict) and header:
        ((key, header),) = header.items()
        keys = (*keys, key)
        lengths[keys] += isinstance(header, list)
        if lengths[keys]:
            keys = (*keys, lengths[keys] - 1)
    return keys


def _comment_of(statement: str) -> str:
    starts = (found.start() for found in re.finditer("#", statement))
    return next((statement[at:] for at in starts if _parsed(statement[:at]) is not None), "")


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None
