"""Tool schemas in the subset of JSON Schema that every API accepts.

The result may allow more than the original. That is safe, since tools validate their own arguments.
"""

import re
from typing import Any
from urllib.parse import unquote

from ports.values import JsonObject

_UNIONS = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_ROOT = frozenset((*_UNIONS, "$ref", "not", "enum", "const"))
_HOLDS_SCHEMAS = frozenset(
    (*_UNIONS, "items", "prefixItems", "additionalProperties", "contains", "not", "if", "then", "else")
)
_HOLDS_NAMED_SCHEMAS = frozenset(
    ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
)
_KEY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")  # Anthropic refuses a request with any other property
_TYPES = {
    spelling: spellings.split()[0]
    for spellings in (
        "string str text",
        "integer int int32 int64 long",
        "number float double decimal",
        "boolean bool",
        "array list tuple",
        "object dict map",
        "null none",
    )
    for spelling in spellings.split()
}


def can_be_listed(schema: JsonObject) -> bool:
    """Whether every API takes its plain form. Keys cannot be repaired, since calls would use the new ones."""
    try:
        return all(map(_KEY.fullmatch, plain_schema(schema)["properties"]))
    except ValueError:
        return False


def plain_schema(schema: JsonObject) -> JsonObject:
    """Its depth must be bounded. Raises ValueError if it cannot describe an object of arguments."""
    try:
        root = _repaired(schema, schema)
        if "$ref" in schema:
            _referenced(schema["$ref"], root)  # without it, nothing would be known of the arguments
        flat = _flattened(root, root, set())
    except (AttributeError, LookupError, TypeError, RecursionError):
        raise ValueError("it is not valid JSON Schema") from None
    if flat is None:
        raise ValueError("it does not describe an object")
    return flat


def _repaired(schema: Any, root: JsonObject) -> Any:
    if isinstance(schema, list):
        return [_repaired(item, root) for item in schema]
    if not isinstance(schema, dict):
        return schema
    result: JsonObject = {}
    for keyword, value in schema.items():
        if keyword in _HOLDS_NAMED_SCHEMAS:
            result[keyword] = {name: _repaired(inner, root) for name, inner in (value or {}).items()}
        elif keyword == "type":
            result |= _known_type(value)
        elif keyword == "required":
            result |= {keyword: value} if isinstance(value, list) else {}
        elif keyword != "$schema" and (keyword != "$ref" or _leads_somewhere(value, root)):
            result[keyword] = _repaired(value, root) if keyword in _HOLDS_SCHEMAS else value
    properties = (schema.get("properties") or {}).items()
    if marked := [name for name, one in properties if isinstance(one, dict) and one.get("required") is True]:
        result["required"] = list(dict.fromkeys((*result.get("required", ()), *marked)))
    if _allows(result, "array") and not isinstance(result.get("items"), dict):
        positions = result.get("items")
        result["items"] = {"anyOf": positions} if positions and isinstance(positions, list) else {}
    return result


def _known_type(declared: Any) -> JsonObject:
    """Nothing, which allows any value, if it names a type that is not known."""
    names = declared if isinstance(declared, list) else [declared]
    kinds = list(dict.fromkeys(_TYPES.get(str(name).lower()) for name in names))
    if not declared or None in kinds:
        return {}
    return {"type": kinds if isinstance(declared, list) else kinds[0]}


def _leads_somewhere(reference: Any, root: JsonObject) -> bool:
    try:
        return isinstance(_referenced(reference, root), dict | bool)
    except (AttributeError, LookupError, TypeError, ValueError):
        return False


def _allows(schema: JsonObject, kind: str) -> bool:
    declared = schema.get("type")
    return declared == kind or (isinstance(declared, list) and kind in declared)


def _flattened(schema: Any, root: JsonObject, followed: set[str]) -> JsonObject | None:
    """One object with the properties of every branch, requiring what all of them require."""
    if not isinstance(schema, dict) or ("type" in schema and not _allows(schema, "object")):
        return None
    properties = dict(schema.get("properties", {}))
    required = list(schema.get("required") or ())
    groups = [[branch] for branch in schema.get("allOf", ())]
    groups += [schema[keyword] for keyword in ("anyOf", "oneOf") if keyword in schema]
    if "$ref" in schema and schema["$ref"] not in followed:
        followed.add(schema["$ref"])
        groups.append([_referenced(schema["$ref"], root)])
    flat = {keyword: value for keyword, value in schema.items() if keyword not in _REFUSED_AT_ROOT}
    for group in groups:
        branches = [found for branch in group if (found := _flattened(branch, root, followed)) is not None]
        if not branches:
            return None
        for name in dict.fromkeys(name for branch in branches for name in branch["properties"]):
            forms = [branch["properties"][name] for branch in branches if name in branch["properties"]]
            properties.setdefault(name, forms[0] if forms.count(forms[0]) == len(forms) else {"anyOf": forms})
        demands = [branch.get("required", ()) for branch in branches]
        required += [name for name in demands[0] if all(name in demand for demand in demands)]
    flat |= {"type": "object", "properties": properties}
    if required:
        flat["required"] = list(dict.fromkeys(required))
    return flat


def _referenced(reference: str, root: JsonObject) -> Any:
    anchor, *path = reference.split("/")
    if anchor != "#":
        raise ValueError("it refers to another document")
    found: Any = root
    for step in path:
        key = unquote(step).replace("~1", "/").replace("~0", "~")
        found = found[int(key) if isinstance(found, list) else key]
    return found
