"""Tool schemas in the subset of JSON Schema that every API accepts.

The result may allow more than the original. That is safe, since tools validate their own arguments.
"""

from typing import Any

from adapters.models.wire_json import Unusable, storable
from ports.values import JsonObject

_UNIONS = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_ROOT = frozenset((*_UNIONS, "$ref", "not", "enum", "const"))
_HOLDS_SCHEMAS = frozenset(
    (*_UNIONS, "items", "prefixItems", "additionalProperties", "contains", "not", "if", "then", "else")
)
_HOLDS_NAMED_SCHEMAS = frozenset(
    ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
)


def portable_schema(schema: JsonObject) -> JsonObject:
    """Raises Unusable if the schema cannot describe an object of arguments."""
    try:
        root = _repaired(storable(schema))
        flat = _flattened(root, root, set())
    except (AttributeError, LookupError, TypeError):
        raise Unusable("it is not valid JSON Schema") from None
    if flat is None:
        raise Unusable("it does not describe an object")
    return flat


def _repaired(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_repaired(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    result = {}
    for keyword, value in schema.items():
        if keyword in _HOLDS_NAMED_SCHEMAS:
            result[keyword] = {name: _repaired(inner) for name, inner in (value or {}).items()}
        elif keyword != "$schema":
            result[keyword] = _repaired(value) if keyword in _HOLDS_SCHEMAS else value
    if _allows(result, "array") and not isinstance(result.get("items"), dict):
        positions = result.get("items")
        result["items"] = {"anyOf": positions} if positions and isinstance(positions, list) else {}
    return result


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
        raise Unusable("it refers to another document")
    found: Any = root
    for step in path:
        found = found[step.replace("~1", "/").replace("~0", "~")]
    return found
