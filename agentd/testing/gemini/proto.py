"""Google's JSON comes from protobuf: a field has two spellings, and one item may stand for a list."""

import re
from collections.abc import Collection

from agentd.testing.shape import Node


def message(node: Node, fields: Collection[str] | None = None) -> Node:
    """`node` with its own keys in camel case, and none but `fields` among them."""
    if not node:
        return node
    renamed = Node({_camel(key): value for key, value in node.object().items()}, node.path)
    if fields is not None:
        renamed.only(fields)
    return renamed


def repeated(node: Node, fields: Collection[str] | None = None) -> list[Node]:
    items = [Node(node.value, (*node.path, 0))] if isinstance(node.value, dict) else node
    return [message(item, fields) for item in items]


def _camel(key: str) -> str:
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), key) if "_" in key else key
