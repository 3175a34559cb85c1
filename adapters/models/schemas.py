"""Tool schemas as they are sent."""

from adapters.common.schemas import plain_schema
from adapters.models.wire_json import Unusable, storable
from ports.values import JsonObject


def portable_schema(schema: JsonObject) -> JsonObject:
    """Raises Unusable if the schema cannot describe an object of arguments."""
    try:
        return plain_schema(storable(schema))
    except ValueError as problem:
        raise Unusable(str(problem)) from None
