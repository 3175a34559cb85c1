"""What Gemini demands of function declarations."""

import re

from agentd.testing.gemini.errors import invalid
from agentd.testing.gemini.proto import message, repeated
from agentd.testing.schemas import has_type, subschemas
from agentd.testing.shape import Node, names

_TOOL_FIELDS = names("""
    functionDeclarations googleSearch googleSearchRetrieval googleMaps codeExecution urlContext computerUse
    fileSearch mcpServers
""")
_FUNCTION_FIELDS = names(
    "name description parameters parametersJsonSchema response responseJsonSchema behavior"
)
_OPENAPI_KEYWORDS = names("""
    type format title description nullable enum items minItems maxItems properties required minProperties
    maxProperties minLength maxLength pattern example anyOf propertyOrdering default minimum maximum
""")
_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}")


def check_tools(tools: Node) -> None:
    seen = set()
    for tool in repeated(tools, _TOOL_FIELDS):
        for function in repeated(tool["functionDeclarations"], _FUNCTION_FIELDS):
            if not _NAME.fullmatch(name := function["name"].string()):
                raise invalid(function["name"].path, f"Invalid function name. Must match {_NAME.pattern}")
            if name in seen:
                raise invalid(function.path, f"Duplicate function declaration found: {name}")
            seen.add(name)
            if function["parameters"] and function["parametersJsonSchema"]:
                raise invalid(function.path, "parameters and parameters_json_schema are mutually exclusive.")
            _check_openapi_schema(function["parameters"])


def _check_openapi_schema(root: Node) -> None:
    for path, schema in subschemas(root.value, root.path):
        if kind := message(Node(schema, path), _OPENAPI_KEYWORDS)["type"]:
            kind.string()
        if has_type(schema, "array") and "items" not in schema:
            raise invalid((*path, "items"), "missing field.")
