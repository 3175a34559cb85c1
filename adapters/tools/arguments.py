"""One struct per tool gives both the schema that the model sees and the checks on what it sends."""

from typing import Annotated, Any, Generic, TypeVar, get_args

import msgspec
from msgspec import Meta
from msgspec.structs import FieldInfo

from ports.errors import suggestion
from ports.tools import ToolError
from ports.values import JsonObject, Value, well_formed

ArgumentsT = TypeVar("ArgumentsT", bound=Value)

UNADVERTISED = Meta(title="unadvertised")  # accepted, but left out of the schema
MAY_HOLD_NUL = Meta(title="file content")  # any other string is bound for a system call

FilePath = Annotated[str, Meta(description="Absolute, or relative to the working directory")]

_EXPECTED = {
    "string": "a string",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}


class Signature(Generic[ArgumentsT]):
    def __init__(self, struct: type[ArgumentsT]) -> None:
        self._struct = struct
        self._fields = {field.name: field for field in msgspec.structs.fields(struct)}
        self._advertised = [name for name, field in self._fields.items() if not _marked(field, UNADVERTISED)]

    def schema(self) -> JsonObject:
        return {
            "type": "object",
            "properties": {name: _property(self._fields[name]) for name in self._advertised},
            "required": [name for name, field in self._fields.items() if field.required],
            "additionalProperties": False,
        }

    def parse(self, given: JsonObject) -> ArgumentsT:
        """Raises a ToolError that lists every problem, so that one retry is enough."""
        problems = [
            f"unknown argument {name[:60]!r}: {suggestion(name[:60], self._advertised)}"
            for name in [name for name in given if name not in self._fields][:5]
        ]
        values = {}
        for name, field in self._fields.items():
            value = given.get(name)
            if value is None and field.required:
                problems.append(f"missing argument {name!r}")
            elif field.required or value not in (None, "", 0):  # how models say "the default"
                try:
                    values[name] = _convert(value, field)
                except ValueError as error:
                    problems.append(f"{name!r} {error}")
        if problems:
            raise ToolError(f"Invalid arguments: {'; '.join(problems)}")
        return self._struct(**values)


def _marked(field: FieldInfo, mark: Meta) -> bool:
    return mark in get_args(field.type)


def _property(field: FieldInfo) -> JsonObject:
    return {key: value for key, value in msgspec.json.schema(field.type).items() if key != "title"}


def _convert(value: Any, field: FieldInfo) -> Any:
    if type(value) is int and get_args(field.type)[0] is str:
        value = str(value)
    if isinstance(value, str):
        value = well_formed(value)
        if "\0" in value and not _marked(field, MAY_HOLD_NUL):
            raise ValueError("must not contain a NUL byte")
    try:
        return msgspec.convert(value, field.type, strict=False)
    except msgspec.ValidationError:
        raise ValueError(f"must be {_expectation(_property(field))}, not {value!r:.60}") from None


def _expectation(schema: JsonObject) -> str:
    bounds = {"minimum": "at least {}", "maximum": "at most {}", "maxLength": "at most {} characters"}
    limits = " and ".join(text.format(schema[key]) for key, text in bounds.items() if key in schema)
    return _EXPECTED[schema["type"]] + (f" of {limits}" if limits else "")
