"""The JSON Schema of the socket protocol and of the journal's events."""

import msgspec

from agentd.rpc.protocol import METHODS, NOTIFICATIONS, PROTOCOL_VERSION
from ports.records import EVENT_TYPES
from ports.values import JsonObject


def protocol_schema() -> JsonObject:
    signatures = (kind for signature in METHODS.values() for kind in signature)
    kinds = list(dict.fromkeys([*signatures, *NOTIFICATIONS.values(), *EVENT_TYPES.values()]))
    schemas, definitions = msgspec.json.schema_components(kinds)
    reference = dict(zip(kinds, schemas, strict=True))
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "agentd socket protocol",
        "description": "A request. Results, notifications and events' data are listed beside it.",
        "protocol": PROTOCOL_VERSION,
        "type": "object",
        "required": ["jsonrpc", "method"],
        "properties": {"jsonrpc": {"const": "2.0"}, "id": {"type": ["string", "number", "null"]}},
        "oneOf": [
            {"properties": {"method": {"const": name}, "params": reference[signature.params]}}
            for name, signature in METHODS.items()
        ],
        "results": {name: reference[signature.result] for name, signature in METHODS.items()},
        "notifications": {name: reference[kind] for name, kind in NOTIFICATIONS.items()},
        "events": {name: reference[kind] for name, kind in EVENT_TYPES.items()},
        "$defs": definitions,
    }
