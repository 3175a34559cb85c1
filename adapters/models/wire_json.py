"""JSON as servers and models really write it, made safe to store and to send again."""

import json
import sys
from typing import Any

import msgspec

from ports.values import JsonObject, well_formed

MAX_DEPTH = 64

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


class Unusable(ValueError):
    """Valid to some parsers, but not to all that will meet it."""


def loads(data: bytes | str) -> Any:
    """May return lone surrogates and NaN: see `storable`. Raises ValueError or RecursionError."""
    try:
        return _decode(data)
    except (msgspec.DecodeError, UnicodeError):
        text = data if isinstance(data, str) else data.decode(errors="replace")
        return json.loads(text, strict=False, parse_int=_integer)


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) < 400 else float(digits)  # int() refuses very long numbers


def dumps(value: Any) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _encode(storable(value, levels=MAX_DEPTH * 3))


def storable(value: Any, levels: int = MAX_DEPTH) -> Any:
    """A copy with well-formed strings. Raises Unusable for what JSON cannot carry everywhere."""
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, int | float) and not abs(value) <= sys.float_info.max:
        raise Unusable("a number is NaN, infinite or too large")
    if not isinstance(value, dict | list):
        return value
    if levels == 0:
        raise Unusable(f"it is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, list):
        return [storable(item, levels - 1) for item in value]
    return {well_formed(key): storable(item, levels - 1) for key, item in value.items()}


def merged(base: JsonObject, extra: JsonObject) -> JsonObject:
    """`extra` laid over `base`, table by table."""
    result = dict(base)
    for key, value in extra.items():
        below = result.get(key)
        result[key] = merged(below, value) if isinstance(below, dict) and isinstance(value, dict) else value
    return result
