"""A type as the JSON or TOML that it stands for: a line for each field, by path and not by class name."""

import datetime
import json
import types
from collections import abc
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
from pydantic import BaseModel, JsonValue

from ports.messages import AssistantMessage, ToolResults, UserMessage
from ports.turns import Result
from ports.usage import Usage
from tests.surface.facts import default, line

# Outputs name these, and result.txt and events.txt spell them out once.
SHARED = {
    Result: "<result>",
    Usage: "<usage>",
    UserMessage: "<user>",
    AssistantMessage: "<assistant>",
    ToolResults: "<tool>",
}
_PLAIN = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
    Any: "any",
    object: "any",
    JsonValue: "any",
    bytes: "base64",
    msgspec.Raw: "any",
    msgspec.UnsetType: "absent",
    datetime.datetime: "time",
    datetime.date: "date",
}


def shape(key, kind, role, *, required=False, absent=False, within=()):
    """`role` is "input", "output", or "stored", which is an output that later versions must also read."""
    alternatives, nested = ["absent"] * absent, []
    for one, constraints in _alternatives(kind):
        origin, arguments = get_origin(one), get_args(one)
        bounds = _bounds(constraints) if role == "input" else ""
        if origin is Literal:
            alternatives += map(json.dumps, arguments)
        elif origin in (list, tuple, set, frozenset, abc.Sequence):
            alternatives.append(f"list{bounds}")
            items = tuple(item for item in arguments if item is not ...)
            nested += shape(f"{key}[]", Union[items], role, within=within)  # noqa: UP007
        elif origin in (dict, abc.Mapping):
            alternatives.append(f"map{bounds}")
            if arguments[1] not in (Any, JsonValue):
                nested += shape(f"{key}.*", arguments[1], role, within=within)
        elif one in _PLAIN:
            alternatives.append(_PLAIN[one] + bounds * (one is not type(None)))
        elif one in SHARED and role != "input" and key != SHARED[one]:
            alternatives.append(SHARED[one])
        elif one in within:
            alternatives.append("recursive")
        else:
            alternatives.append("object")
            nested += _members(key, one, role, (*within, one))
    return [line(key, alternatives, output=role != "input", required=required and role != "output"), *nested]


def _alternatives(kind, constraints=()):
    if get_origin(kind) is Annotated:
        inner, *notes = get_args(kind)
        own = [one for note in notes for one in getattr(note, "metadata", [note])]
        return _alternatives(inner, (*constraints, *own))
    if get_origin(kind) in (Union, types.UnionType):
        return [one for member in get_args(kind) for one in _alternatives(member, constraints)]
    return [(kind, constraints)]


def _bounds(constraints):
    """pydantic and msgspec give them the same names."""
    forms = {"ge": "[{}", "min_length": "[{}", "gt": "({}", "le": "{}]", "max_length": "{}]", "lt": "{})"}
    ends = [
        form.format(value)
        for one in constraints
        for name, form in forms.items()
        if (value := getattr(one, name, None)) is not None
    ]
    low = next((end for end in ends if end[0] in "[("), "[-inf")
    high = next((end for end in ends if end[-1] in "])"), "inf]")
    return f"{low},{high}" if ends else ""


def _default(key, kind, value, role):
    is_choice = any(one is bool or get_origin(one) is Literal for one, _ in _alternatives(kind))
    return default(key, value) if is_choice and role == "input" else []


def _members(key, kind, role, within):
    if issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            path = f"{key}.{field.alias or name}"
            whole = Annotated[field.annotation, field]
            yield from shape(path, whole, role, required=field.is_required(), within=within)
            yield from _default(path, whole, field.default, role)
        return
    config = kind.__struct_config__
    if config.tag:
        key = key if key in SHARED.values() else f"{key}({config.tag})"
        yield from shape(f"{key}.{config.tag_field}", Literal[config.tag], role)
    for field in msgspec.structs.fields(kind):
        absent = role != "input" and config.omit_defaults and not field.required
        path = f"{key}.{field.encode_name}"
        yield from shape(path, field.type, role, required=field.required, absent=absent, within=within)
        yield from _default(path, field.type, field.default, role)
