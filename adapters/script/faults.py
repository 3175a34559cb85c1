"""The error that a real model adapter would raise for a scripted reply."""

from ports.model import ModelError, ModelErrorKind
from ports.script import Fault, ScriptedError, ScriptedReply

_BY_FAULT: dict[Fault, ModelErrorKind] = {
    "overloaded": "unavailable",
    "drop": "unavailable",
    "no_end": "unavailable",
    "stall": "timeout",
    "empty": "empty_reply",
    "overflow": "context_overflow",
    "quota": "quota",
    "stale_signature": "stale_signature",
    "malformed_call": "bad_generation",
}
_BY_CODE: dict[str | None, ModelErrorKind] = {
    "insufficient_quota": "quota",
    "context_length_exceeded": "context_overflow",
    "invalid_encrypted_content": "stale_signature",
    "tool_use_failed": "bad_generation",
    "model_not_found": "model_not_found",
}
_BY_STATUS: dict[int, ModelErrorKind] = {
    401: "auth",
    402: "quota",
    403: "auth",
    404: "model_not_found",
    408: "unavailable",
    409: "unavailable",
    413: "context_overflow",
    429: "rate_limit",
}


def error_for(reply: ScriptedReply) -> ModelError | None:
    if reply.error:
        return ModelError(_kind_of(reply.error), reply.error.message, retry_after=reply.error.retry_after)
    if reply.fault:
        return ModelError(_BY_FAULT[reply.fault], f"the script plays the fault {reply.fault!r}")
    if reply.text.strip() or reply.calls:
        return None
    if reply.stop == "refusal":
        return ModelError("refusal", "the script refuses to answer")
    return ModelError("empty_reply", "the script's reply has neither text nor a call")


def _kind_of(error: ScriptedError) -> ModelErrorKind:
    general: ModelErrorKind = "unavailable" if error.status >= 500 else "bad_request"
    return _BY_CODE.get(error.code) or _BY_STATUS.get(error.status, general)
