"""Errors and rules that OpenAI's two APIs have in common."""

import re

from agentd.testing.dialect import Dialect
from agentd.testing.failure import Cause, Failure
from agentd.testing.images import is_image_url
from agentd.testing.request import Request
from agentd.testing.schemas import has_type, root_union, subschemas
from agentd.testing.shape import Misshapen, Node, bracketed, names
from ports.script import tokens_in
from ports.values import JsonObject

PARAMETERS = names("""
    model stream stream_options tools tool_choice parallel_tool_calls temperature top_p top_logprobs store
    metadata moderation prompt_cache_key prompt_cache_options prompt_cache_retention safety_identifier
    service_tier user
""")
_EFFORTS = names("none minimal low medium high xhigh max")
_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class OpenAiDialect(Dialect):
    base_path = "/v1"

    def misshapen(self, error: Misshapen) -> Failure:
        place = bracketed(error.path)
        message, code = {
            "unknown": (f"Unknown parameter: '{place}'.", "unknown_parameter"),
            "missing": (f"Missing required parameter: '{place}'.", "missing_required_parameter"),
            "type": (f"Invalid type for '{place}': expected {error.expected}.", "invalid_type"),
            "value": (f"Invalid '{place}': expected {error.expected}.", "invalid_value"),
        }[error.problem]
        return Failure(message, code=code, param=place)

    def failure(self, cause: Cause, request: Request, window: int) -> Failure:
        match cause:
            case "auth":
                return Failure("Incorrect API key provided.", 401, "invalid_api_key")
            case "model_not_found":
                message = f"The model `{request.model}` does not exist or you do not have access to it."
                return Failure(message, 404, "model_not_found")
            case "overflow":
                message = (
                    f"This model's maximum context length is {window} tokens. "
                    f"However, your messages resulted in {tokens_in(request.size)} tokens."
                )
                return Failure(message, code="context_length_exceeded", param="messages")
            case "quota":
                message = "You exceeded your current quota, please check your plan and billing details."
                return Failure(message, 429, "insufficient_quota")
            case "overloaded":
                return Failure("The server is overloaded. Please try again later.", 503, "server_error")
            case "stale_signature":
                return unverifiable_reasoning()

    def error_body(self, failure: Failure) -> object:
        return {"error": error_object(failure)}


def unverifiable_reasoning() -> Failure:
    return Failure("The encrypted content could not be verified.", code="invalid_encrypted_content")


def error_code(failure: Failure) -> str | None:
    return failure.code or {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(failure.status)


def error_object(failure: Failure) -> JsonObject:
    if failure.code == "insufficient_quota":
        kind = failure.code
    elif failure.status == 429:
        kind = "requests"
    else:
        kind = "server_error" if failure.status >= 500 else "invalid_request_error"
    fields = {"message": failure.message, "type": kind, "param": failure.param, "code": error_code(failure)}
    return fields | failure.extra


def check_parameters(body: Node, own: frozenset[str], flavors: frozenset[str] | None, effort: Node) -> None:
    if flavors is not None:
        body.only(PARAMETERS | own | flavors)
    body["model"].string()
    body["temperature"].within(0, 2)
    body["top_p"].within(0, 1)
    if effort:
        effort.one_of(_EFFORTS)
        if body["model"].value.startswith(("gpt-3", "gpt-4")):
            place = bracketed(effort.path)
            message = f"Unsupported parameter: '{place}' is not supported with this model."
            raise Failure(message, code="unsupported_parameter", param=place)
    if body["stream_options"] and body["stream_options"].object() and not body["stream"].value:
        message = "The 'stream_options' parameter is only allowed when 'stream' is enabled."
        raise Failure(message, param="stream_options")


def check_name(name: Node) -> None:
    name.expect(_NAME.fullmatch(name.string()), "at most 64 characters that match '^[a-zA-Z0-9_-]+$'")


def check_image_url(url: Node) -> None:
    url.expect(is_image_url(url.string()), "a URL, or a base64-encoded data URL with an image MIME type")


def check_function(function: Node) -> None:
    check_name(function["name"])
    parameters = function["parameters"]
    if parameters and (problem := _schema_problem(parameters.object(), function["strict"].value is True)):
        message = f"Invalid schema for function '{function['name'].value}': {problem}"
        raise Failure(message, code="invalid_function_parameters", param=bracketed(parameters.path))


def _schema_problem(root: JsonObject, strict: bool) -> str | None:
    if root_union(root) or root.get("type", "object") != "object":
        return "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf' at the top level."
    for path, schema in subschemas(root):
        if has_type(schema, "array") and "items" not in schema:
            return f"In context={path}, array schema missing items."
        if strict and has_type(schema, "object"):
            if schema.get("additionalProperties") is not False:
                return (
                    f"In context={path}, 'additionalProperties' is required to be supplied and to be false."
                )
            required = [name.value for name in Node(schema, path)["required"]]
            properties = Node(schema.get("properties", {}), path).object()
            if missing := [name for name in properties if name not in required]:
                return f"In context={path}, 'required' must include every property. Missing '{missing[0]}'."
    return None
