"""One struct per tool gives both the schema that the model sees and the checks on what it sends.

A field is a scalar, a Literal of strings, a struct, or a list of any of these.
"""

from contextlib import suppress
from functools import cache
from typing import Annotated, Any, Generic, TypeVar, get_args, get_origin

import msgspec
from msgspec import Meta
from msgspec.structs import FieldInfo

from ports.errors import suggestion
from ports.tools import ToolError
from ports.values import JsonObject, Value, well_formed

ArgumentsT = TypeVar("ArgumentsT", bound=Value)

MAY_HOLD_NUL = Meta(title="file content")  # any other string is bound for a system call

FilePath = Annotated[str, Meta(description="Absolute, or relative to the working directory")]

_MAX_PROBLEMS = 10
_MOST_REPEATS = 2000  # a longer bound is still checked, but llama.cpp cannot make a grammar of it
_EXPECTED = {
    "string": "a string",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
}
_LIMITS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "maxLength": "at most {} characters",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
}


class Signature(Generic[ArgumentsT]):
    def __init__(self, struct: type[ArgumentsT]) -> None:
        self._struct = struct
        self._last: tuple[JsonObject, ArgumentsT] | None = None  # a call is parsed three times in a row

    def schema(self) -> JsonObject:
        """Shared, so never change it."""
        return _schema_of_struct(self._struct)

    def parse(self, given: JsonObject) -> ArgumentsT:
        """Raises a ToolError that lists every problem, so that one retry is enough."""
        if self._last and self._last[0] is given:
            return self._last[1]
        problems: list[str] = []
        values = _members(given, self._struct, "", problems)
        if len(problems) > _MAX_PROBLEMS:
            problems[_MAX_PROBLEMS:] = [f"and {len(problems) - _MAX_PROBLEMS} more"]
        if problems:
            raise ToolError(f"Invalid arguments: {'; '.join(problems)}")
        self._last = given, self._struct(**values)
        return self._last[1]


@cache
def _schema_of_struct(struct: type[Value]) -> JsonObject:
    return _schema(struct)


def _schema(annotation: Any) -> JsonObject:
    """Inline and fully typed: some providers take neither references nor an enum without a type."""
    kind = _bare(annotation)
    schema = msgspec.json.schema(annotation)
    schema = {key: value for key, value in schema.items() if key not in ("title", "$ref", "$defs")}
    if schema.get("maxLength", 0) >= _MOST_REPEATS:
        del schema["maxLength"]
    if _is_struct(kind):
        fields = _fields(kind)
        return schema | {
            "type": "object",
            "properties": {name: _schema(fields[name].type) for name in fields},
            "required": [name for name, field in fields.items() if field.required],
            "additionalProperties": False,
        }
    if get_origin(kind) is list:
        return schema | {"items": _schema(get_args(kind)[0])}
    if "enum" in schema:
        return schema | {"type": "string", "enum": list(get_args(kind))}
    return schema


def _members(given: JsonObject, struct: type[Value], prefix: str, problems: list[str]) -> JsonObject:
    fields, values = _fields(struct), {}
    for name in [name[:60] for name in given if name not in fields][:5]:
        problems.append(f"unknown argument {prefix + name!r}: {suggestion(name, _fields(struct))}")
    for name, field in fields.items():
        value = given.get(name)
        if value is None and field.required:
            problems.append(f"missing argument {prefix + name!r}")
        elif field.required or value is False or value not in (None, "", 0):  # how models say "the default"
            values[name] = _convert(value, field.type, prefix + name, problems)
    return values


def _convert(value: Any, annotation: Any, path: str, problems: list[str]) -> Any:
    """What it returns is of no use if it has added to `problems`."""
    kind, known = _bare(annotation), len(problems)
    value = _repaired(value, kind)
    if isinstance(value, str) and "\0" in value and MAY_HOLD_NUL not in get_args(annotation):
        problems.append(f"{path!r} must not contain a NUL byte")
    elif isinstance(value, dict) and _is_struct(kind):
        members = _members(value, kind, f"{path}.", problems)
        return kind(**members) if len(problems) == known else None
    converted = value
    if isinstance(value, list) and get_origin(kind) is list:
        [inner] = get_args(kind)
        converted = [_convert(item, inner, f"{path}[{index}]", problems) for index, item in enumerate(value)]
    if len(problems) == known:
        with suppress(msgspec.ValidationError):
            return msgspec.convert(converted, annotation, strict=False)
        problems.append(f"{path!r} must be {_expectation(annotation)}, not {value!r:.60}")
    return None


def _repaired(value: Any, kind: Any) -> Any:
    """Undo the slips that have only one reading."""
    if type(value) is int and kind is str:
        return str(value)
    if not isinstance(value, str):
        return value
    value = well_formed(value)
    if get_origin(kind) is list:
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(value, type=list)  # encoded twice
    return value


def _expectation(annotation: Any) -> str:
    """Also names the bounds that a model is not shown."""
    schema = msgspec.json.schema(annotation) | _schema(annotation)
    if "enum" in schema:
        return f"one of {', '.join(schema['enum'])}"
    if "properties" in schema:
        return f"an object with {', '.join(schema['properties'])}"
    limits = " and ".join(text.format(schema[key]) for key, text in _LIMITS.items() if key in schema)
    return _EXPECTED[schema["type"]] + (f" of {limits}" if limits else "")


def _bare(annotation: Any) -> Any:
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


def _is_struct(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Value)


@cache
def _fields(struct: type[Value]) -> dict[str, FieldInfo]:
    return {field.name: field for field in msgspec.structs.fields(struct)}
