"""Reading a request and writing its answer, as JSON-RPC has them."""

import re
from typing import TypeVar

import msgspec
import structlog

from agentd.rpc import protocol
from agentd.rpc.protocol import ErrorKind
from agentd.service.requests import Request
from ports.errors import UsageError, suggestion
from ports.values import JsonObject, is_deeper_than, well_formed

log = structlog.get_logger()

R = TypeVar("R", bound=Request)

_UNKNOWN_FIELD = re.compile(r"Object contains unknown field `(.*?)`(?: - at `\$\.(\w+).*`)?", re.DOTALL)
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_LONGEST_MESSAGE = 2000


class Refusal(Exception):
    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def parse(line: bytes) -> JsonObject:
    try:
        message = msgspec.json.decode(line)
    except (ValueError, RecursionError) as error:
        hint = "; check for an unpaired surrogate" if _SURROGATE.search(line) else ""
        raise Refusal(
            protocol.PARSE_ERROR, f"send one JSON object per line, in UTF-8: {error}{hint}"
        ) from None
    if not isinstance(message, dict):
        raise Refusal(protocol.INVALID_REQUEST, "a line must hold one JSON object; batches are not supported")
    if not isinstance(message.get("id"), str | int | float | None):
        raise Refusal(protocol.INVALID_REQUEST, "id must be a string or a number")
    return message


def method_and_params(message: JsonObject) -> tuple[str, Request]:
    method, params = message.get("method"), message.get("params")
    if message.get("jsonrpc") != "2.0" or not isinstance(method, str):
        raise Refusal(protocol.INVALID_REQUEST, 'a request needs "jsonrpc": "2.0" and a "method"')
    if method not in protocol.METHODS:
        hint = suggestion(method[:100], protocol.METHODS)
        raise Refusal(protocol.UNKNOWN_METHOD, f"unknown method {method[:100]!r}; {hint}")
    return method, convert({} if params in (None, []) else params, protocol.METHODS[method].params, method)


def convert(params: object, kind: type[R], method: str) -> R:
    if is_deeper_than(params, protocol.DEEPEST_NESTING):
        raise UsageError(f"{method}: the parameters are nested more than {protocol.DEEPEST_NESTING} deep")
    if isinstance(params, dict):  # null means "not given", as clients in many languages send it
        params = {name: value for name, value in params.items() if value is not None}
    try:
        return msgspec.convert(params, kind)
    except msgspec.ValidationError as error:
        hint = ""
        if (unknown := _UNKNOWN_FIELD.fullmatch(str(error))) and not unknown[2]:
            hint = f"; {suggestion(unknown[1][:100], kind.__struct_fields__)}"
        raise UsageError(f"{method}: {error}{hint or '; `agentd schema` describes the parameters'}") from None


def response(request_id: object, result: object) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def error_response(request_id: object, error: Exception) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request_id, "error": describe(error)}


def notification(method: str, params: object) -> JsonObject:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def describe(error: Exception) -> JsonObject:
    kind = next((kind for cls, kind in protocol.SERVICE_ERRORS.items() if isinstance(error, cls)), None)
    kind, message = error.kind if isinstance(error, Refusal) else kind, str(error)
    if kind is None:
        log.error("request failed", exc_info=error)
        kind, message = protocol.INTERNAL_ERROR, f"internal error ({type(error).__name__}); see agentd's log"
    data = {"kind": kind.name, "retryable": kind.retryable}
    return {"code": kind.code, "message": well_formed(message[:_LONGEST_MESSAGE]), "data": data}
