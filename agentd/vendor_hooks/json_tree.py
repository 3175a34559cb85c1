"""JSON, perhaps with comments and trailing commas, parsed so that each value knows its place in the text."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from agentd.vendor_hooks import Unusable

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = r"//[^\r\n]*|/\*[\s\S]*?\*/"
_GAP = re.compile(rf"(?:[ \t\r\n]+|{_COMMENT})*+")
_SCALAR = re.compile(rf"{_STRING}|-?[0-9][0-9.eE+-]*|true|false|null")
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|({_COMMENT})")
_CLOSERS = {"{": "}", "[": "]"}


@dataclass
class Node:
    start: int
    end: int
    value: Any
    key: str | int = 0
    opening: int = 0  # where its key starts, if it has one
    comma: int | None = None  # the one that follows it
    children: list["Node"] = field(default_factory=list)

    def child(self, key: str | int) -> "Node":
        return next(node for node in reversed(self.children) if node.key == key)  # the last of a name wins


def is_blank(text: str) -> bool:
    return _skip(text, 0) == len(text)


def comments_in(text: str) -> list[str]:
    return list(filter(None, _STRING_OR_COMMENT.findall(text)))


def parse_tree(text: str) -> Node:
    root = _value(text, _skip(text, 0))
    if (end := _skip(text, root.end)) < len(text):
        raise _expected("the end of the file", text, end)
    return root


def _value(text: str, start: int) -> Node:
    if text[start : start + 1] in _CLOSERS:
        return _container(text, start)
    found = _SCALAR.match(text, start)
    try:
        token = found[0] if found else ""
        return Node(start, start + len(token), json.loads(token))
    except ValueError:
        raise _expected("a JSON value", text, start) from None


def _container(text: str, start: int) -> Node:
    closer, children, at = _CLOSERS[text[start]], list[Node](), _skip(text, start + 1)
    while not text.startswith(closer, at):
        if children and children[-1].comma is None:
            raise _expected(f"a comma or {closer}", text, at)
        key, opening = len(children), at
        if closer == "}":
            if not text.startswith('"', at):
                raise _expected("a key in double quotes", text, at)
            name = _value(text, at)
            if not text.startswith(":", at := _skip(text, name.end)):
                raise _expected("a colon", text, at)
            key, at = name.value, _skip(text, at + 1)
        children.append(child := _value(text, at))
        child.key, child.opening = key, opening
        if text.startswith(",", at := _skip(text, child.end)):
            child.comma, at = at, _skip(text, at + 1)
    members = {child.key: child.value for child in children}
    return Node(start, at + 1, members if closer == "}" else list(members.values()), children=children)


def _skip(text: str, at: int) -> int:
    return gap.end() if (gap := _GAP.match(text, at)) else at


def _expected(what: str, text: str, at: int) -> Unusable:
    line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
    return Unusable(f"expected {what} (at line {line}, column {column})")
