"""Anthropic's errors."""

import secrets

from agentd.testing.failure import Cause, Failure
from agentd.testing.request import Request
from agentd.testing.shape import Misshapen, Path, dotted
from ports.script import tokens_in
from ports.values import JsonObject

INVALID_SIGNATURE = "Invalid `signature` in `thinking` block"

_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def invalid(path: Path, message: str) -> Failure:
    return Failure(f"{dotted(path)}: {message}")


def misshapen(error: Misshapen) -> Failure:
    message = {
        "unknown": "Extra inputs are not permitted",
        "missing": "Field required",
        "type": f"Input should be a valid {error.expected}",
        "value": f"Input should be {error.expected}",
    }[error.problem]
    return invalid(error.path, message)


def failure(cause: Cause, request: Request, window: int) -> Failure:
    return {
        "auth": Failure("invalid x-api-key", 401),
        "model_not_found": Failure(f"model: {request.model}", 404),
        "overflow": Failure(f"prompt is too long: {tokens_in(request.size)} tokens > {window} maximum"),
        "quota": Failure("Your credit balance is too low to access the Anthropic API."),
        "overloaded": Failure("Overloaded", 529),
        "stale_signature": invalid(("messages", 1, "content", 0), INVALID_SIGNATURE),
    }[cause]


def body(failure: Failure) -> JsonObject:
    general = "api_error" if failure.status >= 500 else "invalid_request_error"
    error = {"type": failure.code or _TYPES.get(failure.status, general), "message": failure.message}
    return {"type": "error", "error": error, "request_id": f"req_{secrets.token_hex(12)}"}
