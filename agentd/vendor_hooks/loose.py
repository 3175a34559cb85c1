"""Reading JSON whose shape another program may change. A value of the wrong type counts as absent."""

import json
import re
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")


def load(text: str | bytes) -> Any:
    """With no lone surrogate, NaN or infinity, which other readers of JSON would refuse."""
    return _mended(json.loads(text, parse_constant=lambda _: None))


def string(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def texts(content: object) -> list[str]:
    """Of a message, whether its content is a string or a list of blocks."""
    blocks = [table(block).get("text") for block in content] if isinstance(content, list) else [content]
    return [text for text in blocks if isinstance(text, str) and text.strip()]


def _mended(value: Any) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, list):
        return list(map(_mended, value))
    if isinstance(value, dict):
        return {_mended(key): _mended(member) for key, member in value.items()}
    return value
