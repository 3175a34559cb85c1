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
