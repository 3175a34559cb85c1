"""What every value type is made from."""

import secrets
from typing import Any, TypeAlias

import msgspec

JsonObject: TypeAlias = dict[str, Any]


class Value(msgspec.Struct, frozen=True):
    """An immutable record that encodes to JSON. Its strings must not hold lone surrogates."""


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(10)}"


def well_formed(text: str) -> str:
    """Join split surrogate pairs and replace lone surrogates, which UTF-8 cannot encode."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def is_deeper_than(value: Any, depth: int) -> bool:
    level = [value]
    for _ in range(depth):
        level = [
            inner
            for outer in level
            if isinstance(outer, dict | list)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
        ]
        if not level:
            return False
    return True
