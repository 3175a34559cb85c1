"""The answer port, on the jsonschema library."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from anyio import to_thread

from ports.answers import Mismatch
from ports.errors import UsageError
from ports.values import JsonObject

_FENCED = re.compile(r"^```[A-Za-z]*[ \t]*\r?\n(.*?)^```", re.DOTALL | re.MULTILINE)
_SHOWN_ERRORS = 8
_ERROR_LENGTH = 300
_ASK_AGAIN = "Reply again with only the JSON value."


class JsonSchemaReader:
    async def check_schema(self, schema: JsonObject) -> None:
        await to_thread.run_sync(_check, schema)

    async def read(self, text: str, schema: JsonObject) -> Any:
        return await to_thread.run_sync(_read, text, schema)


def _check(schema: JsonObject) -> None:
    from jsonschema import SchemaError
    from jsonschema_specifications import REGISTRY
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    if not isinstance(schema.get("$schema", ""), str):
        raise UsageError("the schema is not valid JSON Schema: $schema must be a URI")
    try:
        _validator_class(schema).check_schema(schema)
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
    if isinstance(resource.contents, dict) and isinstance(reference := resource.contents.get("$ref"), str):
        resolver.lookup(reference)
    for inner in resource.subresources():
        _resolve_references(inner, resolver.in_subresource(inner))


def _read(text: str, schema: JsonObject) -> Any:
    from referencing import Registry

    value = _parse(text)
    # The default registry would fetch a remote $ref.
    errors = _validator_class(schema)(schema, registry=Registry()).iter_errors(value)
    try:
        shown = [f"- {e.json_path}: {_shorten(e.message)}" for e in itertools.islice(errors, _SHOWN_ERRORS)]
    except RecursionError:
        shown = ["- $: nested too deeply to check"]
    if shown:
        raise Mismatch("\n".join(["The answer does not fit the schema:", *shown, _ASK_AGAIN]))
    return value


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


def _shorten(message: str) -> str:
    """The message starts with the offending value and ends with the rule, so the middle goes."""
    half = _ERROR_LENGTH // 2
    return message if len(message) <= _ERROR_LENGTH else f"{message[:half]} ... {message[-half:]}"


def _validator_class(schema: JsonObject) -> Any:
    from jsonschema import Draft202012Validator, validators

    return validators.validator_for(schema, default=Draft202012Validator)
