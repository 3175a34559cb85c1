"""Editing JSON in place, in the style of what is there."""

import json
import re
from functools import reduce
from typing import Any

from agentd.vendor_hooks import Unusable
from agentd.vendor_hooks.json_tree import Node, comments_in, is_blank, parse_tree
from agentd.vendor_hooks.syntax import Keys, newline_of


class JsonSyntax:
    def parse(self, text: str) -> dict[str, Any]:
        data = {} if is_blank(text) else parse_tree(text).value
        if not isinstance(data, dict):
            raise Unusable("expected a JSON object (at line 1)")
        return data

    def add(self, text: str, keys: Keys, value: Any) -> str:
        newline = newline_of(text)
        if is_blank(text):
            text += f"{newline if text and not text.endswith(newline) else ''}{{}}{newline}"
        root = parse_tree(text)
        parent = reduce(Node.child, keys[:-1], root)
        label = f"{json.dumps(keys[-1])}: " if isinstance(keys[-1], str) else ""
        last = parent.children[-1] if parent.children else None
        if last and "\n" not in text[parent.start : parent.children[0].opening]:
            return f"{text[: last.end]}, {label}{json.dumps(value, ensure_ascii=False)}{text[last.end :]}"

        step = (_indent_at(text, root.children[0].opening) if root.children else "") or "  "
        outer = _indent_at(text, parent.start)
        indent = _indent_at(text, last.opening) if last else outer + step
        member = f"\n{label}{json.dumps(value, indent=step, ensure_ascii=False)}".replace(
            "\n", newline + indent
        )
        at = len(text[: parent.end - 1].rstrip())  # after the comments that follow the last member
        if last is None:
            return text[:at] + member + ("" if "\n" in text[at : parent.end] else newline + outer) + text[at:]
        if last.comma is not None:
            return f"{text[:at]}{member},{text[at:]}"
        return f"{text[: last.end]},{text[last.end : at]}{member}{text[at:]}"

    def change(self, text: str, keys: Keys, value: str) -> str:
        node = reduce(Node.child, keys, parse_tree(text))
        return text[: node.start] + json.dumps(value, ensure_ascii=False) + text[node.end :]

    def drop(self, text: str, keys: Keys) -> str:
        parent = reduce(Node.child, keys[:-1], parse_tree(text))
        node = parent.child(keys[-1])
        before, after = text[: node.opening].rstrip(), text[node.end :]
        if node.comma is not None:
            after = text[node.end : node.comma] + text[node.comma + 1 :]
        elif len(parent.children) > 1 and (comma := parent.children[-2].comma) is not None:
            before = before[:comma] + before[comma + 1 :]
        fresh_line = newline_of(text) + _indent_at(text, node.opening)
        before += "".join(fresh_line + comment for comment in comments_in(text[node.opening : node.end]))
        if len(before) == parent.start + 1 and after.lstrip().startswith(("}", "]")):
            return before + after.lstrip()
        if "//" in before.rpartition("\n")[2] and after.partition("\n")[0].strip():
            before += fresh_line  # or a comment could swallow what follows
        return before + after


def _indent_at(text: str, at: int) -> str:
    return re.split(r"[^ \t]", text[text.rfind("\n", 0, at) + 1 : at], maxsplit=1)[0]
