"""What kind of failure a CLI's own words describe."""

import re

from ports.model import ModelError, ModelErrorKind

_STATUS = re.compile(r"(?:status|code|error|http)\W{1,4}([45]\d\d)\b", re.IGNORECASE)
_BY_WORDS: dict[ModelErrorKind, str] = {
    "quota": r"usage.limit|hit your .{0,20}limit|insufficient.quota|credit balance|billing|daily quota"
    r"|exhausted your|out of credits|quota exceeded|exceeded your current quota",
    "refusal": r"content.?filter",
    "context_overflow": r"prompt is too long|context (length|window)",
    "auth": r"api.?key|authenticat|unauthori[sz]ed|not logged in|/login|auth method"
    r"|token .{0,20}(expired|revoked)",
    "model_not_found": r"model.?not.?found|unknown model|model .{0,80}(does not exist|not found)",
    "rate_limit": r"rate.?limit|too many requests|resource.exhausted",
    "bad_request": r"invalid_request_error",
}
_BY_STATUS: dict[int, ModelErrorKind] = {
    400: "bad_request",
    401: "auth",
    402: "quota",
    403: "auth",
    404: "model_not_found",
    429: "rate_limit",
}


def classified(message: str, status: object = None, otherwise: ModelErrorKind = "unavailable") -> ModelError:
    if not isinstance(status, int):
        status = int(found[1]) if (found := _STATUS.search(message)) else 0
    worded = (kind for kind, words in _BY_WORDS.items() if re.search(words, message, re.IGNORECASE))
    by_words = None if status == 401 or status >= 500 else next(worded, None)
    if status == 429 and by_words != "quota":
        by_words = None
    return ModelError(by_words or _BY_STATUS.get(status, "unavailable" if status else otherwise), message)
