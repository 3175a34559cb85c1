"""What the providers demand of a tool's JSON Schema."""

from collections.abc import Iterator

from agentd.testing.shape import Path
from ports.values import JsonObject

_UNIONS = ("anyOf", "oneOf", "allOf")


def root_union(schema: JsonObject) -> bool:
    return any(keyword in schema for keyword in _UNIONS)


def has_type(schema: JsonObject, name: str) -> bool:
    declared = schema.get("type")
    return any(str(each).lower() == name for each in (declared if isinstance(declared, list) else [declared]))


def subschemas(schema: object, path: Path = ()) -> Iterator[tuple[Path, JsonObject]]:
    """Every schema in `schema`, itself included. Defaults and examples are data, and are left out."""
    if isinstance(schema, list):
        for index, member in enumerate(schema):
            yield from subschemas(member, (*path, index))
    elif isinstance(schema, dict):
        yield path, schema
        for keyword in ("items", "prefixItems", "additionalProperties", "any_of", *_UNIONS):
            yield from subschemas(schema.get(keyword), (*path, keyword))
        for keyword in ("properties", "patternProperties", "$defs", "definitions"):
            if isinstance(members := schema.get(keyword), dict):
                for name, member in members.items():
                    yield from subschemas(member, (*path, keyword, name))
