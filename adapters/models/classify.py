"""From a provider's error, in a response or inside a stream, to its kind and its retry delay."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from adapters.models.wire_json import loads
from ports.model import ModelError, ModelErrorKind
from ports.values import JsonObject

_MAX_CLUE_LENGTH = 4000

# An error inside a stream has no HTTP status, but often has one of these as its type or code.
_STATUS_BY_LABEL = {
    "invalid_request_error": 400,
    "invalid_argument": 400,
    "failed_precondition": 400,
    "invalid_prompt": 400,
    "data_residency_mismatch": 400,
    "authentication_error": 401,
    "unauthenticated": 401,
    "billing_error": 402,
    "permission_error": 403,
    "permission_denied": 403,
    "not_found_error": 404,
    "not_found": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "resource_exhausted": 429,
    "too_many_requests": 429,
}

_BAD_KEY = re.compile(r"api_key_invalid|invalid_api_key|api key (not valid|expired)")
_BAD_CALL = re.compile(r"tool_use_failed|output_parse_failed|(failed to parse|error parsing) tool call")
_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credit)|credit balance|billing_(hard_limit|not_active)"
    r"|(usage|spend(ing)?)[_ ](limit|cap)"
)
_LONG_QUOTA = re.compile(r"per[-_ ]?(day|month)|daily|monthly|limit: 0\b")
_SHORT_QUOTA = re.compile(r"per[-_ ]?(min|sec)|retrydelay")
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|model_context_window_exceeded"
    r"|(prompt|input) is too long"
    r"|maximum (context|prompt) length|input token count|reduce the length of the messages"
    r"|exceed\w* (\S+ ){0,4}context (window|size|length|limit)"
    r"|context (window|size|length) (\S+ ){0,2}exceeded"
    r"|exceeded model token limit|longer than the (maximum model|model's context) length"
    r"|many-image requests|too (many images|much media)"  # as with tokens, only a shorter history helps
)
_STALE_SIGNATURE = re.compile(
    r"invalid_encrypted_content|encrypted content .{0,200}could not be|invalid .?signature|thought.?signature"
    r"|signature.{0,80}(thinking|prefix)|thinking.{0,80}(signature|cannot be modified)|start with a thinking"
    r"|without its required|item with id .rs_"
)
_NO_MODEL = re.compile(
    r"model_not_found|model_decommissioned|invalid[_ ]model\b|not a valid model|model not exist|unknown model"
)
_BLOCKED = re.compile(
    r"content_(policy|filter)|usage policy|was flagged|prohibited_content|(cyber|bio|misalignment)_policy"
)
_DELAY_IN_BODY = re.compile(r"retrydelay\W+([\d.]+)(s)|(?:try again|retry) in ([\d.]+) ?(ms|s)")


def decode_error(body: bytes) -> Any:
    """The body as JSON, or failing that as text."""
    try:
        value = loads(body) if body else ""
    except (ValueError, RecursionError):
        return body.decode(errors="replace")
    return value[0] if isinstance(value, list) and value else value  # Google wraps some errors in a list


def classify(status: int | None, body: Any, headers: Mapping[str, str] | None = None) -> ModelError:
    """`status` is None for an error inside a 200."""
    headers = headers or {}
    error = _innermost(body)
    message = _message(error)
    clues = " ".join(
        _text(clue)[:_MAX_CLUE_LENGTH]
        for clue in (*map(error.get, ("code", "type", "status", "details")), message)
    ).lower()
    kind = _kind(status or _implied_status(error), clues)
    advice = headers.get("x-should-retry")
    if advice == "true" and kind == "bad_request":
        kind = "unavailable"
    elif advice == "false" and kind == "unavailable":
        kind = "bad_request"
    if kind == "bad_generation" and error.get("failed_generation"):
        message += f" The model wrote: {_text(error['failed_generation'])}"
    if status and 300 <= status < 400:
        message = f"a redirect to {headers.get('location', 'nowhere')}; set base_url to the final address"
    source = f"HTTP {status}" if status else "an error in the stream"
    return ModelError(kind, f"{source}: {message}" if message else source, retry_after=_delay(headers, clues))


def _kind(status: int | None, clues: str) -> ModelErrorKind:
    if status == 401 or _BAD_KEY.search(clues):
        return "auth"
    if _BAD_CALL.search(clues):
        return "bad_generation"
    if status == 429:
        return _limit_kind(clues)
    if status == 402 or _NO_CREDIT.search(clues):
        return "quota"
    if status == 413 or _OVERFLOW.search(clues):
        return "context_overflow"
    if status is not None and (status >= 500 or status in (408, 409, 425, 498)):
        return "unavailable"
    if _STALE_SIGNATURE.search(clues):
        return "stale_signature"
    if _BLOCKED.search(clues):
        return "refusal"
    if status == 404 or _NO_MODEL.search(clues):
        return "model_not_found"
    if status == 403:
        return "auth"
    return "unavailable" if status is None else "bad_request"


def _limit_kind(clues: str) -> ModelErrorKind:
    if "request too large" in clues:  # larger than a whole minute's allowance, so waiting cannot help
        return "context_overflow"
    if _LONG_QUOTA.search(clues):
        return "quota"
    if _SHORT_QUOTA.search(clues):  # Gemini words its per-minute limit just as OpenAI words a spent quota
        return "rate_limit"
    return "quota" if _NO_CREDIT.search(clues) or "exceeded your current quota" in clues else "rate_limit"


def _innermost(body: Any) -> JsonObject:
    if not isinstance(body, dict):
        return {"message": body}
    inner = body.get("error")
    if isinstance(inner, dict):
        return inner
    return {**body, "message": f"{_text(inner)} {_text(body.get('message'))}".strip()} if inner else body


def _message(error: JsonObject) -> str:
    message = next((_text(error[key]) for key in ("message", "detail", "code", "type") if error.get(key)), "")
    metadata = error.get("metadata")
    upstream = metadata.get("raw") if isinstance(metadata, dict) else None  # OpenRouter's real cause
    return f"{message}: {_text(upstream)}" if upstream else message


def _text(value: Any) -> str:
    try:
        return "" if value is None else str(value)
    except (ValueError, RecursionError):
        return ""


def _implied_status(error: JsonObject) -> int | None:
    for key in ("status_code", "code", "status", "type"):
        label = _text(error.get(key)).lower()
        if re.fullmatch(r"[45][0-9][0-9]", label):
            return int(label)
        if label in _STATUS_BY_LABEL:
            return _STATUS_BY_LABEL[label]
        if "image" in label.split("_"):  # Responses has a dozen codes for an unusable image
            return 400
    return None


def _delay(headers: Mapping[str, str], clues: str) -> float | None:
    if (milliseconds := _number(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    after = headers.get("retry-after", "")
    if (seconds := _number(after)) is not None:
        return seconds
    try:
        return max(0.0, parsedate_to_datetime(after).timestamp() - time.time())
    except (ValueError, OverflowError):
        pass
    found = _DELAY_IN_BODY.search(clues)
    if found and (amount := _number(found[1] or found[3])) is not None:
        return amount / 1000 if found[4] == "ms" else amount
    return None


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None
