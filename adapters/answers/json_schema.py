"""The answer port, on the jsonschema library."""

import os
import re
import signal
import sys
from collections.abc import Iterator
from typing import Any

import anyio
import msgspec
from anyio import to_thread

from adapters.answers import validation
from ports.answers import Mismatch
from ports.errors import UsageError
from ports.values import JsonObject

_FENCED = re.compile(r"^```[A-Za-z]*[ \t]*\r?\n(.*?)^```", re.DOTALL | re.MULTILINE)
_ASK_AGAIN = "Reply again with only the JSON value."


class JsonSchemaReader:
    async def check_schema(self, schema: JsonObject) -> None:
        await to_thread.run_sync(check_schema, schema)

    async def read(self, text: str, schema: JsonObject) -> Any:
        value = await to_thread.run_sync(_parse, text)
        if b'"pattern' in msgspec.json.encode(schema):
            problems = await _problems_from_child(value, schema)
        else:
            problems = await to_thread.run_sync(validation.problems, value, schema)
        if problems:
            raise Mismatch("\n".join(["The answer does not fit the schema:", *problems, _ASK_AGAIN]))
        return value


async def _problems_from_child(value: Any, schema: JsonObject) -> list[str]:
    """A pattern can backtrack for ever on the model's text, and would hold the GIL while it did."""
    child = await anyio.run_process(
        [sys.executable, "-P", validation.__file__],
        input=msgspec.json.encode([value, schema]),
        env={name: os.environ[name] for name in ("HOME", "PYTHONPATH") if name in os.environ},
        start_new_session=True,
        check=False,
    )
    if child.returncode == -signal.SIGVTALRM:
        return ["- a string took too long to hold against its pattern; make it shorter and exact"]
    child.check_returncode()
    return msgspec.json.decode(child.stdout, type=list[str])


def check_schema(schema: JsonObject) -> None:
    from jsonschema import SchemaError
    from jsonschema_specifications import REGISTRY
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    if not isinstance(schema.get("$schema", ""), str):
        raise UsageError("the schema is not valid JSON Schema: $schema must be a URI")
    try:
        validation.validator_class(schema).check_schema(schema)
        resource = DRAFT202012.detect(schema).create_resource(schema)
        _resolve_references(resource, REGISTRY.resolver_with_root(resource))
    except SchemaError as error:
        raise UsageError(
            f"the schema is not valid JSON Schema at {error.json_path}: {error.message}"
        ) from None
    except Unresolvable as error:
        raise UsageError(
            f"the schema's $ref {error.ref!r} is not inside it; nothing is fetched, so inline it"
        ) from None
    except (ValueError, RecursionError) as error:  # a malformed URI, or too deep
        raise UsageError(f"the schema cannot be used: {error}") from None


def _resolve_references(resource: Any, resolver: Any) -> None:
    for keyword in ("$ref", "$dynamicRef") if isinstance(resource.contents, dict) else ():
        if isinstance(reference := resource.contents.get(keyword), str):
            resolver.lookup(reference)
    for inner in resource.subresources():
        _resolve_references(inner, resolver.in_subresource(inner))


def _parse(text: str) -> Any:
    problems = []
    for candidate in _candidates(text):
        try:
            return msgspec.json.decode(candidate)
        except (msgspec.DecodeError, RecursionError) as error:
            problems.append(error)
    raise Mismatch(f"The answer is not JSON ({problems[-1]}). {_ASK_AGAIN}")


def _candidates(text: str) -> Iterator[str]:
    yield text
    # With several code blocks, which one is the answer would be a guess.
    if len(blocks := _FENCED.findall(text)) == 1:
        yield blocks[0]
