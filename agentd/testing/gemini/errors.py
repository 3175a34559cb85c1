"""Google's errors."""

from agentd.testing.failure import Cause, Failure
from agentd.testing.request import Request
from agentd.testing.shape import Misshapen, Path, bracketed
from ports.script import tokens_in
from ports.values import JsonObject

CORRUPTED_SIGNATURE = "Corrupted thought signature."

_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    409: "ABORTED",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    504: "DEADLINE_EXCEEDED",
}


def invalid(path: Path, message: str) -> Failure:
    return Failure(f"* GenerateContentRequest.{bracketed(path)}: {message}")


def misshapen(error: Misshapen) -> Failure:
    if error.problem == "unknown":
        place = f"\"{error.path[-1]}\" at '{bracketed(error.path[:-1])}'"
        return Failure(f"Invalid JSON payload received. Unknown name {place}: Cannot find field.")
    if error.problem == "missing":
        return invalid(error.path, "required field is not specified.")
    return Failure(f"Invalid value at '{bracketed(error.path)}': expected {error.expected}.")


def failure(cause: Cause, request: Request, window: int) -> Failure:
    match cause:
        case "auth":
            info = _detail("ErrorInfo", reason="API_KEY_INVALID", domain="googleapis.com")
            return Failure("API key not valid. Please pass a valid API key.", extra={"details": [info]})
        case "model_not_found":
            return Failure(f"models/{request.model} is not found for API version v1beta.", 404)
        case "overflow":
            count = f"The input token count ({tokens_in(request.size)})"
            return Failure(f"{count} exceeds the maximum number of tokens allowed ({window}).")
        case "quota":
            # The short delay is real, and misleading: only the quota's id shows that it is a daily one.
            spent = _detail(
                "QuotaFailure", violations=[{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]
            )
            message = "You exceeded your current quota, please check your plan and billing details."
            return Failure(message, 429, retry_after=30, extra={"details": [spent]})
        case "overloaded":
            return Failure("The model is overloaded. Please try again later.", 503)
        case "stale_signature":
            return Failure(CORRUPTED_SIGNATURE)


def body(failure: Failure) -> JsonObject:
    general = "UNAVAILABLE" if failure.status >= 500 else "INVALID_ARGUMENT"
    status = failure.code or _STATUSES.get(failure.status, general)
    error = {"code": failure.status, "message": failure.message, "status": status, **failure.extra}
    if failure.retry_after is not None:
        delay = f"{failure.retry_after:f}".rstrip("0").rstrip(".")
        error["details"] = [*error.get("details", ()), _detail("RetryInfo", retryDelay=f"{delay}s")]
    return {"error": error}


def _detail(kind: str, **fields: object) -> JsonObject:
    return {"@type": f"type.googleapis.com/google.rpc.{kind}", **fields}
